package perdure

import (
	"context"
	"errors"
	"sync"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
	"github.com/perdure-dev/perdure/internal/worker"
)

// callRelay implements a client's Call over the Durable Task protocol, which has no such RPC: a built-in
// orchestration calls the entity and returns its result. The client runs that orchestration itself, since the
// entity's worker may be written in another language.
type callRelay struct {
	mu     sync.Mutex
	worker *Worker // nil until the first call
	closed bool
}

// relayInput holds the operation's input as a string, so that it is passed on byte for byte.
type relayInput struct {
	Entity    string `json:"entity"`
	Operation string `json:"operation"`
	Input     string `json:"input,omitempty"`
}

var relayOrchestration = NewOrchestration[relayInput, string](protocol.BuiltInPrefix + "call")

func runRelay(ctx *Context, r relayInput) (string, error) {
	operation := replay.Operation{Target: r.Entity, Name: r.Operation, Input: protocol.Optional(r.Input)}
	task, err := ctx.execution.CallOperation(operation, replay.Call{})
	if err != nil {
		return "", err
	}
	output, failure := ctx.execution.AwaitResult(task)
	if failure != nil {
		return "", decodeFailure(failure)
	}
	return output.GetValue(), nil
}

// callEntity derives the run's id from the request id, so that a duplicate gets the result of the first call.
func (r *callRelay) callEntity(ctx context.Context, c *Client, operation model.Operation) (protocol.Payload, error) {
	if err := r.startWorker(ctx, c); err != nil {
		return nil, err
	}
	id := worker.RelayIDPrefix + protocol.ToRequestUUID(operation.RequestID+operation.EntityID).String()
	input := relayInput{Entity: operation.EntityID, Operation: operation.Name, Input: operation.Input.GetValue()}
	run, err := Start(ctx, c, relayOrchestration, input, ID(id))
	if err != nil && !errors.Is(err, ErrExists) {
		return nil, err
	}
	output, err := run.Wait(ctx)
	return protocol.Optional(output), err
}

func (r *callRelay) startWorker(ctx context.Context, c *Client) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return ErrClosed
	}
	if r.worker == nil {
		app := NewApp()
		HandleOrchestration(app, relayOrchestration, runRelay)
		r.worker, err = StartWorker(ctx, c, app)
	}
	return err
}

func (r *callRelay) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if r.worker != nil {
		r.worker.Stop()
	}
}
