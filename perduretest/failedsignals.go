package perduretest

import (
	"context"
	"time"

	"github.com/perdure-dev/perdure"
)

// failedSignalRetention exceeds the simulated time that a test can reach.
const failedSignalRetention = 100 * 365 * 24 * time.Hour

type failedSignalID struct{ entityID, id string }

// FailedSignals returns the signals that have failed at their last attempt, ordered by entity and then oldest
// first. A failed signal fails the test unless FailedSignals has returned it, or it was retried or discarded.
func FailedSignals(env *Env) []perdure.FailedSignal {
	env.Helper()
	env.Settle()
	signals := env.listFailedSignals()
	for _, signal := range signals {
		env.expectedFailures[failedSignalID{entityID: signal.EntityID, id: signal.ID}] = true
	}
	return signals
}

func (env *Env) listFailedSignals() (signals []perdure.FailedSignal) {
	env.Helper()
	for signal, err := range env.Client.FailedSignals(context.WithoutCancel(env.ctx), "") {
		env.failOnError(err)
		signals = append(signals, signal)
	}
	return signals
}

// checkSignals fails a test that ends with an unexpected failed signal, or with a signal between two attempts.
func (env *Env) checkSignals() {
	env.Helper()
	for _, signal := range env.listFailedSignals() {
		if !env.expectedFailures[failedSignalID{entityID: signal.EntityID, id: signal.ID}] {
			env.Errorf("perduretest: the signal %q to %s failed: %v. If the test expects that, call perduretest.FailedSignals",
				signal.Operation, signal.EntityID, signal.Failure)
		}
	}
	for _, id := range env.engine.listEntityIDs() {
		waits, _, err := env.Client.Waits(context.WithoutCancel(env.ctx), id)
		env.failOnError(err)
		if len(waits) > 0 && !waits[0].Until.IsZero() {
			env.Errorf("perduretest: a signal to %s is still being retried: %s. Let its attempts end with env.Advance",
				id, waits[0].Stalled)
		}
	}
}
