// Package azurequeue is the [trigger.Queue] for Azure Storage Queues, and for their emulator Azurite.
package azurequeue

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2/queueerror"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/trigger"
)

const (
	batchSize         = 32 // the service's limit
	visibilitySeconds = 60 // the visibility timeout of a received message
	minPollInterval   = 50 * time.Millisecond
	maxPollInterval   = 2 * time.Second

	// Every emulator has this account and key, which Microsoft publishes.
	emulatorConnectionString = "AccountName=devstoreaccount1;QueueEndpoint=http://127.0.0.1:10001/devstoreaccount1;" +
		"AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// Queue is a storage queue. Its dead letters are in the queue of the same name with -poison appended.
type Queue struct {
	messages, poison *azqueue.QueueClient
	received         []*azqueue.DequeuedMessage
}

var validName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// Open checks a connection string, such as the setting AzureWebJobsStorage holds, and a queue's name. It does
// not connect yet. "UseDevelopmentStorage=true" means Azurite on its default port. Missing queues are created.
func Open(connectionString, name string) (*Queue, error) {
	if len(name) < 3 || len(name+poisonSuffix) > 63 || !validName.MatchString(name) {
		return nil, fmt.Errorf("queue name %q must have 3 to 56 lower-case letters, digits and single inner hyphens", name)
	}
	if connectionString = strings.Trim(connectionString, "; \t\r\n"); strings.EqualFold(connectionString, "UseDevelopmentStorage=true") {
		connectionString = emulatorConnectionString
	}
	// The trigger retries and logs failures, so the client must not.
	options := &azqueue.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1, TryTimeout: 30 * time.Second}}
	service, err := azqueue.NewServiceClientFromConnectionString(connectionString, options)
	if err != nil {
		return nil, fmt.Errorf("the storage connection string: %w", err)
	}
	if address, err := url.Parse(service.URL()); err != nil || address.Hostname() == "" || !strings.HasPrefix(address.Scheme, "http") {
		return nil, errors.New("the storage connection string: its endpoint is not an http or https URL")
	}
	return &Queue{messages: service.NewQueueClient(name), poison: service.NewQueueClient(name + poisonSuffix)}, nil
}

// Receive polls, because the service cannot push. The interval grows to two seconds while the queue is empty.
func (q *Queue) Receive(ctx context.Context) (trigger.Delivery, error) {
	for interval := minPollInterval; len(q.received) == 0; interval = min(2*interval, maxPollInterval) {
		var err error
		if q.received, err = dequeueBatch(ctx, q.messages, visibilitySeconds); err != nil {
			return trigger.Delivery{}, err
		}
		if len(q.received) == 0 {
			select {
			case <-ctx.Done():
				return trigger.Delivery{}, ctx.Err()
			case <-time.After(interval):
			}
		}
	}
	m := q.received[0]
	q.received = q.received[1:]
	return trigger.Delivery{
		ID: *m.MessageID, Body: decodeBody(getMessageText(m)),
		Ack: func(ctx context.Context) error { return deleteMessage(ctx, q.messages, m) },
		DeadLetter: func(ctx context.Context, reason string) error {
			if err := q.writeDeadLetter(ctx, m, reason); err != nil {
				return err
			}
			return deleteMessage(ctx, q.messages, m)
		},
	}, nil
}

// Close does nothing. Unacknowledged messages become visible again within a minute.
func (q *Queue) Close() error { return nil }

func getMessageText(m *azqueue.DequeuedMessage) string {
	if m.MessageText == nil {
		return ""
	}
	return *m.MessageText
}

// decodeBody removes the base64 encoding that Azure Functions and older clients add. Plain JSON such as 1234 or
// true is also valid base64, so valid JSON is returned unchanged.
func decodeBody(text string) []byte {
	if !json.Valid([]byte(text)) {
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			return decoded
		}
	}
	return []byte(text)
}

func dequeueBatch(ctx context.Context, queue *azqueue.QueueClient, seconds int32) ([]*azqueue.DequeuedMessage, error) {
	batch, err := queue.DequeueMessages(ctx, &azqueue.DequeueMessagesOptions{NumberOfMessages: new(int32(batchSize)), VisibilityTimeout: &seconds})
	if queueerror.HasCode(err, queueerror.QueueNotFound) {
		_, err = queue.Create(ctx, nil)
	}
	return batch.Messages, sanitizeError(err)
}

func deleteMessage(ctx context.Context, queue *azqueue.QueueClient, m *azqueue.DequeuedMessage) error {
	_, err := queue.DeleteMessage(ctx, *m.MessageID, *m.PopReceipt, nil)
	return sanitizeError(err)
}

// sanitizeError returns a one-line error without the URL, whose query can contain a shared access signature.
func sanitizeError(err error) error {
	if responseErr, ok := errors.AsType[*azcore.ResponseError](err); ok {
		statusErr := fmt.Errorf("the storage service answered %d %s", responseErr.StatusCode, responseErr.ErrorCode)
		if responseErr.StatusCode == http.StatusUnauthorized || responseErr.StatusCode == http.StatusForbidden {
			return fmt.Errorf("%w: %w; check the connection string", perdure.ErrDenied, statusErr)
		}
		return statusErr
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
