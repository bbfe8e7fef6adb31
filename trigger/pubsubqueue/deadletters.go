package pubsubqueue

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"unicode/utf8"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/perdure-dev/perdure/internal/payload"
	"github.com/perdure-dev/perdure/internal/textdecode"
	"github.com/perdure-dev/perdure/trigger"
	"github.com/perdure-dev/perdure/trigger/syncblob"
)

func getDeadLetterPrefix(u *url.URL) string {
	return path.Join("dead-letters", u.Scheme, path.Clean("/"+path.Join(u.Host, u.Path, u.Query().Get("subscription")))) + "/"
}

// storedLetter is the file format of a dead letter. A UTF-8 body is stored as text, so that an operator can edit
// it.
type storedLetter struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
	Text   string `json:"body,omitempty"`
	Binary []byte `json:"bodyBase64,omitempty"`
}

// writeDeadLetter derives the file name from the message, so a redelivery creates no duplicate. Messages without
// an id may be distinct despite equal bodies, so each gets a random name.
func (q *Queue) writeDeadLetter(ctx context.Context, letter trigger.DeadLetter) error {
	stored := storedLetter{ID: letter.ID, Reason: letter.Reason, Binary: letter.Body}
	if utf8.Valid(letter.Body) {
		stored.Text, stored.Binary = string(letter.Body), nil
	}
	data, err := json.MarshalIndent(stored, "", "  ")
	if err != nil {
		return err
	}
	name := sha256.Sum256(fmt.Appendf(nil, "%q%s", cmp.Or(letter.ID, rand.Text()), letter.Body))
	return syncblob.WriteAll(ctx, q.deadLetters, fmt.Sprintf("%s%x.json", q.keyPrefix, name[:16]), data, &blob.WriterOptions{ContentType: "application/json"})
}

// DeadLetters iterates over this subscription's dead letters in the bucket, without the broker. A dead letter that
// cannot be read or removed stays; the first such error is returned after all others were visited.
func (q *Queue) DeadLetters(ctx context.Context, visit func(trigger.DeadLetter) (remove bool)) (firstErr error) {
	objects := q.deadLetters.List(&blob.ListOptions{Prefix: q.keyPrefix, Delimiter: "/"})
	for {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return firstErr
		} else if err != nil {
			return err
		}
		if object.IsDir || path.Ext(object.Key) != ".json" {
			continue
		}
		letter, err := q.readDeadLetter(ctx, object.Key)
		if err == nil && visit(letter) {
			err = q.deadLetters.Delete(ctx, object.Key)
		}
		if err != nil && gcerrors.Code(err) != gcerrors.NotFound { // another replica may have removed it
			if firstErr = cmp.Or(firstErr, err); ctx.Err() != nil {
				return firstErr
			}
		}
	}
}

func (q *Queue) readDeadLetter(ctx context.Context, key string) (trigger.DeadLetter, error) {
	data, err := q.deadLetters.ReadAll(ctx, key)
	if err != nil {
		return trigger.DeadLetter{}, err
	}
	var stored storedLetter
	if data, err = textdecode.DecodeBOM(data); err == nil { // an editor may have saved it
		stored, err = parseDeadLetter(data)
	}
	if err != nil {
		return trigger.DeadLetter{}, fmt.Errorf("%s: %w", key, err)
	}
	return trigger.DeadLetter{ID: stored.ID, Body: append(stored.Binary, stored.Text...), Reason: stored.Reason}, nil
}

// parseDeadLetter rejects invalid UTF-8, which json.Unmarshal would replace in the body.
func parseDeadLetter(data []byte) (storedLetter, error) {
	if len(data) == 0 {
		return storedLetter{}, errors.New("the file is empty")
	}
	return payload.Decode[storedLetter](string(data))
}
