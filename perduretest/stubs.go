package perduretest

import (
	"context"

	"github.com/perdure-dev/perdure"
)

// StubActivity makes fn the handler of a for the rest of the test. The app need not have a handler for a.
func StubActivity[I, O any](env *Env, a perdure.Activity[I, O], fn func(context.Context, I) (O, error)) {
	env.Helper()
	env.applyStubs(func(stubs *perdure.App) { perdure.HandleActivity(stubs, a, fn) })
}

// StubOp makes fn the handler of op for the rest of the test. The app need not have a handler for op.
func StubOp[S, I, O any, F perdure.OpFunc[S, I, O]](env *Env, op perdure.Op[S, I, O], fn F) {
	env.Helper()
	env.applyStubs(func(stubs *perdure.App) { perdure.HandleOp(stubs, op, fn) })
}

// StubOrchestration makes fn the handler of o, for example a child, for the rest of the test.
func StubOrchestration[I, O any](env *Env, o perdure.Orchestration[I, O], fn func(*perdure.Context, I) (O, error)) {
	env.Helper()
	env.applyStubs(func(stubs *perdure.App) { perdure.HandleOrchestration(stubs, o, fn) })
}

// applyStubs replaces the worker with one that has the handlers that register adds, as a deployment would.
func (env *Env) applyStubs(register func(*perdure.App)) {
	env.Helper()
	stubs := perdure.NewApp()
	register(stubs)
	env.app = env.app.With(stubs)
	env.worker.Stop()
	env.startWorker()
}
