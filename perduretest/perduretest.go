// Package perduretest tests orchestrations and entities on the real engine, in
// memory and under testing/synctest: no socket, no container and no mocks.
//
// Time is simulated. It advances whenever all goroutines are blocked, so a sleep of 30
// days takes milliseconds. Every orchestration task is replayed from the start, so
// non-deterministic code fails the test.
//
//	perduretest.Run(t, app, func(env *perduretest.Env) {
//		perduretest.Seed(env, Accounts.Key("alice"), Account{Balance: 100})
//		receipt, err := perduretest.Execute(env, Transfer, order)
//		...
//	})
//
// Code under test must not wait for the real network, since simulated time
// does not advance during real I/O. Stub the activities that use the network.
package perduretest

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage/memory"
)

// Env is one test's engine, worker and clock. It is also the test's
// *testing.T, so report through it: env.Fatalf, env.Errorf.
type Env struct {
	*testing.T
	// Client is for the calls that this package has no helper for. Pass it env.Context().
	Client *perdure.Client

	ctx              context.Context
	cancel           context.CancelFunc
	engine           *observedEngine
	app              *perdure.App
	worker           *perdure.Worker
	skipsReplayCheck bool

	expectedFailures map[failedSignalID]bool
}

// Option changes a default of [Run].
type Option func(*Env)

// WithoutReplayCheck caches executions between orchestration tasks, as in production, so the test no longer
// detects non-determinism. Use it for histories of thousands of steps, for which the default check is slow.
func WithoutReplayCheck() Option { return func(env *Env) { env.skipsReplayCheck = true } }

// Run calls test with a new engine, and a worker for app. A run or entity
// that stalls, by a panic or by non-determinism, fails the test, and so does
// a failed signal that the test does not expect: see [FailedSignals].
func Run(t *testing.T, app *perdure.App, test func(*Env), options ...Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		env := &Env{T: t, app: app, expectedFailures: map[failedSignalID]bool{}}
		for _, option := range options {
			option(env)
		}
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		n, err := node.Start(memory.New(), node.Config{Log: log, FailedSignalRetention: failedSignalRetention})
		env.failOnError(err)
		defer n.Close()

		env.ctx, env.cancel = context.WithCancel(t.Context())
		defer env.cancel()
		env.engine = newObservedEngine(n, env.reportFailure)
		env.Client, err = perdure.Embed(env.engine, perdure.Logger(log))
		env.failOnError(err)
		defer env.Client.Close()

		env.startWorker()
		defer func() { env.worker.Stop() }()
		test(env)
		synctest.Wait()
		env.checkSignals()
		if !env.skipsReplayCheck && !t.Failed() {
			env.worker.Stop()
			env.replayAtLaterTime()
		}
	})
}

// reportFailure fails the test and cancels its context. Any goroutine may call it. Only the first reason is
// reported.
func (env *Env) reportFailure(reason string) {
	if env.ctx.Err() == nil {
		env.Errorf("perduretest: %s", reason)
		env.cancel()
	}
}

func (env *Env) failOnError(err error) {
	env.Helper()
	if err != nil {
		env.Fatalf("perduretest: %v", err)
	}
}

func (env *Env) startWorker() {
	env.Helper()
	var options []perdure.WorkerOption
	if !env.skipsReplayCheck {
		options = append(options, perdure.StrictReplay())
	}
	env.engine.setApp(env.app)
	worker, err := perdure.StartWorker(env.ctx, env.Client, env.app, options...)
	env.failOnError(err)
	env.worker = worker
}

// Context returns a context that is cancelled when the test ends, or as soon as a run or an entity stalls.
func (env *Env) Context() context.Context { return env.ctx }

// Settle waits until the engine and the worker are idle, without advancing the simulated time.
func (env *Env) Settle() { synctest.Wait() }

// Advance advances the simulated time by d, and returns once everything that became due has run.
func (env *Env) Advance(d time.Duration) {
	select {
	case <-time.After(d):
		env.Settle()
	case <-env.ctx.Done():
		env.FailNow()
	}
}
