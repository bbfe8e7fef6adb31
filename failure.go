package perdure

import (
	"cmp"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
)

// Failure is the error of an activity, an operation or an orchestration, as its caller receives it.
// errors.Is matches it with the [NewError] whose name is its Type.
type Failure struct {
	// Type is the name of a declared error or of an exception class, or else "Error".
	Type string
	// Message is truncated if the failure, with its stack and causes, exceeds 64 KiB.
	Message string
	// Stack is set after a panic, and by SDKs for other languages. Otherwise it is empty.
	Stack string
	// Permanent means that no [RetryPolicy] retries the failure.
	Permanent bool
	// Cause is the wrapped failure, or nil.
	Cause *Failure
}

// Error returns Message, or Type if Message is empty.
func (f *Failure) Error() string { return cmp.Or(f.Message, f.Type) }

// Is reports whether target is a declared error whose name is f.Type.
func (f *Failure) Is(target error) bool {
	name, found := sdkerrors.GetTypeName(target)
	return found && name == f.Type
}

// Unwrap returns Cause, or nil if there is none.
func (f *Failure) Unwrap() error {
	if f.Cause == nil {
		return nil
	}
	return f.Cause
}

// decodeFailure returns nil for nil.
func decodeFailure(details *protocol.TaskFailureDetails) *Failure {
	if details == nil {
		return nil
	}
	return &Failure{
		Type:      details.ErrorType,
		Message:   details.ErrorMessage,
		Stack:     details.StackTrace.GetValue(),
		Permanent: details.IsNonRetriable,
		Cause:     decodeFailure(details.InnerFailure),
	}
}

func encodeFailure(err error) *protocol.TaskFailureDetails { return failureEncoder.Encode(err) }

var failureEncoder = sdkerrors.Encoder{Inspect: inspectFailure}

func inspectFailure(err error) (sdkerrors.Details, bool) {
	f, isFailure := err.(*Failure) //nolint:errorlint // the encoder unwraps
	if !isFailure {
		return sdkerrors.Details{}, false
	}
	return sdkerrors.Details{Type: f.Type, Message: f.Message, Stack: f.Stack, Permanent: f.Permanent}, true
}
