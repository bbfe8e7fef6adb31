package node

import (
	"context"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
)

func init() {
	handlers.Register(handlePurge)
}

func handlePurge(c requestContext, call *protocol.Request_Purge) (protocol.ReplyBody, error) {
	if id := call.Purge.GetInstanceId(); protocol.IsEntityID(id) {
		return c.purgeEntity(id)
	}
	return c.purger.purgeRuns(c.ctx, c.hub, call.Purge)
}

// purgeEntity forwards the request id: the entity's queue may run after the
// purge, and a repeat would delete the state that those operations have created.
func (c requestContext) purgeEntity(id string) (protocol.ReplyBody, error) {
	step := &protocol.Request_PurgeStep{PurgeStep: &protocol.PurgeStep{InstanceId: id}}
	reply, err := c.Do(c.ctx, c.hub, &protocol.Request{RequestId: c.requestID, Call: step})
	purged := &protocol.PurgeInstancesResponse{IsComplete: wrapperspb.Bool(true)}
	if reply.GetPurgeStep().GetDeleted() {
		purged.DeletedInstanceCount = 1
	}
	return &protocol.Reply_Purged{Purged: purged}, err
}

// purger deletes finished runs and their descendants, in steps that may apply on different nodes.
type purger struct {
	backend backend
	reader  storeReader
}

func (p purger) purgeRuns(
	ctx context.Context, hub string, r *protocol.PurgeInstancesRequest,
) (protocol.ReplyBody, error) {
	var (
		deleted  int
		complete = true
		err      error
	)
	switch request := r.Request.(type) {
	case *protocol.PurgeInstancesRequest_InstanceId:
		deleted, err = p.purgeAll(ctx, hub, newPurgeSteps([]string{request.InstanceId}, r.Recursive, 0))
	case *protocol.PurgeInstancesRequest_InstanceBatch:
		if err = statemachine.CheckBatch(request.InstanceBatch); err == nil {
			deleted, err = p.purgeAll(ctx, hub, newPurgeSteps(request.InstanceBatch.InstanceIds, r.Recursive, anyEndTime))
		}
	case *protocol.PurgeInstancesRequest_PurgeInstanceFilter:
		deleted, complete, err = p.purgeMatching(ctx, hub, request.PurgeInstanceFilter, r.Recursive)
	default:
		err = protocol.NewError(protocol.CodeInvalidArgument, "a purge needs an id, a batch of ids or a filter")
	}
	purged := &protocol.PurgeInstancesResponse{
		DeletedInstanceCount: int32(deleted),
		IsComplete:           wrapperspb.Bool(complete),
	}
	return &protocol.Reply_Purged{Purged: purged}, err
}

// As a PurgeStep.EndedBy, anyEndTime skips an unfinished run, where zero would reject the step.
const anyEndTime = math.MaxInt64

func newPurgeSteps(ids []string, recursive bool, endedBy int64) []*protocol.PurgeStep {
	steps := make([]*protocol.PurgeStep, len(ids))
	for i, id := range ids {
		steps[i] = &protocol.PurgeStep{InstanceId: id, ListChildren: recursive, EndedBy: endedBy}
	}
	return steps
}

// purgeAll finds the descendants of the steps that set ListChildren, and deletes leaves first,
// so that after an interruption the same purge still finds the remaining runs.
func (p purger) purgeAll(ctx context.Context, hub string, steps []*protocol.PurgeStep) (deleted int, err error) {
	var generations [][]*protocol.PurgeStep
	for len(steps) > 0 {
		var listings, deletions []*protocol.PurgeStep
		for _, step := range steps {
			deletions = append(deletions, &protocol.PurgeStep{
				InstanceId:      step.InstanceId,
				ParentExecution: step.ParentExecution,
				EndedBy:         step.EndedBy,
			})
			if step.ListChildren {
				listings = append(listings, step)
			}
		}
		generations = append(generations, deletions)
		steps = nil
		addChildren := func(result *protocol.PurgeStepResult) { steps = append(steps, result.Children...) }
		if err := p.executeSteps(ctx, hub, listings, addChildren); err != nil {
			return 0, err
		}
	}
	for _, deletions := range slices.Backward(generations) {
		err := p.executeSteps(ctx, hub, deletions, func(result *protocol.PurgeStepResult) {
			if result.Deleted {
				deleted++
			}
		})
		if err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

func (p purger) executeSteps(
	ctx context.Context, hub string, steps []*protocol.PurgeStep, visit func(*protocol.PurgeStepResult),
) error {
	requests := make([]*protocol.Request, len(steps))
	for i, step := range steps {
		requests[i] = &protocol.Request{Call: &protocol.Request_PurgeStep{PurgeStep: step}}
	}
	return callInBatches(ctx, p.backend, hub, requests, func(reply *protocol.Reply) { visit(reply.GetPurgeStep()) })
}

func (p purger) purgeMatching(
	ctx context.Context, hub string, filter *protocol.PurgeInstanceFilter, recursive bool,
) (deleted int, complete bool, err error) {
	startTime := time.Now()
	timeout := filter.GetTimeout().AsDuration()
	for cursor := ""; ; {
		var ids []string
		listedAt := p.reader.loop.Now()
		err := p.reader.runQuery(ctx, func(view query.View) error {
			ids, cursor = view.ListPurgeableIDs(hub, filter, cursor)
			return nil
		})
		if err != nil {
			return deleted, false, err
		}
		count, err := p.purgeAll(ctx, hub, newPurgeSteps(ids, recursive, listedAt.UnixNano()))
		deleted += count
		if err != nil || cursor == "" || (timeout > 0 && time.Since(startTime) >= timeout) {
			return deleted, cursor == "", err
		}
	}
}
