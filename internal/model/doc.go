// Package model holds what the SDK, the HTTP API, the dashboard and the command line share: the
// request builder of each management action, with its defaults and preconditions; the views of runs,
// failures and pending work; and the pairing of history events into steps.
//
// It imports only package protocol and does no I/O. A failed precondition is a [protocol.Error] with
// [protocol.CodeInvalidArgument].
package model
