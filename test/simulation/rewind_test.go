package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// runTree is a root run and its descendants, which are allowed to fail. A descendant's id is the root's id and a dotted suffix.
type runTree struct {
	// maxRestarts and maxRewinds bound how often each run may be replaced, and resumed after a failure.
	maxRestarts, maxRewinds int
	// shouldFail decides the outcome of the tree's fallible activity with this input.
	shouldFail func(input string) bool
}

// findTree returns nil for a run that must neither fail nor repeat.
func (sim *simulator) findTree(id string) *runTree {
	rootID, _, _ := strings.Cut(id, ".")
	return sim.trees[rootID]
}

// runSubtree takes a depth, whether its last leaf calls the fallible activity, and a nonce, which it
// returns. Each start of a parent has its own nonce, so the result of a replaced child does not match.
func runSubtree(x *replay.Execution, input []string) completion {
	depth, isFallible, nonce := mustParseInt(input[0]), input[1] == "true", x.NewID()
	assertResult(x, callActivity(x, "unlimited", nonce), nonce)
	var tasks []*replay.Task
	switch {
	case depth > 0:
		tasks = append(tasks,
			startChild(x, x.InstanceID()+".a", "runSubtree", depth-1, isFallible, nonce+"-step"),
			startChild(x, x.InstanceID()+".b", "runSubtree", depth-1, false, nonce+"-step"))
	case isFallible:
		tasks = append(tasks, callActivity(x, fallibleActivity, nonce+"-step"))
	default: // often still running when its parent fails
		x.Await(x.StartTimer(x.Now().Add(60 * ms)))
	}
	for _, task := range tasks {
		if _, failure := x.AwaitResult(task); failure != nil {
			return failWith(x, task, failure)
		}
		assertResult(x, task, nonce+"-step")
	}
	return completeWith(input[2])
}

// runRewindsAndRestarts starts a tree that fails, and repeats it up to three times. The cause may be fixed before each repeat.
func (sim *simulator) runRewindsAndRestarts() {
	id, isFixed := fmt.Sprint("tree", sim.nextID()), false
	tree := &runTree{shouldFail: func(string) bool { return !isFixed }}
	sim.trees[id] = tree
	repeatsLeft := 1 + sim.random.IntN(3)
	var awaitAndRepeat func(*protocol.Reply)
	awaitAndRepeat = func(*protocol.Reply) {
		expected := protocol.OrchestrationStatus_FAILED
		if isFixed {
			expected = protocol.OrchestrationStatus_COMPLETED
		}
		sim.awaitStatus(id, expected, repeatsOnce, func(string) {
			sim.checkRepeatCounts(id, tree)
			if repeatsLeft--; repeatsLeft < 0 {
				return
			}
			isFixed = isFixed || sim.random.IntN(3) > 0
			if expected == protocol.OrchestrationStatus_FAILED && sim.random.IntN(2) == 0 {
				tree.maxRewinds++
				sim.call(&protocol.Request_Rewind{Rewind: &protocol.RunControlRequest{InstanceId: id}}, awaitAndRepeat)
			} else {
				tree.maxRestarts++
				sim.call(&protocol.Request_Restart{Restart: &protocol.RestartInstanceRequest{InstanceId: id}}, awaitAndRepeat)
			}
		})
	}
	sim.startRun(id, "runSubtree", formatInput(pickRandom(sim.random, 1, 1, 1, 2), true, id), awaitAndRepeat)
}

// checkRepeatCounts follows the end of the root. Each request must have reached every run on the path to the fallible leaf.
func (sim *simulator) checkRepeatCounts(rootID string, tree *runTree) {
	for id := rootID; sim.runs[id] != nil; id += ".a" {
		if r := sim.runs[id]; r.restartCount != tree.maxRestarts || r.rewindCount != tree.maxRewinds {
			sim.reportViolation(repeatsOnce, "run %s has restarts=%d rewinds=%d, expected %d and %d",
				id, r.restartCount, r.rewindCount, tree.maxRestarts, tree.maxRewinds)
		}
	}
}

// observeTreeRun checks a new record of r against the repeats that were requested for its tree.
func (sim *simulator) observeTreeRun(r *runState, record *protocol.Instance, tree *runTree) {
	parentID := record.Parent.GetOrchestrationInstance().GetInstanceId()
	isRemote := parentID != "" && sim.sharedStore != nil && sim.findOwner(parentID) != sim.findOwner(r.id)
	switch {
	case r.serial != 0 && r.serial != record.Serial:
		r.restartCount++
		sim.recordProbeIf(isRemote, remoteChildRestarted)
		sim.recordProbeIf(!r.status.IsTerminal(), liveChildReplaced)
	case r.status == protocol.OrchestrationStatus_FAILED && record.Status != r.status:
		r.rewindCount++
		sim.recordProbeIf(isRemote, remoteChildRewound)
	case r.status.IsTerminal() && record.Status != r.status:
		sim.reportViolation(nothingLost, "run %s changed its status from %v to %v", r.id, r.status, record.Status)
	}
	if record.Lineage.GetAttempt() != 0 {
		r.replacingExecution = record.Execution
	}
	if r.restartCount > tree.maxRestarts || r.rewindCount > tree.maxRewinds {
		sim.reportViolation(repeatsOnce, "run %s has restarts=%d rewinds=%d, expected at most %d and %d",
			r.id, r.restartCount, r.rewindCount, tree.maxRestarts, tree.maxRewinds)
	}
}

// findOwner returns the live node that believes it holds the partition of id, or nil.
func (sim *simulator) findOwner(id string) *node {
	for _, n := range sim.nodes {
		if slices.Contains(n.member.Partitions, statemachine.GetPartition(id, sim.partitionCount)) {
			return n
		}
	}
	return nil
}
