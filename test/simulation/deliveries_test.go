package simulation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// deliveries records the tasks that nodes have sent. Each task and reply is checked against durableState as it leaves.
type deliveries struct {
	permitTimes    []time.Duration   // when each rate-limited activity was dispatched
	latestToken    map[string]string // by an activity's input
	usedTokens     map[string]bool
	taskWorkers    map[string][]*worker // the worker of each orchestration task, by run id
	clocksAdvanced bool                 // advanceNodeClocks has been called
}

func newDeliveries() deliveries {
	return deliveries{
		latestToken: map[string]string{},
		usedTokens:  map[string]bool{},
		taskWorkers: map[string][]*worker{},
	}
}

// newReplyChecker is called as a client sends a request: a read must include all that was durable then.
func (sim *simulator) newReplyChecker(request *protocol.Request) func(*protocol.Reply) {
	id := request.GetTargetID()
	minEntryCount := len(sim.entityEntries[id])
	return func(reply *protocol.Reply) {
		switch code := protocol.Code(reply.Code); {
		case code == protocol.CodeOK:
			sim.checkReply(id, request, reply)
			if read := reply.GetEntity(); read != nil {
				sim.checkRead(id, minEntryCount, strings.Fields(read.Entity.GetSerializedState().GetValue()))
			}
		case code == protocol.CodeUnavailable, request.GetRetryParked() != nil:
		case code == protocol.CodeFailedPrecondition && request.GetSkipOperation() != nil: // the queue was not blocked
		case (code == protocol.CodeNotFound || code == protocol.CodePurged) &&
			sim.runs[id] != nil && !sim.hasRun(id): // it was purged
		case code == protocol.CodeFailedPrecondition && request.GetRaise() != nil &&
			sim.runs[id] != nil && sim.runs[id].status.IsTerminal():
		default:
			sim.reportViolation(nothingLost, "%v is rejected: %v", request, reply.Err())
		}
	}
}

func (sim *simulator) hasRun(id string) bool {
	_, found, err := sim.reader.Get("i" + protocol.DefaultHub + "\x00" + id + "\x00")
	sim.checkNoError(err)
	return found
}

func (sim *simulator) checkReply(id string, request *protocol.Request, reply *protocol.Reply) {
	r, durable := cmp.Or(sim.runs[id], new(runState)), true
	switch call := request.Call.(type) {
	case *protocol.Request_Start:
		durable = r.serial != 0
	case *protocol.Request_Terminate:
		durable = r.status.IsTerminal()
	case *protocol.Request_Raise:
		sim.recordProbeIf(r.status == protocol.OrchestrationStatus_FAILED, raisedBetweenAttempts)
	case *protocol.Request_AwaitEnd: // a repeated request may share its commit with a rewind or restart
		status := reply.GetInstance().GetOrchestrationState().GetOrchestrationStatus()
		durable = status.IsTerminal() && (status == r.status || status == r.statusBeforeRepeat)
	case *protocol.Request_PurgeStep:
		durable = !sim.hasRun(id)
	case *protocol.Request_Signal:
		durable = sim.storedInputs[call.Signal.Input.GetValue()]
	case *protocol.Request_CallEntity:
		index := mustParseInt(cmp.Or(reply.GetOutcome().GetSuccess().GetResult().GetValue(), "-1"))
		durable = index >= 0 && index == slices.Index(sim.entityEntries[id], call.CallEntity.Input.GetValue())
	}
	if !durable {
		sim.reportViolation(durableFirst, "%v is answered with {%v}, which the store does not show", request, reply)
	}
	if request.DeduplicationID() != "" && !sim.deduplicationIDs[protocol.ToRequestUUID(request.RequestId)] {
		sim.reportViolation(durableFirst, "%v is answered, but the store has no deduplication record for it", request)
	}
}

func (sim *simulator) checkRead(entityID string, minEntryCount int, read []string) {
	if !hasPrefix(sim.entityEntries[entityID], read) {
		sim.reportViolation(durableFirst, "%s is read as %v, but holds %v", entityID, read, sim.entityEntries[entityID])
	} else if len(read) < minEntryCount {
		sim.reportViolation(noStaleRead, "%s is read with %d entries, after it had %d", entityID, len(read), minEntryCount)
	}
}

