package simulation

import (
	"fmt"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// deadlockedPrefix begins the ids of the runs whose requests must fail, and so must never appear in an entity's state.
const deadlockedPrefix = "deadlocked"

// lockAndAwaitChild takes an entity, the child's request, a pause in milliseconds and whether to unlock before it
// awaits the child. It returns the child's result. During the pause the child's request joins the entity's queue.
func lockAndAwaitChild(x *replay.Execution, input []string) completion {
	entityID, pause, unlocksFirst := input[0], time.Duration(mustParseInt(input[2]))*ms, input[3] == "true"
	criticalSection, failure := x.Lock([]string{entityID}, false)
	if failure != nil {
		panic(failure)
	}
	child := startChild(x, x.InstanceID()+".child", "requestEntity", entityID, input[1])
	if pause > 0 {
		x.Await(x.StartTimer(x.Now().Add(pause)))
	}
	if unlocksFirst {
		criticalSection.Unlock()
	}
	result, _ := x.AwaitResult(child)
	criticalSection.Unlock()
	return completeWith(result.GetValue())
}

// requestEntity takes an entity and "call", "lock" or "delegate", which has a child call it. It returns "ok" or the failure.
func requestEntity(x *replay.Execution, input []string) completion {
	var failure *protocol.TaskFailureDetails
	switch entityID := input[0]; input[1] {
	case "call":
		operation := entry{sender: x.InstanceID()}.toOperation(entityID)
		_, failure = x.AwaitResult(mustSucceed(x.CallOperation(operation, replay.Call{})))
	case "lock":
		_, failure = x.Lock([]string{entityID}, false)
	default:
		result, _ := x.AwaitResult(startChild(x, x.InstanceID()+".child", "requestEntity", entityID, "call"))
		return completeWith(result.GetValue())
	}
	if failure != nil {
		return completeWith(failure.ErrorType + ": " + failure.ErrorMessage)
	}
	return completeWith("ok")
}

// runLockedParent expects a deadlock failure that names the holder exactly if the parent awaits its child under the lock.
func (sim *simulator) runLockedParent() {
	id, unlocksFirst := fmt.Sprint(deadlockedPrefix, sim.nextID()), sim.random.IntN(4) == 0
	if unlocksFirst {
		id = fmt.Sprint("unlocking", sim.nextID())
	}
	childRequest := pickRandom(sim.random, "call", "call", "lock", "delegate")
	input := formatInput(sim.pickAccount(), childRequest, pickRandom(sim.random, 0, 5, 80), unlocksFirst)
	sim.startRun(id, "lockAndAwaitChild", input, func(*protocol.Reply) {
		sim.awaitStatus(id, protocol.OrchestrationStatus_COMPLETED, deadlockFails, func(output string) {
			isDeadlock := strings.HasPrefix(output, protocol.DeadlockFailure) && strings.Contains(output, fmt.Sprintf("%q", id))
			sim.recordProbeIf(isDeadlock, deadlockDetected)
			if (unlocksFirst && output != "ok") || (!unlocksFirst && !isDeadlock) {
				sim.reportViolation(deadlockFails, "the child of run %s returned %q with unlocksFirst=%v",
					id, output, unlocksFirst)
			}
		})
	})
}
