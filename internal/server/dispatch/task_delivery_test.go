package dispatch_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// taskKind describes how to create and complete one task of a kind.
type taskKind struct {
	label, completeMethod, abandonMethod string
	createTask                           func(*driver.Driver)
	newResult                            func(token string) proto.Message
}

var taskKinds = map[string]taskKind{
	"orchestration": {
		label:          "a",
		completeMethod: "CompleteOrchestratorTask",
		abandonMethod:  "AbandonTaskOrchestratorWorkItem",
		createTask:     func(d *driver.Driver) { d.StartRun("a") },
		newResult: func(token string) proto.Message {
			return &protocol.OrchestratorResponse{CompletionToken: token}
		},
	},
	"activity": {
		label:          "work",
		completeMethod: "CompleteActivityTask",
		abandonMethod:  "AbandonTaskActivityWorkItem",
		createTask: func(d *driver.Driver) {
			d.StartAndComplete("a", driver.ScheduleActivity(1, "work"), driver.Finish(driver.Completed))
		},
		newResult: func(token string) proto.Message { return &protocol.ActivityResponse{CompletionToken: token} },
	},
	"batch": {
		label:          "@e@1",
		completeMethod: "CompleteEntityTask",
		abandonMethod:  "AbandonTaskEntityWorkItem",
		createTask:     func(d *driver.Driver) { d.Signal("@e@1", "op") },
		newResult: func(token string) proto.Message {
			return &protocol.EntityBatchResult{
				CompletionToken: token, Results: []*protocol.OperationResult{protocol.NewSuccessResult(nil)},
			}
		},
	},
}

func (k taskKind) receiveToken(d *driver.Driver) (token string) {
	d.Helper()
	return d.GetWorker().TakeItem(k.label).CompletionToken
}

func TestCompletionTokenIsSingleUse(group *testing.T) {
	driver.SimulateCases(group, taskKinds, func(d *driver.Driver, k taskKind) {
		k.createTask(d)
		token := k.receiveToken(d)
		d.AssertRejected(protocol.CodeNotFound, k.completeMethod, k.newResult(""))
		d.Call(k.completeMethod, k.newResult(token))
		d.AssertRejected(protocol.CodeNotFound, k.completeMethod, k.newResult(token))
		d.AssertRejected(protocol.CodeNotFound, k.abandonMethod, &protocol.AbandonRequest{CompletionToken: token})
		d.AdvanceTime(time.Hour)
		d.AssertPending("")
	})
}

func TestCompletionTokenIsBoundToTaskKind(group *testing.T) {
	driver.SimulateCases(group, taskKinds, func(d *driver.Driver, k taskKind) {
		k.createTask(d)
		token := k.receiveToken(d)
		for _, other := range taskKinds {
			if other.label != k.label {
				d.AssertRejected(protocol.CodeNotFound, other.completeMethod, other.newResult(token))
			}
		}
		d.Call(k.completeMethod, k.newResult(token))
	})
}

func TestRedeliveryInvalidatesEarlierToken(group *testing.T) {
	driver.SimulateCases(group, taskKinds, func(d *driver.Driver, k taskKind) {
		k.createTask(d)
		stale := k.receiveToken(d)
		d.DisconnectWorker()
		current := k.receiveToken(d)
		d.AssertRejected(protocol.CodeNotFound, k.completeMethod, k.newResult(stale))
		d.Call(k.completeMethod, k.newResult(current))
	})
}

func TestWorkerCanCompleteTaskAfterClosingStream(group *testing.T) {
	driver.SimulateCases(group, taskKinds, func(d *driver.Driver, k taskKind) {
		k.createTask(d)
		token := k.receiveToken(d)
		d.DisconnectWorker()
		d.Call(k.completeMethod, k.newResult(token))
		d.AssertPending("")
	})
}

func TestAbandonedTaskIsRedeliveredWithBackoff(group *testing.T) {
	driver.SimulateCases(group, taskKinds, func(d *driver.Driver, k taskKind) {
		k.createTask(d)
		for round := range 12 {
			token := k.receiveToken(d)
			d.Call(k.abandonMethod, &protocol.AbandonRequest{CompletionToken: token})
			d.AssertRejected(protocol.CodeNotFound, k.completeMethod, k.newResult(token))
			d.AdvanceTime(time.Duration(round) * 10 * time.Millisecond)
			d.AssertPending("")
			d.AdvanceTime(15 * time.Second)
		}
		d.Call(k.completeMethod, k.newResult(k.receiveToken(d)))
	})
}

func TestOrchestrationTaskAndEntityBatchTimeOut(group *testing.T) {
	driver.SimulateCases(group, map[string]taskKind{
		"orchestration": taskKinds["orchestration"], "batch": taskKinds["batch"],
	}, func(d *driver.Driver, k taskKind) {
		k.createTask(d)
		for _, timeout := range []time.Duration{2 * time.Minute, 4 * time.Minute} {
			stale := k.receiveToken(d)
			d.AdvanceTime(timeout - time.Second)
			d.AssertPending("")
			d.AdvanceTime(time.Second)
			d.AssertRejected(protocol.CodeNotFound, k.completeMethod, k.newResult(stale))
		}
		d.Call(k.completeMethod, k.newResult(k.receiveToken(d)))
	})
}

func TestActivityHasNoDefaultTimeout(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		d.StartAndComplete("a", driver.ScheduleActivity(1, "work"))
		work := d.TakeActivity("work")
		d.AdvanceTime(3 * time.Hour)
		d.AssertPending("")
		work.Complete()
		d.TakeOrchestrationTask("a").AssertNewEvents("taskCompleted(1)")
	})
}

func TestWorkerConcurrencyLimitsApplyPerKind(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		d.DefaultWorker = d.ConnectWorker(&protocol.GetWorkItemsRequest{
			MaxConcurrentOrchestrationWorkItems: 1, MaxConcurrentActivityWorkItems: 2, MaxConcurrentEntityWorkItems: 1,
		})
		d.StartAndComplete("a", driver.ScheduleActivity(1, "x"), driver.ScheduleActivity(2, "x"),
			driver.ScheduleActivity(3, "x"))
		d.StartRun("b")
		d.StartRun("c")
		d.Signal("@e@1", "op")
		d.Signal("@e@2", "op")
		d.AssertPending("@e@1 b x x")

		d.TakeActivity("x").Complete()
		d.TakeBatch("@e@1").Complete(nil)
		d.TakeOrchestrationTask("b").Complete()
		d.AssertPending("@e@2 c x x")
	})
}

func TestZeroConcurrencyLimitUsesServerDefault(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		d.StartAndComplete("a", slices.Repeat([]*protocol.OrchestratorAction{driver.ScheduleActivity(1, "x")}, 300)...)
		labels, _, _ := d.GetWorker().GetState()
		testbed.AssertEqual(d, len(strings.Fields(labels)), 256)
	})
}
