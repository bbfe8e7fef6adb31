package worker

import (
	"context"
	"fmt"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
	"github.com/perdure-dev/perdure/internal/tracing"
)

// RelayIDPrefix starts the id of each run that relays a client's entity call over the Durable Task protocol.
const RelayIDPrefix = protocol.BuiltInPrefix + "call:"

// BatchRunner is an [*Entity] with any state type.
type BatchRunner interface {
	runBatch(ctx context.Context, request *protocol.EntityRequest, config *Config) *protocol.EntityBatchResult
}

// Entity holds the handlers of an entity with the state type S.
type Entity[S any] struct {
	// Description names the entity in error messages.
	Description string
	// Stateless means that the state is neither loaded nor stored.
	Stateless bool
	// DroppedFields lists the paths of stored fields to remove.
	DroppedFields []string
	FindOperation func(name string) (OperationHandler[S], bool)
}

// OperationFunc is an operation's handler. It returns an sdkerrors.InputError if the input does not decode.
type OperationFunc[S any] = func(state *S, operation Operation) (OperationResult, error)

// OperationHandler is a handler with its settings.
type OperationHandler[S any] struct {
	// Run is nil for the built-in delete operation.
	Run OperationFunc[S]
	// Retry applies to signals. Nil means one attempt.
	Retry replay.RetryFunc
}

// Operation is the input of an [OperationFunc]. It is passed by value to avoid an allocation.
type Operation struct {
	Context              context.Context
	Span                 tracing.Span
	Key, Name, RequestID string
	Input                protocol.Payload
	// DiscardsResult means that the operation is a signal, whose result need not be encoded.
	DiscardsResult bool
}

// OperationResult holds the effects of a successful operation, except for the change of state.
type OperationResult struct {
	Output       protocol.Payload
	Actions      []*protocol.OperationAction
	DeletesState bool
}

func (w *Worker) runEntityBatch(
	ctx context.Context, item *protocol.WorkItem, request *protocol.EntityRequest,
) protocol.Call {
	name, _, _ := protocol.SplitEntityID(request.InstanceId)
	entity := w.config.Entities[strings.ToLower(name)]
	if entity == nil {
		return newAbandonCall(item, fmt.Sprintf("this worker has no code for entity %q", name))
	}
	result := entity.runBatch(ctx, request, &w.config)
	if stall := result.FailureDetails; stall != nil && ctx.Err() == nil {
		w.config.Log.Error("an entity has stalled until its code is fixed",
			"id", request.InstanceId, "cause", stall.ErrorMessage)
	}
	result.CompletionToken = item.CompletionToken
	return &protocol.Request_CompleteBatch{CompleteBatch: result}
}
