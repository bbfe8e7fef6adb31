package perdure

import (
	"cmp"
	"fmt"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// Op is an operation on entities with the state type S. Its input type is I, and its result type is O.
type Op[S, I, O any] struct {
	entity *entityDeclaration
	decl   *declaration
}

// NewOp declares an operation. Its name is sent as declared, and matched case-insensitively.
func NewOp[I, O, S any](e Entity[S], name string, options ...Option) Op[S, I, O] {
	d := newDeclaration[I, O](operationKind, name, options)
	e.decl.addOp(d)
	return Op[S, I, O]{entity: e.decl, decl: d}
}

// Name returns the declared name.
func (op Op[S, I, O]) Name() string { return op.decl.name }

// Entity returns the entity that the operation was declared on.
func (op Op[S, I, O]) Entity() Entity[S] { return Entity[S]{decl: op.entity} }

// Call runs the operation and waits for its result.
func (op Op[S, I, O]) Call(ctx *Context, key Key[S], input I) (O, error) {
	return op.Start(ctx, key, input).Get()
}

// Start calls the operation without waiting for it, so that several entities can run concurrently.
func (op Op[S, I, O]) Start(ctx *Context, key Key[S], input I) Future[O] {
	if err := ctx.execution.CheckGoroutine(); err != nil {
		return Future[O]{err: err}
	}
	var task *replay.Task
	message, err := op.buildMessage(key, input)
	if err == nil {
		task, err = ctx.execution.CallOperation(message, op.decl.buildReplayCall())
	}
	if err != nil {
		task = ctx.execution.RejectOperation(protocol.NewInvalidFailure(err))
	}
	return Future[O]{ctx: ctx, task: task}
}

// Signal sends the operation from an orchestration or an entity, and discards its result. By default it is sent
// immediately. The signals of one sender to one entity run in order. A signal that fails at its last attempt is
// stored as a [FailedSignal].
func (op Op[S, I, O]) Signal(from Sender, key Key[S], input I, when ...TimeOption) error {
	message, err := op.buildMessage(key, input)
	if err != nil {
		return err
	}
	return from.sendSignal(message, applyCallOptions(when), op.decl)
}

func (op Op[S, I, O]) buildMessage(key Key[S], input I) (replay.Operation, error) {
	encoded, err := encodeInput(op.decl, input)
	err = cmp.Or(err, key.validateKey())
	if err == nil && key.entity.idPrefix != op.entity.idPrefix { // two entities can have the same state type
		err = markInvalid(fmt.Errorf("%s belongs to %s, not to %s", op.decl, op.entity, key.entity))
	}
	return replay.Operation{Target: key.id, Name: op.decl.name, Input: encoded}, err
}

// Sender is a [*Context] or an [*EntityContext].
type Sender interface {
	sendSignal(op replay.Operation, s callSettings, d *declaration) error
}

func (c *Context) sendSignal(op replay.Operation, s callSettings, d *declaration) error {
	if err := c.execution.CheckGoroutine(); err != nil {
		return err
	}
	return markInvalid(c.execution.Signal(op, s.getScheduledTime(c.Now), d.buildReplayCall()))
}

//nolint:unparam // Sender requires the error result
func (c *EntityContext) sendSignal(op replay.Operation, s callSettings, _ *declaration) error {
	action := &protocol.SendSignalAction{
		InstanceId:         op.Target,
		Name:               op.Name,
		Input:              op.Input,
		ScheduledTime:      protocol.OptionalTime(s.getScheduledTime(time.Now)),
		ParentTraceContext: c.operation.Span.ToWire(),
	}
	c.addAction(&protocol.OperationAction{Action: &protocol.OperationAction_SendSignal{SendSignal: action}})
	return nil
}
