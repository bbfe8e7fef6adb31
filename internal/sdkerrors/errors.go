// Package sdkerrors holds the error types behind the SDK's error constructors, and encodes errors as
// the protocol's failure details. The SDK and internal/worker share it.
package sdkerrors

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Declared is an error that is identified by its name, which is the protocol's error type.
type Declared string

func (e Declared) Error() string { return string(e) }

// GetTypeName returns the protocol's error type for err itself, ignoring the errors that err wraps.
func GetTypeName(err error) (name string, found bool) {
	if err == errors.ErrUnsupported { //nolint:errorlint // the caller walks the chain
		return "Unsupported", true
	}
	declared, found := err.(Declared) //nolint:errorlint // as above
	return string(declared), found
}

// MarkPermanent wraps err so that it is encoded as non-retriable. It returns nil for nil.
func MarkPermanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Mark returns an error with the message of err that errors.Is also matches with class. It returns nil for nil.
func Mark(err, class error) error {
	if err == nil {
		return nil
	}
	return markedError{error: err, class: class}
}

type markedError struct {
	error
	class error
}

func (e markedError) Unwrap() []error { return []error{e.class, e.error} }

// MarkInvalid marks err as a permanent invalid-argument error. It returns nil for nil.
func MarkInvalid(err error) error {
	return MarkPermanent(Mark(err, Declared(protocol.InvalidFailure)))
}

// InputError means that a handler's input could not be decoded, so the handler did not run.
type InputError struct{ Cause error }

func (e InputError) Error() string { return e.Cause.Error() }
func (e InputError) Unwrap() error { return e.Cause }

// IsInputError reports whether err itself is an InputError. One that a handler's own error wraps does not count.
func IsInputError(err error) bool {
	_, isInputError := err.(InputError) //nolint:errorlint // see above
	return isInputError
}

// ThrottledError asks for an activity to be redelivered after Delay.
type ThrottledError struct{ Delay time.Duration }

func (e ThrottledError) Error() string { return fmt.Sprintf("throttled: try again after %v", e.Delay) }

// Details is one failure without its causes. As an error it represents a panic or a timeout.
type Details struct {
	Type, Message, Stack string
	Permanent            bool
}

func (d Details) Error() string { return cmp.Or(d.Message, d.Type) }

// Walk calls visit with err and then with every error that err wraps, depth first.
func Walk(err error, visit func(error)) {
	visit(err)
	switch wrapper := err.(type) { //nolint:errorlint // this function does the unwrapping
	case interface{ Unwrap() error }:
		Walk(wrapper.Unwrap(), visit)
	case interface{ Unwrap() []error }:
		for _, wrapped := range wrapper.Unwrap() {
			Walk(wrapped, visit)
		}
	}
}
