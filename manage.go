package perdure

import (
	"context"
	"slices"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
)

// ManageOption is [Recursive].
type ManageOption func(*manageConfig)

type manageConfig struct{ recursive bool }

// Recursive extends a terminate or a purge to all descendants of a run, including those from before a
// continue-as-new or a restart. By default children are not affected.
func Recursive() ManageOption { return func(c *manageConfig) { c.recursive = true } }

func isRecursive(options []ManageOption) bool {
	var config manageConfig
	for _, option := range options {
		option(&config)
	}
	return config.recursive
}

// Terminate ends a run immediately, without running any more of its code. Its locks are released and its
// transaction is aborted. Activities that have started keep running, and their results are discarded. A
// finished run is not changed, but [Recursive] still applies to its children. reason may be empty.
func (c *Client) Terminate(ctx context.Context, id, reason string, options ...ManageOption) error {
	return c.sendDeduplicated(ctx, model.NewTerminateCall(id, reason, isRecursive(options)))
}

// TerminateAll terminates many runs, and returns the ids that it skipped: those of runs that are unknown,
// are finished, or hold a lock.
func (c *Client) TerminateAll(ctx context.Context, ids []string, reason string) (skipped []string, err error) {
	for batch := range slices.Chunk(ids, protocol.MaxBatchIDs) {
		reply, err := c.sendIdempotent(ctx, model.NewTerminateBatchCall(batch, reason))
		if err != nil {
			return skipped, err
		}
		skipped = append(skipped, reply.GetSkipped().GetUnterminatedInstanceIds()...)
	}
	return skipped, nil
}

// Suspend pauses a run's code until [Client.Resume]. The run keeps its locks, and its activities and timers
// continue. For a finished run the error is [ErrWrongStatus]. reason may be empty.
func (c *Client) Suspend(ctx context.Context, id, reason string) error {
	return c.sendDeduplicated(ctx, model.NewSuspendCall(id, reason))
}

// Resume continues a suspended run. For a finished run the error is [ErrWrongStatus]. reason may be empty.
func (c *Client) Resume(ctx context.Context, id, reason string) error {
	return c.sendDeduplicated(ctx, model.NewResumeCall(id, reason))
}

// Rewind resumes a failed run. The activities, children and entity calls whose failure ended it run again,
// and a wait that timed out restarts. Nothing else is repeated.
//
// Rewind returns [ErrWrongStatus], with the reason, and changes nothing if the run has not failed or could
// only fail again: no step's failure ended it, its code took further steps after that failure, it would
// resume inside a lock or transaction that has ended, or the same holds for a failed child.
func (c *Client) Rewind(ctx context.Context, id, reason string) error {
	return c.sendDeduplicated(ctx, model.NewRewindCall(id, reason))
}

// Restart replaces a finished run with a new one that has the same id and input. If the new run starts a
// child with the id of a child of the old run, that child is replaced too, even if it has not finished.
func (c *Client) Restart(ctx context.Context, id string) error {
	return c.sendDeduplicated(ctx, model.NewRestartCall(id, false))
}

// RestartAsNew starts a run with a new id and the input of the run id, which is not changed.
func (c *Client) RestartAsNew(ctx context.Context, id string) (newRunID string, err error) {
	reply, err := c.sendRequest(ctx, newID(), model.NewRestartCall(id, true))
	return reply.GetRestarted().GetInstanceId(), err
}
