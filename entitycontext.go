package perdure

import (
	"context"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/worker"
)

// EntityContext is passed to an operation's handler. The signals and starts that the handler sends through
// it take effect only if the operation succeeds, atomically with the change of state.
type EntityContext struct {
	operation worker.Operation
	result    worker.OperationResult
}

// Context returns a context for I/O. It is cancelled when the worker disconnects or stops, and when a
// cluster moves the entity to another node. An operation changes the state exactly once, but its handler
// can run more than once.
func (c *EntityContext) Context() context.Context { return c.operation.Context }

// Key returns the entity's key.
func (c *EntityContext) Key() string { return c.operation.Key }

// Operation returns the operation's name, as it was sent.
func (c *EntityContext) Operation() string { return c.operation.Name }

// RequestID returns a UUID for this call or signal, which is the same for every attempt and redelivery.
func (c *EntityContext) RequestID() string { return c.operation.RequestID }

// Delete removes the entity's state when the operation succeeds. The next operation gets the zero state.
func (c *EntityContext) Delete() { c.result.DeletesState = true }

func (c *EntityContext) addAction(action *protocol.OperationAction) {
	c.result.Actions = append(c.result.Actions, action)
}
