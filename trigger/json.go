package trigger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/payload"
	"github.com/perdure-dev/perdure/internal/textdecode"
)

// JSON decodes each message as a T, and passes it to handle. It rejects a message that is not a T, or for
// which T's method Validate() error, if it has one, fails. A byte order mark is honoured. Decoding follows the
// SDK: a number in an interface is a float64 if that is exact and a json.Number otherwise, and invalid Unicode is an error.
func JSON[T any](handle func(ctx context.Context, m Message, value T) (id string, err error)) Handler {
	return func(ctx context.Context, m Message) (string, error) {
		value, err := decodeMessage[T](m.Body)
		if err != nil {
			return "", Reject(err)
		}
		return handle(ctx, m, value)
	}
}

func decodeMessage[T any](body []byte) (value T, err error) {
	if body, err = textdecode.DecodeBOM(body); err != nil {
		return value, fmt.Errorf("the message is %w", err)
	}
	if !utf8.Valid(body) {
		return value, errors.New("the message is not UTF-8 text")
	}
	if text := string(bytes.TrimSpace(body)); text == "" || text == "null" {
		if _, isNone := any(value).(perdure.None); isNone {
			return value, nil
		}
		return value, errors.New("the message is empty")
	}
	if value, err = payload.Decode[T](string(body)); err != nil {
		return value, fmt.Errorf("the message is not the expected JSON: %w", err)
	}
	for _, receiver := range []any{value, &value} {
		if v, ok := receiver.(interface{ Validate() error }); ok {
			return value, v.Validate()
		}
	}
	return value, nil
}
