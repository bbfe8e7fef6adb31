package dispatch_test

import (
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestRepeatedChunksCommitOnceInOrder(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		d.StartRun("a")
		task := d.TakeOrchestrationTask("a")
		first, second, last := task.NewChunk(0, true,
			driver.ScheduleActivity(0, "x")), task.NewChunk(1, true, driver.ScheduleActivity(1, "y")), task.NewChunk(
			2, false, driver.ScheduleActivity(2, "z"),
		)
		first.OrchestrationTraceContext, first.CustomStatus = &protocol.OrchestrationTraceContext{
			SpanId: driver.NewPayload("span"),
		}, driver.NewPayload("busy")
		for _, chunk := range []*protocol.OrchestratorResponse{first, first, second, first, second} {
			d.Call("CompleteOrchestratorTask", chunk)
		}
		d.AssertPending("")
		d.AssertStatus(driver.Pending, "a")

		d.Call("CompleteOrchestratorTask", last)
		d.AssertRejected(protocol.CodeNotFound, "CompleteOrchestratorTask", last)
		d.AssertPending("x y z")
		testbed.AssertProtoEqual(d, d.GetRun("a").CustomStatus, driver.NewPayload("busy"))
		d.RaiseEvent("a", "go")
		next := d.TakeOrchestrationTask("a").AssertNewEvents("eventRaised(go)")
		d.AssertEvents(next.PastEvents,
			"orchestratorStarted executionStarted taskScheduled#0 taskScheduled#1 taskScheduled#2")
		testbed.AssertProtoEqual(d, next.OrchestrationTraceContext, first.OrchestrationTraceContext)
	})
}

func TestOrchestrationTaskWithMissingChunkIsRedelivered(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		d.StartRun("a")
		task := d.TakeOrchestrationTask("a")
		d.Call("CompleteOrchestratorTask", task.NewChunk(0, true, driver.ScheduleActivity(0, "x")))
		d.Call("CompleteOrchestratorTask", task.NewChunk(2, false, driver.ScheduleActivity(2, "z")))
		d.AdvanceTime(time.Second)
		d.AssertPending("a")
		d.TakeOrchestrationTask("a").AssertNewEvents("executionStarted")
	})
}

func TestChunksOfDisconnectedWorkerAreDiscarded(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		d.StartRun("a")
		d.Call("CompleteOrchestratorTask",
			d.TakeOrchestrationTask("a").NewChunk(0, true, driver.ScheduleActivity(0, "stale")))
		d.DisconnectWorker()
		d.Call("CompleteOrchestratorTask",
			d.TakeOrchestrationTask("a").NewChunk(1, false, driver.ScheduleActivity(1, "y")))
		d.AdvanceTime(time.Second)
		d.AssertPending("a")
	})
}

func TestPartialChunkBytesAreBoundedAcrossTasks(group *testing.T) {
	const historyBytes = 100_000
	driver.SimulateWithConfig(group, driver.Config{
		Limits: protocol.Limits{HistoryBytes: historyBytes},
	}, func(d *driver.Driver) {
		large := driver.ScheduleActivity(0, "x")
		large.GetScheduleTask().Input = driver.NewPayload(strings.Repeat("x", historyBytes*9/10))
		for id := range strings.SplitSeq("abcde", "") {
			d.StartRun(id)
			d.Call("CompleteOrchestratorTask", d.TakeOrchestrationTask(id).NewChunk(0, true, large))
		}
		d.AdvanceTime(time.Second)
		d.AssertPending("e")
	})
}
