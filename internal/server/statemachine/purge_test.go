package statemachine_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func assertPurged(d *driver.Driver, request *protocol.PurgeInstancesRequest, expected int32) {
	d.Helper()
	testbed.AssertProtoEqual(d, d.Invoke[protocol.PurgeInstancesResponse]("PurgeInstances", request),
		&protocol.PurgeInstancesResponse{DeletedInstanceCount: expected, IsComplete: wrapperspb.Bool(true)})
}

func newBatchPurge(batch *protocol.InstanceBatch) *protocol.PurgeInstancesRequest {
	return &protocol.PurgeInstancesRequest{Request: &protocol.PurgeInstancesRequest_InstanceBatch{InstanceBatch: batch}}
}

func newFilterPurge(filter *protocol.PurgeInstanceFilter) *protocol.PurgeInstancesRequest {
	return &protocol.PurgeInstancesRequest{
		Request: &protocol.PurgeInstancesRequest_PurgeInstanceFilter{PurgeInstanceFilter: filter},
	}
}

func TestPurgeDeletesFinishedRunAndRejectsLiveRun(t *testing.T) {
	driver.SimulateCases(t, allStatuses, func(d *driver.Driver, status protocol.OrchestrationStatus) {
		if createRunWithStatus(d, "a", status); !status.IsTerminal() {
			d.AssertRejected(protocol.CodeFailedPrecondition, "PurgeInstances", driver.NewPurgeRequest("a"))
			d.AssertStatus(status, "a")
			return
		}
		assertPurged(d, driver.NewPurgeRequest("a"), 1)
		assertPurged(d, driver.NewPurgeRequest("a"), 0)
		d.AssertNotFound("a")
		d.AssertEvents(d.GetHistory("a"), "")
		testbed.AssertEqual(d, listRunPages(d, new(protocol.InstanceQuery)), "")
		testbed.AssertEqual(d, listIDPages(d, new(protocol.ListInstanceIdsRequest)), "")
	})
}

func TestBatchPurgeSkipsLiveAndMissingRuns(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.Finish(driver.Completed))
		d.StartAndComplete("b", driver.Finish(driver.Failed))
		d.StartAndComplete("live")
		assertPurged(d, newBatchPurge(driver.NewInstanceBatch("a", "live", "missing", "b", "a")), 2)
		d.AssertNotFound("a", "b")
		d.AssertStatus(driver.Running, "live")
	})
}

func TestFilterPurgeSelectsByCreationTimeAndStatus(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.StartAndComplete("old", driver.Finish(driver.Completed))
		d.AdvanceTime(time.Hour)
		d.StartAndComplete("fit", driver.Finish(driver.Completed))
		d.StartAndComplete("failed", driver.Finish(driver.Failed))
		d.StartAndComplete("live")
		d.AdvanceTime(time.Hour)
		d.StartAndComplete("new", driver.Finish(driver.Completed))

		assertPurged(d, newFilterPurge(&protocol.PurgeInstanceFilter{
			CreatedTimeFrom: driver.FromNow(-90 * time.Minute),
			CreatedTimeTo:   driver.FromNow(-30 * time.Minute), RuntimeStatus: []protocol.OrchestrationStatus{
				driver.Completed, driver.Running,
			},
		}), 1)
		d.AssertNotFound("fit")
		assertPurged(d, newFilterPurge(new(protocol.PurgeInstanceFilter)), 3)
		d.AssertStatus(driver.Running, "live")
	})
}

func TestFilterPurgeSpansSeveralBatches(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		const count = 510
		var children []*protocol.OrchestratorAction
		for i := range int32(count) {
			children = append(children, driver.StartChild(i, fmt.Sprint(i)))
		}
		d.DefaultWorker = d.ConnectWithFilters(&protocol.WorkItemFilters{
			Orchestrations: driver.NewOrchestrationFilters(),
		})
		d.StartAndComplete("a", children...)
		d.Call("TerminateInstance", &protocol.TerminateRequest{InstanceId: "a", Recursive: true})
		assertPurged(d, newFilterPurge(&protocol.PurgeInstanceFilter{Timeout: durationpb.New(time.Minute)}), count+1)
	})
}

func TestRecursivePurgeDeletesOnlyFinishedDescendants(t *testing.T) {
	driver.SimulateCases(t, map[string]bool{"plain": false, "recursive": true}, func(d *driver.Driver, recursive bool) {
		startRunTree(d)
		for _, id := range []string{"a", "unrelated", "live/child", "done/child"} {
			d.Terminate(id)
		}
		request := driver.NewPurgeRequest("a")
		if request.Recursive = recursive; recursive {
			assertPurged(d, request, 4)
			d.AssertNotFound("a", "done", "live/child", "done/child")
		} else {
			assertPurged(d, request, 1)
		}
		d.AssertStatus(driver.Running, "live")
		d.AssertStatus(driver.Terminated, "unrelated")
	})
}

func TestPurgeDeletesEntityOnlyWhenIdle(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.CreateEntity("@e@1", "1")
		d.Signal("@e@1", "op")
		d.AssertRejected(protocol.CodeFailedPrecondition, "PurgeInstances", driver.NewPurgeRequest("@e@1"))
		d.TakeBatch("@e@1").Complete(driver.NewPayload("2"))
		assertPurged(d, driver.NewPurgeRequest("@E@1"), 1)
		testbed.AssertProtoEqual(d, d.GetEntity("@e@1"), nil)
		assertPurged(d, driver.NewPurgeRequest("@e@1"), 0)
	})
}

func TestPurgeWithoutTargetIsRejected(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.AssertRejected(protocol.CodeInvalidArgument, "PurgeInstances", new(protocol.PurgeInstancesRequest))
	})
}
