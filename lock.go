package perdure

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// Lock waits until the run holds exclusive locks on the entities, and returns the function that releases them.
// Inside this critical criticalSection the entities run only this run's calls, and the run may neither call another
// entity nor take another lock. While the run waits for a child, that child's calls and lock requests on the
// entities fail with [ErrDeadlock].
//
// A lock never times out, and is always released when its execution ends. It rolls nothing back: to change all
// of the entities or none, use [Context.Atomically].
func (c *Context) Lock(keys ...AnyKey) (unlock func(), err error) {
	criticalSection, err := c.acquireLock(keys, false)
	if err != nil {
		return func() {}, err
	}
	return func() {
		if c.execution.CheckGoroutine() == nil {
			criticalSection.Unlock()
		}
	}, nil
}

// Atomically locks the entities and runs fn as a transaction on them.
//
// If fn returns nil, the transaction commits. Anything else aborts it: an error, a failed call whose result fn
// never read, a terminate or a continue-as-new. Each entity is then rolled back to its earlier state, and the
// signals and starts that the entities sent are discarded. Until the commit, readers see the earlier state.
// Atomically returns, with the error of fn, once every entity has applied the outcome.
//
// The side effects of activities, and the run's own signals and starts, are not rolled back. The entities can be
// written in any language, but the server must be Perdure: otherwise the error is errors.ErrUnsupported, and fn
// does not run.
func (c *Context) Atomically(fn func() error, keys ...AnyKey) error {
	if !c.execution.SupportsExtensions() {
		return newUnsupportedError("transactions")
	}
	criticalSection, err := c.acquireLock(keys, true)
	if err != nil {
		return err
	}
	// Nothing is deferred: after a panic the run stalls, and the fixed code must find the transaction open.
	if err = fn(); err == nil {
		if task := criticalSection.FindUnreadFailure(); task != nil {
			_, err = Future[None]{ctx: c, task: task}.Get()
		}
	}
	if err != nil {
		criticalSection.Decide(protocol.Decision_ABORT)
		return err
	}
	criticalSection.Decide(protocol.Decision_COMMIT)
	return nil
}

func (c *Context) acquireLock(keys []AnyKey, atomic bool) (*replay.CriticalSection, error) {
	if err := c.execution.CheckGoroutine(); err != nil {
		return nil, err
	}
	ids := make([]string, len(keys))
	for i, key := range keys {
		if err := key.validateKey(); err != nil {
			return nil, err
		}
		ids[i] = key.ID()
	}
	criticalSection, failure := c.execution.Lock(ids, atomic)
	if failure != nil {
		return nil, decodeFailure(failure)
	}
	return criticalSection, nil
}
