package protocol

import (
	"fmt"
	"time"
)

// The error types of the failures that the engine and the Go SDK report themselves.
const (
	PlainFailure      = "Error"
	PanicFailure      = "Panic"
	InvalidFailure    = "InvalidArgument"
	ExistsFailure     = "OrchestrationAlreadyExists"
	TerminatedFailure = "OrchestrationTerminated"
	TimeoutFailure    = "ActivityTimeout"
	AbortedFailure    = "TransactionAborted"
	DeadlockFailure   = "Deadlock"
	SkippedFailure    = "OperationSkipped"
)

// NewInvalidFailure reports bad input, or input past a limit. The failure is not retriable.
func NewInvalidFailure(err error) *TaskFailureDetails {
	return &TaskFailureDetails{ErrorType: InvalidFailure, ErrorMessage: err.Error(), IsNonRetriable: true}
}

// NewTimeoutFailure reports an activity that exceeded its timeout.
func NewTimeoutFailure(timeout time.Duration) *TaskFailureDetails {
	return &TaskFailureDetails{
		ErrorType:    TimeoutFailure,
		ErrorMessage: fmt.Sprintf("the activity did not finish within %v", timeout),
	}
}
