package protocol

import (
	"context"
	"errors"
	"fmt"
)

// Code classifies an [Error]. Each API maps it once to its own codes. The
// numbers are part of the stream protocol, in Reply.code, and equal gRPC's.
type Code uint32

// The codes of errors.
const (
	CodeOK                 Code = 0
	CodeCanceled           Code = 1  // the caller's context was canceled
	CodeUnknown            Code = 2  // any error that is not an Error
	CodeInvalidArgument    Code = 3  // malformed, or past a limit
	CodeDeadlineExceeded   Code = 4  // the caller's deadline passed
	CodeNotFound           Code = 5  // no such run, entity or task
	CodeAlreadyExists      Code = 6  // the run's id is taken
	CodePermissionDenied   Code = 7  // the token does not allow the call
	CodeResourceExhausted  Code = 8  // too many open requests
	CodeFailedPrecondition Code = 9  // the target's status does not allow the call
	CodeAborted            Code = 10 // the server gave up on a slow caller
	CodePurged             Code = 11 // a repeated start whose run no longer exists
	CodeUnimplemented      Code = 12 // the server does not have the call
	CodeInternal           Code = 13 // a bug, or a malformed message
	CodeUnavailable        Code = 14 // transient: repeat the request under the same id
	CodeUnauthenticated    Code = 16 // the token is missing or invalid
)

// Error is a request's failure, independent of any transport. It is comparable,
// so errors.Is recognizes a sentinel that has crossed the network.
type Error struct {
	Code    Code
	Message string
}

func (e Error) Error() string { return e.Message }

// NewError returns an [Error], or nil for CodeOK.
func NewError(code Code, message string) error {
	if code == CodeOK {
		return nil
	}
	return Error{Code: code, Message: message}
}

// Errorf is [NewError] with a formatted message.
func Errorf(code Code, format string, args ...any) error {
	return NewError(code, fmt.Sprintf(format, args...))
}

// NewInvalidError returns an [Error] with CodeInvalidArgument and the message of cause.
func NewInvalidError(cause error) error { return NewError(CodeInvalidArgument, cause.Error()) }

// NewContextError converts the error of a context that has ended.
func NewContextError(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return NewError(CodeDeadlineExceeded, err.Error())
	}
	return NewError(CodeCanceled, err.Error())
}

// GetCode returns the code of the [Error] that err wraps: CodeOK for nil, and CodeUnknown if there is none.
func GetCode(err error) Code {
	if err == nil {
		return CodeOK
	}
	if typed, ok := errors.AsType[Error](err); ok {
		return typed.Code
	}
	return CodeUnknown
}

// NewReply answers the request with this id: with err if it is not nil, and otherwise with body.
func NewReply(id uint64, body ReplyBody, err error) *Reply {
	if err != nil {
		return &Reply{Id: id, Code: uint32(GetCode(err)), Message: err.Error()}
	}
	return &Reply{Id: id, Answer: body}
}

// Err returns the reply's [Error], or nil.
func (r *Reply) Err() error { return NewError(Code(r.GetCode()), r.GetMessage()) }
