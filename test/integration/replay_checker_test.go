package integration

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

// replayChecker is a mock engine for a worker with StrictReplay, which also compares inputs and times. That covers
// what normalizeHistory and normalizeText remove.
type replayChecker struct {
	h            *testbed.Harness
	subscription chan uint64
	replies      chan []*protocol.Reply
	results      chan *protocol.Request
	closed       chan perdure.None
}

func newReplayChecker(h *testbed.Harness) *replayChecker {
	r := &replayChecker{
		h:            h,
		subscription: make(chan uint64, 1),
		replies:      make(chan []*protocol.Reply, 8),
		results:      make(chan *protocol.Request, 1),
		closed:       make(chan perdure.None),
	}
	client := testbed.NewResult(perdure.Embed(r, perdure.Logger(testbed.NewLogger(h)))).Must(h)
	h.Cleanup(func() { _ = client.Close() })
	testbed.StartWorker(h, client, h.App, perdure.StrictReplay())
	return r
}

// check requires that the code takes the recorded steps and no other, and ends with the same output and status.
func (r *replayChecker) check(run perdure.Instance, events rawEvents) {
	last := events[len(events)-1]
	recorded := last.GetExecutionCompleted()
	task := &protocol.OrchestratorRequest{InstanceId: run.ID,
		SupportsExtensions: true,
		PastEvents: slices.DeleteFunc(slices.Clone(events), func(e *protocol.HistoryEvent) bool {
			return e.GetExecutionCompleted() != nil
		})}
	if recorded != nil { // code that returns in an earlier orchestration task would stall
		lastTaskIndex := len(task.PastEvents) - 1
		for task.PastEvents[lastTaskIndex].GetOrchestratorStarted() == nil {
			lastTaskIndex--
		}
		task.PastEvents, task.NewEvents = task.PastEvents[:lastTaskIndex], task.PastEvents[lastTaskIndex:]
	}
	id := <-r.subscription
	r.subscription <- id
	r.replies <- []*protocol.Reply{{Id: id, Answer: &protocol.Reply_Work{Work: &protocol.WorkItem{
		CompletionToken: "token", Request: &protocol.WorkItem_OrchestratorRequest{OrchestratorRequest: task},
	}}}}
	result := <-r.results
	replayed := result.GetCompleteOrchestrationTask()
	if replayed == nil {
		r.h.Fatalf("%s does not replay: %s", run.ID, result.GetAbandonOrchestrationTask().GetReason())
	}
	var expected []*protocol.OrchestratorAction
	if recorded != nil {
		testbed.AssertEqual(r.h, replayed.CustomStatus.GetValue(), string(run.CustomStatus))
		expected = append(expected,
			&protocol.OrchestratorAction{Id: last.EventId, Action: &protocol.OrchestratorAction_CompleteOrchestration{
				CompleteOrchestration: &protocol.CompleteOrchestrationAction{
					OrchestrationStatus: recorded.OrchestrationStatus,
					Result:              recorded.Result,
					FailureDetails:      recorded.FailureDetails,
					// No part of the history.
					RewindPlan: replayed.Actions[len(replayed.Actions)-1].GetCompleteOrchestration().GetRewindPlan(),
				},
			}})
	}
	if !slices.EqualFunc(replayed.Actions, expected, func(a, b *protocol.OrchestratorAction) bool {
		return proto.Equal(a, b)
	}) {
		r.h.Fatalf("replay of %s produced the actions\n%v\nexpected\n%v", run.ID, replayed.Actions, expected)
	}
}

func (r *replayChecker) Link(context.Context, string) (transport.Pipe, error) { return r, nil }

func (r *replayChecker) Send(requests []*protocol.Request) error {
	for _, request := range requests {
		switch request.Call.(type) {
		case *protocol.Request_Subscribe:
			r.subscription <- request.Id
		case *protocol.Request_CompleteOrchestrationTask, *protocol.Request_AbandonOrchestrationTask:
			r.results <- request
		case *protocol.Request_Hello, *protocol.Request_Drain:
			r.replies <- []*protocol.Reply{
				{
					Id:     request.Id,
					Answer: &protocol.Reply_ServerInfo{ServerInfo: &protocol.ServerInfo{MaxMessageBytes: 64 << 20}},
				},
			}
		}
	}
	return nil
}

func (r *replayChecker) Recv() ([]*protocol.Reply, error) {
	select {
	case replies := <-r.replies:
		return replies, nil
	case <-r.closed:
		return nil, transport.ErrClosed
	}
}

func (r *replayChecker) Close() { close(r.closed) }
