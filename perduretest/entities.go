package perduretest

import (
	"context"
	"strings"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/payload"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// Seed sets the state of an idle entity, without running any of its handlers.
func Seed[S any](env *Env, key perdure.Key[S], state S) {
	env.Helper()
	data, err := payload.Encode(state)
	env.failOnError(err)
	call, err := model.NewPutEntityCall(key.ID(), protocol.Optional(data))
	env.failOnError(err)
	_, err = env.engine.node.Do(env.ctx, protocol.DefaultHub, &protocol.Request{Call: call})
	env.failOnError(err)
}

// State returns an entity's state once its queued operations have run, or the zero S if it has none.
func State[S any](env *Env, key perdure.Key[S]) S {
	env.Helper()
	env.Settle()
	state, _, err := perdure.Read(env.ctx, env.Client, key)
	env.failOnError(err)
	return state
}

// Call runs an operation, and returns its result or its error.
func Call[S, I, O any](env *Env, op perdure.Op[S, I, O], key perdure.Key[S], input I) (O, error) {
	env.Helper()
	ctx, cancel := context.WithTimeout(env.ctx, waitTimeout)
	defer cancel()
	result, err := perdure.Call(ctx, env.Client, op, key, input)
	if ctx.Err() != nil {
		env.Fatalf("perduretest: operation %q on %s timed out: it has no handler, has stalled, or is blocked by a lock",
			op.Name(), key)
	}
	env.Settle()
	return result, err
}

// Signal is one signal that a run sent.
type Signal[I any] struct {
	// Key is the key of the entity.
	Key   string
	Input I
	// At is the time that it was scheduled for, or zero.
	At time.Time
}

// Signals returns the signals of an operation that a run has sent, in order,
// across all of its executions. The entity needs no handler.
func Signals[S, I, O any](env *Env, op perdure.Op[S, I, O], instanceID string) []Signal[I] {
	env.Helper()
	env.Settle()
	var signals []Signal[I]
	for _, sent := range env.engine.listSignalsFrom(instanceID) {
		key, onEntity := strings.CutPrefix(sent.TargetInstanceId.GetValue(), op.Entity().Key("").ID())
		if !onEntity || !strings.EqualFold(sent.Operation, op.Name()) {
			continue
		}
		signal := Signal[I]{Key: key}
		if sent.Input != nil {
			var err error
			signal.Input, err = payload.Decode[I](sent.Input.Value)
			env.failOnError(err)
		}
		if sent.ScheduledTime != nil {
			signal.At = sent.ScheduledTime.AsTime()
		}
		signals = append(signals, signal)
	}
	return signals
}
