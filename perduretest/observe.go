package perduretest

import (
	"context"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/transport"
)

// observedEngine records the requests and replies between the worker and the engine.
type observedEngine struct {
	node    *node.Node
	onStall func(reason string)

	mu              sync.Mutex
	signals         map[string][]*protocol.EntityOperationSignaledEvent // by the sender's instance id
	app             *perdure.App                                        // the app of the current worker
	pendingRequests map[string]*protocol.OrchestratorRequest            // by completion token
	lastTasks       map[executionKey]recordedTask
	// entityIDs holds the entities that have run operations.
	entityIDs map[string]bool
}

type executionKey struct{ instanceID, executionID string }

func newObservedEngine(n *node.Node, onStall func(reason string)) *observedEngine {
	return &observedEngine{
		node:            n,
		onStall:         onStall,
		signals:         map[string][]*protocol.EntityOperationSignaledEvent{},
		pendingRequests: map[string]*protocol.OrchestratorRequest{},
		lastTasks:       map[executionKey]recordedTask{},
		entityIDs:       map[string]bool{},
	}
}

func (e *observedEngine) setApp(app *perdure.App) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.app = app
}

func (e *observedEngine) Link(_ context.Context, hub string) (transport.Pipe, error) {
	return observedPipe{Pipe: e.node.Open(hub), engine: e}, nil
}

type observedPipe struct {
	transport.Pipe
	engine *observedEngine
}

func (p observedPipe) Send(requests []*protocol.Request) error {
	for _, r := range requests {
		p.engine.recordRequest(r)
	}
	return p.Pipe.Send(requests)
}

func (p observedPipe) Recv() ([]*protocol.Reply, error) {
	replies, err := p.Pipe.Recv()
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	for _, reply := range replies {
		if batch := reply.GetWork().GetEntityRequestV2(); batch != nil {
			p.engine.entityIDs[batch.InstanceId] = true
		}
		// A request for a cached execution lacks the history, so it cannot be replayed by itself.
		if request := reply.GetWork().GetOrchestratorRequest(); request != nil && request.PreviousTaskToken == "" {
			p.engine.pendingRequests[reply.GetWork().CompletionToken] = proto.CloneOf(request)
		}
	}
	return replies, err
}

func (e *observedEngine) recordRequest(r *protocol.Request) {
	if stall := r.GetAbandonOrchestrationTask(); stall != nil {
		e.onStall("a run has stalled: " + stall.Reason)
	}
	if reason := r.GetAbandonActivity().GetReason(); reason != "" {
		e.onStall("an activity has stalled: " + reason)
	}
	if failure := r.GetCompleteBatch().GetFailureDetails(); failure != nil {
		e.onStall("an entity has stalled: " + failure.ErrorMessage)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	response := r.GetCompleteOrchestrationTask()
	if request := e.pendingRequests[response.GetCompletionToken()]; request != nil {
		delete(e.pendingRequests, response.CompletionToken)
		key := executionKey{instanceID: request.InstanceId, executionID: request.ExecutionId.GetValue()}
		e.lastTasks[key] = recordedTask{app: e.app, request: request, response: proto.CloneOf(response)}
	}
	for _, action := range response.GetActions() {
		if signal := action.GetSendEntityMessage().GetEntityOperationSignaled(); signal != nil {
			e.signals[response.InstanceId] = append(e.signals[response.InstanceId], signal)
		}
	}
}

func (e *observedEngine) listSignalsFrom(instanceID string) []*protocol.EntityOperationSignaledEvent {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.signals[instanceID])
}

func (e *observedEngine) listEntityIDs() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Sorted(maps.Keys(e.entityIDs))
}

// groupLastTasksByApp returns the last task of each execution by app, since a stub changes the code, and then by
// completion token.
func (e *observedEngine) groupLastTasksByApp() map[*perdure.App]map[string]recordedTask {
	e.mu.Lock()
	defer e.mu.Unlock()
	byApp := map[*perdure.App]map[string]recordedTask{}
	for _, t := range e.lastTasks {
		if byApp[t.app] == nil {
			byApp[t.app] = map[string]recordedTask{}
		}
		byApp[t.app][t.response.CompletionToken] = t
	}
	return byApp
}
