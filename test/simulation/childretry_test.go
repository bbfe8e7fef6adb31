package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

const childAttempts = 3

// retryChild takes an event count and a back-off in milliseconds, and returns the result of its child's last attempt.
func retryChild(x *replay.Execution, input []string) completion {
	action := &protocol.CreateSubOrchestrationAction{
		InstanceId:   x.InstanceID() + ".child",
		Name:         "collectEvents",
		Input:        formatInput(input[0]),
		KeepFinished: true,
	}
	task := x.StartChild(action, replay.Call{
		MaxAttempts: childAttempts,
		Retry: func(attempts int, _ time.Duration, _ *protocol.TaskFailureDetails) (time.Duration, bool) {
			return time.Duration(mustParseInt(input[1])) * ms, attempts < childAttempts
		},
	})
	result, failure := x.AwaitResult(task)
	if failure != nil {
		return failWith(x, task, failure)
	}
	return completeWith(result.GetValue())
}

// collectEvents takes an event count. It reads and returns the events only if its fallible activity succeeds.
func collectEvents(x *replay.Execution, input []string) completion {
	task := callActivity(x, fallibleActivity, x.NewID())
	if _, failure := x.AwaitResult(task); failure != nil {
		return failWith(x, task, failure)
	}
	var events []string
	for range mustParseInt(input[0]) {
		event, _ := x.AwaitResult(x.AwaitEvent(itemEvent))
		events = append(events, event.GetValue())
	}
	return completeWith(strings.Join(events, " "))
}

// runChildRetries raises events on a child that succeeds only at its last attempt, which must read them all in order.
func (sim *simulator) runChildRetries() {
	id := fmt.Sprint("retry", sim.nextID())
	childID, eventCount, backOff := id+".child", pickRandom(sim.random, 3, 3, 12), pickRandom(sim.random, 1, 30, 200)
	var attemptInputs []string
	sim.trees[id] = &runTree{maxRestarts: childAttempts - 1, shouldFail: func(input string) bool {
		if !slices.Contains(attemptInputs, input) {
			attemptInputs = append(attemptInputs, input)
		}
		return slices.Index(attemptInputs, input) < childAttempts-1
	}}
	var events []string
	var raiseNext func()
	raiseNext = func() {
		if len(events) == eventCount {
			sim.awaitStatus(id, protocol.OrchestrationStatus_COMPLETED, eventsReachRetry, func(output string) {
				if expected := strings.Join(events, " "); output != expected {
					sim.reportViolation(eventsReachRetry, "run %s read events %q, expected %q", childID, output, expected)
				}
			})
			return
		}
		events = append(events, strconv.Itoa(len(events)))
		sim.call(newRaise(childID, events[len(events)-1]), func(reply *protocol.Reply) {
			if reply.Code != 0 {
				sim.reportViolation(eventsReachRetry, "run %s rejected an event: %v", childID, reply.Err())
			}
			sim.scheduleClientStep(time.Duration(backOff)*ms/time.Duration(eventCount)+sim.commitTime, raiseNext)
		})
	}
	sim.startRun(id, "retryChild", formatInput(eventCount, backOff), func(*protocol.Reply) {
		sim.waitUntil(func() bool { return sim.runs[childID] != nil }, raiseNext)
	})
}
