package perdure

import (
	"encoding/json"

	"github.com/perdure-dev/perdure/internal/worker"
)

// OpFunc lists the signatures that an operation's handler can have, so that ordinary methods can be registered
// directly. A signature may omit the input or the result only if its type is [None].
type OpFunc[S, I, O any] interface {
	func(*S) | func(*S) error | func(*S) O | func(*S) (O, error) |
		func(*S, I) | func(*S, I) error | func(*S, I) O | func(*S, I) (O, error) |
		func(*S, *EntityContext, I) (O, error)
}

// HandleOp registers fn, such as the method (*Account).Deposit, as the handler of op. After an error or a panic,
// the state is rolled back and nothing is sent.
func HandleOp[S, I, O any, F OpFunc[S, I, O]](app *App, op Op[S, I, O], fn F) {
	run, takesInput, returnsResult := adaptOpFunc[S, I, O](fn)
	if !takesInput && !isNone[I]() {
		app.recordErrorf("%s of %s has an input, but its handler takes none", op.decl, op.entity)
	}
	if !returnsResult && !isNone[O]() {
		app.recordErrorf("%s of %s has a result, but its handler returns none", op.decl, op.entity)
	}
	e := getOrAddEntity[S](app, op.entity)
	if e == nil {
		return
	}
	handler := func(state *S, operation worker.Operation) (_ worker.OperationResult, err error) {
		ctx := &EntityContext{operation: operation}
		if operation.DiscardsResult {
			_, err = callTypedHandler(operation.Input, func(in I) (None, error) {
				_, err := run(state, ctx, in)
				return None{}, err
			})
		} else {
			ctx.result.Output, err = callTypedHandler(operation.Input, func(in I) (O, error) {
				return run(state, ctx, in)
			})
		}
		return ctx.result, err
	}
	registerHandler(app, e.ops, op.decl, handler)
}

// adaptOpFunc converts fn, which has any signature of OpFunc, to the most general one.
func adaptOpFunc[S, I, O any](fn any) (run func(*S, *EntityContext, I) (O, error), takesInput, returnsResult bool) {
	var zero O
	switch f := fn.(type) {
	case func(*S):
		return func(s *S, _ *EntityContext, _ I) (O, error) { f(s); return zero, nil }, false, false
	case func(*S) error:
		return func(s *S, _ *EntityContext, _ I) (O, error) { return zero, f(s) }, false, false
	case func(*S) O:
		return func(s *S, _ *EntityContext, _ I) (O, error) { return f(s), nil }, false, true
	case func(*S) (O, error):
		return func(s *S, _ *EntityContext, _ I) (O, error) { return f(s) }, false, true
	case func(*S, I):
		return func(s *S, _ *EntityContext, in I) (O, error) { f(s, in); return zero, nil }, true, false
	case func(*S, I) error:
		return func(s *S, _ *EntityContext, in I) (O, error) { return zero, f(s, in) }, true, false
	case func(*S, I) O:
		return func(s *S, _ *EntityContext, in I) (O, error) { return f(s, in), nil }, true, true
	case func(*S, I) (O, error):
		return func(s *S, _ *EntityContext, in I) (O, error) { return f(s, in) }, true, true
	default:
		return fn.(func(*S, *EntityContext, I) (O, error)), true, true
	}
}

// HandleEntity registers fn as the fallback handler of every operation of entity that has no handler of its own,
// except delete. [EntityContext.Operation] returns the operation's name. The input and the result are JSON, and
// nil means none.
func HandleEntity[S any](
	app *App, entity Entity[S], fn func(state *S, ctx *EntityContext, input json.RawMessage) (json.RawMessage, error),
) {
	e := getOrAddEntity[S](app, entity.decl)
	if e == nil {
		return
	}
	if e.fallback != nil {
		app.recordErrorf("%s has two handlers", entity.decl)
	}
	e.fallback = func(state *S, operation worker.Operation) (worker.OperationResult, error) {
		ctx := &EntityContext{operation: operation}
		output, err := fn(state, ctx, toRawMessage(operation.Input))
		if err == nil && len(output) > 0 && !operation.DiscardsResult {
			ctx.result.Output, err = encodePayload("result", output)
		}
		return ctx.result, err
	}
}
