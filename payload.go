package perdure

import (
	"encoding/json"
	"fmt"

	"github.com/perdure-dev/perdure/internal/payload"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
)

// None is the type of an input or a result that carries nothing.
type None struct{}

func isNone[T any]() bool {
	_, zero := any((*T)(nil)).(*None)
	return zero
}

// isTyped returns false for the types that accept any JSON. A decoding error for such a value indicates invalid
// input, not a changed type.
func isTyped[T any]() bool {
	switch any((*T)(nil)).(type) {
	case *json.RawMessage, *any, *map[string]any, *[]any:
		return false
	default:
		return true
	}
}

// encodePayload returns nil for None. Its error contains description, and is permanent, since a retry would fail too.
func encodePayload[T any](description string, value T) (protocol.Payload, error) {
	if isNone[T]() {
		return nil, nil
	}
	text, err := payload.Encode(value)
	if err != nil {
		return nil, markInvalid(fmt.Errorf("encoding the %s: %w", description, err))
	}
	return protocol.Optional(text), nil
}

// decodePayload returns the zero value for a payload that is absent or, as the JavaScript SDK sends it, empty.
// Its errors are like those of encodePayload.
func decodePayload[T any](description string, encoded protocol.Payload) (value T, err error) {
	if isNone[T]() {
		return value, nil
	}
	if value, err = payload.Decode[T](encoded.GetValue()); err != nil {
		var zero T
		return zero, markInvalid(fmt.Errorf("decoding the %s: %w", description, err))
	}
	return value, nil
}

func toRawMessage(encoded protocol.Payload) json.RawMessage {
	if encoded.GetValue() == "" {
		return nil
	}
	return json.RawMessage(encoded.Value)
}

// callTypedHandler decodes input, calls fn and encodes its result.
func callTypedHandler[I, O any](input protocol.Payload, fn func(I) (O, error)) (protocol.Payload, error) {
	in, err := decodePayload[I]("input", input)
	if err != nil {
		return nil, sdkerrors.InputError{Cause: err}
	}
	out, err := fn(in)
	if err != nil {
		return nil, err
	}
	return encodePayload("result", out)
}
