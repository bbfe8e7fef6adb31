package kv

import (
	"fmt"
	"runtime/debug"
)

// readError unwinds a command whose records cannot be read, so that the error is not threaded through every function.
type readError struct{ error }

// Must aborts the enclosing [Guard] with err, unless that is nil.
func Must(err error) {
	if err != nil {
		panic(readError{err})
	}
}

// Guard runs calls, and returns a failed read or any other panic as an error. After an error a
// state machine is in the middle of a command, and must be dropped with its unflushed writes.
func Guard(calls func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case readError:
			err = fmt.Errorf("reading the store: %w", cause.error)
		default:
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	calls()
	return nil
}
