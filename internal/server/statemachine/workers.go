package statemachine

import (
	"fmt"

	"github.com/perdure-dev/perdure/internal/payload"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// Workers describes the connected workers, so that a request which none of them can execute is rejected
// immediately.
type Workers interface {
	// Serves reports whether a worker takes the tasks of q.
	Serves(q Queue) bool
	// ListStateSchemas returns the state schema of each worker that serves q, an entity's queue. "" accepts every state.
	ListStateSchemas(q Queue) []string
}

// SetWorkers must precede the first command.
func (m *Machine) SetWorkers(workers Workers) { m.workers = workers }

// checkHandled rejects a client's call if the entity has workers and none implements the operation. A signal or an
// orchestration's call instead waits for a worker that implements it.
func (m *Machine) checkHandled(entity Ref, op *protocol.Operation) error {
	q := records.GetOperationQueue(entity, op.Name)
	if !m.workers.Serves(q) &&
		m.workers.Serves(records.GetOperationQueue(entity, "")) {
		return fmt.Errorf("entity %q has no operation %q on any connected worker", q.Name, op.Name)
	}
	return nil
}

// checkStateIsDecodable rejects a state if the entity has workers and none could decode it.
func (m *Machine) checkStateIsDecodable(e *entityState, state protocol.Payload) (err error) {
	if state == nil {
		return nil
	}
	for _, schema := range m.workers.ListStateSchemas(records.GetOperationQueue(e.Ref, "")) {
		if schema == "" {
			return nil
		}
		if err = payload.Validate(schema, state.Value); err == nil {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("no connected worker can decode this state of %s: %w", e.Ref.ID, err)
	}
	return nil
}
