package azurequeue

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2/queueerror"

	"github.com/perdure-dev/perdure/trigger"
)

const (
	poisonSuffix    = "-poison"
	maxMessageBytes = 64 << 10
	// deadLetterVisibilitySeconds is the visibility timeout during DeadLetters. It expires only if that call
	// crashes.
	deadLetterVisibilitySeconds = 300
)

// envelope is a dead letter's text. A storage message has no headers that could hold the reason.
type envelope struct {
	Reason *string `json:"deadLetterReason"`
	ID     string  `json:"messageId"`
	Text   *string `json:"messageText"`
}

func (q *Queue) writeDeadLetter(ctx context.Context, m *azqueue.DequeuedMessage, reason string) error {
	text := getMessageText(m)
	if wrapped, err := json.Marshal(envelope{Reason: &reason, ID: *m.MessageID, Text: &text}); err == nil && len(wrapped) <= maxMessageBytes {
		text = string(wrapped)
	}
	noExpiry := &azqueue.EnqueueMessageOptions{TimeToLive: new(int32(-1))}
	_, err := q.poison.EnqueueMessage(ctx, text, noExpiry)
	if queueerror.HasCode(err, queueerror.QueueNotFound) {
		if _, err = q.poison.Create(ctx, nil); err == nil {
			_, err = q.poison.EnqueueMessage(ctx, text, noExpiry)
		}
	}
	return sanitizeError(err)
}

// decodeDeadLetter also accepts a message without an envelope: one that was too large to wrap, or that Azure
// Functions wrote.
func decodeDeadLetter(m *azqueue.DequeuedMessage) trigger.DeadLetter {
	var e envelope
	if err := json.Unmarshal([]byte(getMessageText(m)), &e); err != nil || e.Text == nil || e.Reason == nil {
		e = envelope{Reason: new("no reason was stored; see the log"), ID: *m.MessageID, Text: new(getMessageText(m))}
	}
	return trigger.DeadLetter{ID: e.ID, Body: decodeBody(*e.Text), Reason: *e.Reason}
}

// DeadLetters iterates over the poison queue. A peek returns only 32 messages, so it receives all of them and
// finally makes the remaining ones visible again. A concurrent call does not see them until then.
func (q *Queue) DeadLetters(ctx context.Context, visit func(trigger.DeadLetter) (remove bool)) (err error) {
	kept := map[string]*azqueue.DequeuedMessage{}
	defer func() { err = errors.Join(err, q.makeVisible(ctx, kept)) }()
	for {
		batch, err := dequeueBatch(ctx, q.poison, deadLetterVisibilitySeconds)
		anyNew := false
		for _, m := range batch {
			_, seen := kept[*m.MessageID]
			anyNew = anyNew || !seen
			if kept[*m.MessageID] = m; err == nil && !seen && visit(decodeDeadLetter(m)) {
				if err = deleteMessage(ctx, q.poison, m); err == nil {
					delete(kept, *m.MessageID)
				}
			}
		}
		if err != nil || !anyNew {
			return err
		}
	}
}

func (q *Queue) makeVisible(ctx context.Context, hidden map[string]*azqueue.DequeuedMessage) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deadLetterVisibilitySeconds*time.Second)
	defer cancel()
	for id, m := range hidden {
		if _, err := q.poison.UpdateMessage(ctx, id, *m.PopReceipt, getMessageText(m), &azqueue.UpdateMessageOptions{VisibilityTimeout: new(int32(0))}); err != nil {
			return sanitizeError(err)
		}
	}
	return nil
}
