package durabletask_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// growHistory starts the run id, and completes taskCount orchestration tasks that each record an event of 1 MiB.
func growHistory(d *driver.Driver, id string, taskCount int) {
	d.StartAndComplete(id)
	for range taskCount {
		d.DisconnectWorker()
		d.Call("RaiseEvent", &protocol.RaiseEventRequest{
			InstanceId: id,
			Name:       "big",
			Input:      driver.NewPayload(strings.Repeat("x", 1<<20)),
		})
		d.DefaultWorker = d.ConnectWorker(streamingRequest)
		d.TakeOrchestrationTask(id).Complete()
	}
}

var streamingRequest = &protocol.GetWorkItemsRequest{
	Capabilities: []protocol.WorkerCapability{protocol.WorkerCapability_HISTORY_STREAMING},
}

// The client here receives at most 4 MiB in a message, as Python does.
func TestStreamingWorkerFetchesLongHistoryInChunks(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		growHistory(d, "a", 5)
		d.RaiseEvent("a", "go")
		task := d.TakeOrchestrationTask("a").AssertNewEvents("eventRaised(go)")
		testbed.AssertEqual(d, task.RequiresHistoryStreaming, true)
		d.AssertEvents(task.PastEvents, "")
		d.AssertEvents(d.StreamHistory(&protocol.StreamInstanceHistoryRequest{
			InstanceId:            "a",
			ExecutionId:           task.ExecutionId,
			ForWorkItemProcessing: true,
		}),
			"orchestratorStarted executionStarted"+strings.Repeat(" orchestratorStarted eventRaised(big)", 5))
	})
}

func TestNonStreamingWorkerGetsLongHistoryInline(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		growHistory(d, "a", 2)
		d.DisconnectWorker()
		d.RaiseEvent("a", "go")
		task := d.TakeOrchestrationTask("a")
		testbed.AssertEqual(d, task.RequiresHistoryStreaming, false)
		testbed.AssertEqual(d, len(task.PastEvents), 6)
	})
}

func TestShortHistoryIsNeverStreamed(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		d.DefaultWorker = d.ConnectWorker(streamingRequest)
		d.StartAndComplete("a")
		d.RaiseEvent("a", "go")
		d.AssertEvents(d.TakeOrchestrationTask("a").PastEvents, "orchestratorStarted executionStarted")
	})
}

func TestIdleStreamIsPingedEveryTwentySeconds(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		w := d.GetWorker()
		for expected := 1; expected <= 10; expected++ {
			d.AdvanceTime(20 * time.Second)
			_, pingCount, _ := w.GetState()
			testbed.AssertEqual(d, pingCount, expected)
		}
	})
}

// Older Python workers quit for good on CANCELLED.
func TestShutdownEndsStreamsAndCallsWithUnavailable(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		w := d.GetWorker()
		testbed.Must(d, d.Fixture.Node().Close())
		_, _, streamErr := w.GetState()
		testbed.AssertEqual(d, status.Code(streamErr), codes.Unavailable)
		d.AssertRejected(protocol.CodeUnavailable, "Hello", new(emptypb.Empty))
	})
}
