package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

const spawnExecutions = 4

// spawnChildren takes the index of its execution and a pause in milliseconds. Each execution starts a child that
// never ends by itself: the odd ones in the task that continues as new, so that no history records the start.
func spawnChildren(x *replay.Execution, input []string) completion {
	index, pause := mustParseInt(input[0]), time.Duration(mustParseInt(input[1]))*ms
	if index == spawnExecutions {
		return waitForever(x, []string{"0"})
	}
	startChild(x, x.InstanceID()+"."+input[0], "waitForever", index%2)
	if index%2 == 0 {
		x.Await(x.StartTimer(x.Now().Add(pause)))
	}
	return continueAsNew(index+1, input[1])
}

// waitForever takes the number of generations to start below it.
func waitForever(x *replay.Execution, input []string) completion {
	if depth := mustParseInt(input[0]); depth > 0 {
		startChild(x, x.InstanceID()+".0", "waitForever", depth-1)
	}
	x.Await(x.AwaitEvent("never raised"))
	return completeWithID(x)
}

// runRecursiveTerminate terminates a run after it has continued as new at least once.
func (sim *simulator) runRecursiveTerminate() {
	id := fmt.Sprint("spawner", sim.nextID())
	awaitedChildID := fmt.Sprint(id, ".", 1+sim.random.IntN(spawnExecutions-1))
	terminate := &protocol.Request_Terminate{Terminate: &protocol.TerminateRequest{InstanceId: id, Recursive: true}}
	sim.startRun(id, "spawnChildren", formatInput(0, pickRandom(sim.random, 1, 20, 400)), func(*protocol.Reply) {
		sim.waitUntil(func() bool { return sim.runs[awaitedChildID] != nil }, func() {
			sim.call(terminate, func(*protocol.Reply) {
				sim.finalChecks = append(sim.finalChecks, func() { sim.checkDescendantsTerminated(id) })
			})
		})
	})
}

func (sim *simulator) checkDescendantsTerminated(rootID string) {
	survivors := slices.DeleteFunc(slices.Clone(sim.runIDs), func(id string) bool {
		return !strings.HasPrefix(id, rootID+".") || sim.runs[id].status == protocol.OrchestrationStatus_TERMINATED
	})
	if !sim.recordProbeIf(len(survivors) == 0, earlierChildTerminated) {
		sim.reportViolation(terminateReachesAll, "run %s is terminated, but its descendants %v are not", rootID, survivors)
	}
}