// checkWork ignores orchestration tasks, which have no side effects.
func (sim *simulator) checkWork(item *protocol.WorkItem) {
	if batch := item.GetEntityRequestV2(); batch != nil {
		sim.checkBatch(batch)
	}
	activity := item.GetActivityRequest()
	if activity == nil {
		return
	}
	input := activity.Input.GetValue()
	if !sim.storedInputs[input] && !sim.isReplaced(activity.OrchestrationInstance) {
		sim.reportViolation(durableFirst, "the activity %s leaves, but is in no history", input)
	} else if sim.completedActivities[input] {
		sim.reportViolation(appliesOnce, "the activity %s leaves after its result was stored", input)
	}
	sim.latestToken[input] = item.CompletionToken
	if activity.Name == "limited" {
		sim.checkRate()
	}
}

// isReplaced reports whether the store holds a restart of the run in place of execution. One commit
// can schedule an activity and replace its run, and the activity is then in no stored history.
func (sim *simulator) isReplaced(execution *protocol.OrchestrationInstance) bool {
	r := sim.runs[execution.InstanceId]
	return r != nil && r.replacingExecution != "" && r.replacingExecution != execution.ExecutionId.GetValue()
}

func (sim *simulator) checkBatch(batch *protocol.EntityRequest) {
	sim.checkBackOff(batch)
	entityID, initialEntries := batch.InstanceId, strings.Fields(batch.EntityState.GetValue())
	if !hasPrefix(initialEntries, sim.entityEntries[entityID]) {
		sim.reportViolation(noStaleRead, "a batch starts from %v, but %s holds %v",
			initialEntries, entityID, sim.entityEntries[entityID])
		return
	}
	for _, text := range initialEntries[len(sim.entityEntries[entityID]):] {
		if !sim.isInTransaction(parseEntry(text)) {
			sim.reportViolation(durableFirst, "a batch starts from %s, which %s does not hold", text, entityID)
		}
	}
	for _, operation := range batch.OperationRequests {
		if !sim.storedInputs[getOperationInput(operation)] {
			sim.reportViolation(durableFirst, "a batch contains %s, which is not in the store",
				getOperationInput(operation))
		}
	}
}

func (sim *simulator) hasAccurateClocks() bool {
	return !sim.clocksAdvanced && sim.probeCounts[clockForward]+sim.probeCounts[clockBack]+sim.probeCounts[clockSkew] == 0
}

// checkRate measures true time, so it applies only while all clocks are accurate.
func (sim *simulator) checkRate() {
	sim.permitTimes = append(sim.permitTimes, sim.now)
	earlier := len(sim.permitTimes) - 1 - int(rateLimit.Count)
	if earlier < 0 || !sim.hasAccurateClocks() {
		return
	}
	gap, window := sim.now-sim.permitTimes[earlier], rateLimit.Window.AsDuration()
	if sim.recordProbeIf(gap < window+window/10, limitReached) && gap < window {
		sim.reportViolation(withinRate, "%d activities left within %v", rateLimit.Count+1, gap)
	}
}

// resetRateCheck follows the end of an incarnation. Only the next commit records
// that a dispatch was late, and the incarnation may not have made that commit.
func (sim *simulator) resetRateCheck() {
	if sim.hasAnyFault(slowCommit, nodeFreeze) || sim.commitTime > ms {
		sim.permitTimes = nil
	}
}

// newResultChecker is called as a worker reports on an item.
func (sim *simulator) newResultChecker(item *protocol.WorkItem) func(*protocol.Reply) {
	token, activity := item.CompletionToken, item.GetActivityRequest()
	superseded := activity != nil && sim.latestToken[activity.Input.GetValue()] != token
	return func(reply *protocol.Reply) {
		sim.recordProbeIf(protocol.Code(reply.Code) == protocol.CodeNotFound, staleToken)
		if reply.Code != 0 {
			return
		}
		if superseded || sim.usedTokens[token] {
			sim.reportViolation(tokensExpire, "%s is accepted", token)
		}
		sim.usedTokens[token] = true
	}
}
