package simulation

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Every operation that succeeds appends its input to the state.
const (
	appendOperation  = "append"
	flakyOperation   = "flaky"   // fails at every attempt but the last
	failingOperation = "failing" // fails until an operator has retried it
	addedOperation   = "added"   // old workers lack it
	unknownOperation = "unknown" // all workers lack it

	signalAttempts = 3
	signalBackOff  = 40 * ms
)

// workerVersion says which operations a worker has, and whether its subscription declares them.
type workerVersion struct {
	operations []string
	hasFilter  bool
}

var (
	oldOperations     = []string{appendOperation, flakyOperation, failingOperation}
	currentOperations = append(slices.Clone(oldOperations), addedOperation)

	oldVersion        = workerVersion{operations: oldOperations, hasFilter: true}
	currentVersion    = workerVersion{operations: currentOperations, hasFilter: true}
	unfilteredVersion = workerVersion{operations: currentOperations}
)

// chooseWorkerVersions pairs oldVersion only with currentVersion: while any worker's
// filter names an entity, a worker without a filter receives none of its batches.
func (sim *simulator) chooseWorkerVersions() []workerVersion {
	versions := []workerVersion{pickRandom(sim.random, currentVersion, currentVersion, unfilteredVersion)}
	for len(versions) < sim.workerCount {
		if versions[0].hasFilter {
			versions = append(versions, pickRandom(sim.random, oldVersion, oldVersion, currentVersion, unfilteredVersion))
		} else {
			versions = append(versions, unfilteredVersion)
		}
	}
	return versions
}

func (v workerVersion) buildFilters() *protocol.WorkItemFilters {
	if !v.hasFilter {
		return nil
	}
	filters := &protocol.WorkItemFilters{Entities: []*protocol.EntityFilter{{Name: "account", Operations: v.operations}}}
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		filters.Orchestrations = append(filters.Orchestrations, &protocol.OrchestrationFilter{Name: name})
	}
	for _, name := range []string{"unlimited", "limited", consumeActivity, fallibleActivity} {
		filters.Activities = append(filters.Activities, &protocol.ActivityFilter{Name: name})
	}
	return filters
}

func getOperationName(operation *protocol.HistoryEvent) string {
	return operation.GetEntityOperationSignaled().GetOperation() + operation.GetEntityOperationCalled().GetOperation()
}

// checkRouting is called as the worker receives batch.
func (w *worker) checkRouting(batch *protocol.EntityRequest) {
	for _, operation := range batch.GetOperationRequests() {
		name := getOperationName(operation)
		if w.version.hasFilter && !slices.Contains(w.version.operations, name) {
			w.sim.reportViolation(batchesRouted, "a worker with operations %v received %q for entity %s",
				w.version.operations, name, batch.InstanceId)
		}
		hasOldWorker := slices.ContainsFunc(w.sim.workers, func(other *worker) bool {
			return !slices.Contains(other.version.operations, name)
		})
		w.sim.recordProbeIf(name == addedOperation && hasOldWorker, routedPastOldWorker)
	}
}

// runBatch answers each operation with the index of its entry. Like the SDK, it stops at an operation that must wait.
func (w *worker) runBatch(token string, batch *protocol.EntityRequest) *protocol.EntityBatchResult {
	entries, result := strings.Fields(batch.EntityState.GetValue()), &protocol.EntityBatchResult{CompletionToken: token}
	for index, operation := range batch.OperationRequests {
		name, input, attempt := getOperationName(operation), getOperationInput(operation), 1
		if index == 0 {
			attempt += int(batch.FailedAttempts)
		}
		if !slices.Contains(w.version.operations, name) {
			if index == 0 {
				result.FailureDetails = newFailure("no handler for operation " + name)
			}
			break
		}
		if (name == flakyOperation && attempt < signalAttempts) || (name == failingOperation && !w.sim.signals[input].isFixed) {
			failure := newFailure("attempt " + strconv.Itoa(attempt) + " failed")
			if attempt < signalAttempts {
				w.sim.signals[input].recordFailedAttempt(attempt, w.sim.now)
				result.Retry = &protocol.SignalRetry{
					FailureDetails: failure,
					Delay:          durationpb.New(time.Duration(attempt) * signalBackOff),
				}
				break
			}
			result.Results = append(result.Results, protocol.NewFailureResult(failure))
			continue
		}
		if parseEntry(input).isRelayed {
			relay := newRelayEntry(batch.InstanceId, len(entries)).toOperation(auditEntityID)
			signal := &protocol.SendSignalAction{InstanceId: relay.Target, Name: relay.Name, Input: relay.Input}
			action := &protocol.OperationAction{Action: &protocol.OperationAction_SendSignal{SendSignal: signal}}
			result.Actions = append(result.Actions, action)
		}
		result.Results = append(result.Results, protocol.NewSuccessResult(protocol.Optional(strconv.Itoa(len(entries)))))
		entries = append(entries, input)
	}
	if len(entries) > 0 {
		result.EntityState = protocol.Optional(strings.Join(entries, " "))
	}
	return result
}
