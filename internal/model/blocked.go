package model

import "github.com/perdure-dev/perdure/internal/protocol"

// FindOperation returns the wait of an entity's next operation, or nil if no operation can run.
func FindOperation(waits *protocol.Waits) *protocol.Wait {
	for _, wait := range waits.GetWaits() {
		if wait.Kind == "operation" {
			return wait
		}
	}
	return nil
}

// FindBlockedOperation is FindOperation for an operation that SkipOperation accepts: no connected
// worker has its code, it is parked or stalled, or it is a signal between two attempts.
func FindBlockedOperation(waits *protocol.Waits) *protocol.Wait {
	if wait := FindOperation(waits); wait.GetNoWorker() || wait.GetParked() || wait.GetStalled() != "" {
		return wait
	}
	return nil
}
