package perdure

import (
	"errors"
	"fmt"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/sdkerrors"
	"github.com/perdure-dev/perdure/internal/transport"
)

// The errors of the engine and the SDK. Test for them with errors.Is.
var (
	// ErrNotFound means that no run has the id.
	ErrNotFound = NewError("NotFound")
	// ErrExists means that the id of a start is in use.
	ErrExists = NewError(protocol.ExistsFailure)
	// ErrPurged means that a start was repeated under its IdempotencyKey after the run that the
	// first one started was purged or replaced. Nothing was started. The error is also ErrNotFound.
	ErrPurged = NewError("RunPurged")
	// ErrInvalid means that an id, a name or a value is malformed or exceeds a limit.
	ErrInvalid = NewError(protocol.InvalidFailure)
	// ErrWrongStatus means that a run's status does not allow the call.
	ErrWrongStatus = NewError("FailedPrecondition")
	// ErrDenied means that the token is missing, wrong, or does not allow the call.
	ErrDenied = NewError("PermissionDenied")
	// ErrTerminated means that the awaited run was terminated.
	ErrTerminated = NewError(protocol.TerminatedFailure)
	// ErrTimeout means that an activity ran for longer than its Timeout.
	ErrTimeout = NewError(protocol.TimeoutFailure)
	// ErrAborted means that a call had no result yet when its transaction was aborted.
	ErrAborted = NewError(protocol.AbortedFailure)
	// ErrPanic means that an activity or an operation panicked. Its Failure has the stack.
	ErrPanic = NewError(protocol.PanicFailure)
	// ErrDeadlock means that a child called or locked an entity whose lock holder is waiting for that child.
	ErrDeadlock = NewError(protocol.DeadlockFailure)
	// ErrSkipped means that an operation was failed by [Client.SkipOperation].
	ErrSkipped = NewError(protocol.SkippedFailure)
	// ErrOutcomeUnknown means that a call stopped retrying because the server's deduplication window was about
	// to end. The call may or may not have applied, and a repeat, even with the same IdempotencyKey, may apply
	// twice.
	ErrOutcomeUnknown = transport.ErrOutcomeUnknown
	// ErrClosed means that the client, or its embedded engine, has been closed.
	ErrClosed = transport.ErrClosed
)

// NewError declares an error that keeps its identity across serialization: errors.Is matches it with the error
// that a caller receives, also after a replay, and however it was wrapped. name is sent as the protocol's error
// type, so it also matches an exception class of that name in another language.
func NewError(name string) error { return sdkerrors.Declared(name) }

// Permanent marks err so that no [RetryPolicy] retries it. It returns nil for nil.
func Permanent(err error) error { return sdkerrors.MarkPermanent(err) }

// IsPermanent reports whether err is, or wraps, a [Permanent] error or a permanent [*Failure]. It returns false
// for nil.
func IsPermanent(err error) bool { return err != nil && encodeFailure(err).IsNonRetriable }

// Mark returns an error with the message of err that errors.Is also matches with declared. Unlike wrapping with
// %w, it does not add the name of declared to the message. It returns nil for nil.
func Mark(err, declared error) error { return sdkerrors.Mark(err, declared) }

func markInvalid(err error) error { return sdkerrors.MarkInvalid(err) }

func newUnsupportedError(feature string) error {
	return Permanent(Mark(fmt.Errorf("only a Perdure server has %s", feature), errors.ErrUnsupported))
}

var errorsByCode = map[protocol.Code]error{
	protocol.CodeNotFound:           ErrNotFound,
	protocol.CodeAlreadyExists:      ErrExists,
	protocol.CodeInvalidArgument:    ErrInvalid,
	protocol.CodeFailedPrecondition: ErrWrongStatus,
	protocol.CodeUnauthenticated:    ErrDenied,
	protocol.CodePermissionDenied:   ErrDenied,
	protocol.CodeUnimplemented:      errors.ErrUnsupported,
}

// toSDKError makes errors.Is match a protocol.Error with the SDK's error for its code.
func toSDKError(err error) error {
	typed, ok := errors.AsType[protocol.Error](err)
	if !ok {
		return err
	}
	plain := errors.New(err.Error())
	if typed.Code == protocol.CodePurged {
		return Mark(Mark(plain, ErrNotFound), ErrPurged)
	}
	if class, ok := errorsByCode[typed.Code]; ok {
		return Mark(plain, class)
	}
	return plain
}
