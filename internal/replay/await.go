package replay

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// arrival orders the completions that a race chooses between.
type arrival struct {
	eventIndex int // counts the history's events, except confirmations
	unixNanos  int64
	// fromBacklog marks an event that entered the history long after it arrived, so it is ordered by unixNanos
	// instead of eventIndex.
	fromBacklog bool
}

func (a arrival) precedes(b arrival) bool {
	if (a.fromBacklog || b.fromBacklog) && a.unixNanos != b.unixNanos {
		return a.unixNanos < b.unixNanos
	}
	return a.eventIndex < b.eventIndex
}

func (x *Execution) getCurrentArrival() arrival {
	return arrival{eventIndex: x.eventIndex, unixNanos: x.now.UnixNano()}
}

// Await blocks until one of tasks is done, and returns the index of the one that
// the history completed first. A nil task counts as done before all others.
func (x *Execution) Await(tasks ...*Task) int {
	if index := slices.Index(tasks, nil); index >= 0 {
		return index
	}
	x.markTimeouts(tasks)
	for {
		if winner := x.findFirstDone(tasks); winner >= 0 {
			x.checkTimerOrder(tasks[winner], tasks)
			x.claimEvent(tasks[winner])
			x.recordObservation(tasks[winner], len(tasks) > 1)
			return winner
		}
		x.waitCount++
		for _, task := range tasks {
			task.waitNumber = x.waitCount
		}
		x.awaitedTasks = append(x.awaitedTasks[:0], tasks...)
		x.yieldToTask()
	}
}

// findFirstDone returns -1 if no task is done, or if one may turn out to be first once its backlog is refilled.
func (x *Execution) findFirstDone(tasks []*Task) int {
	first, firstArrival := -1, arrival{}
	for index, task := range tasks {
		arrived, done := task.arrival, task.done
		if task.eventName != "" {
			if arrived, done = x.events.peekArrival(task.eventName); !done && x.events.backlogged[task.eventName] {
				return -1
			}
		}
		if done && (first < 0 || arrived.precedes(firstArrival)) {
			first, firstArrival = index, arrived
		}
	}
	return first
}

// checkTimerOrder stalls the run if winner is a timer that beat another only because the durations in the
// history differ from those in the code. A changed duration alone is harmless: the recorded one applies.
func (x *Execution) checkTimerOrder(winner *Task, tasks []*Task) {
	if winner.timer == nil {
		return
	}
	for _, other := range tasks {
		if other.timer == nil {
			continue
		}
		isEarlierInCode := other.timer.fireAt.Before(winner.timer.fireAt)
		isEarlierInHistory := other.timer.recordedAt.Before(winner.timer.recordedAt)
		if isEarlierInCode && !isEarlierInHistory {
			x.Stall(newTimerMismatch(winner, other))
		}
	}
}

// checkRecordedTimers returns a mismatch if the timers of one recorded orchestration task are due in a different
// order than the code sets, as happens when map iteration order assigns the durations.
func (x *Execution) checkRecordedTimers() error {
	timers := x.recordedTimers
	x.recordedTimers = x.recordedTimers[:0]
	slices.SortStableFunc(timers, func(a, b *Task) int {
		return cmp.Or(a.timer.recordedAt.Compare(b.timer.recordedAt), a.timer.fireAt.Compare(b.timer.fireAt))
	})
	for index := 1; index < len(timers); index++ {
		if earlier, later := timers[index-1], timers[index]; later.timer.fireAt.Before(earlier.timer.fireAt) {
			return newTimerMismatch(earlier, later)
		}
	}
	return nil
}

func newTimerMismatch(earlier, later *Task) error {
	return newMismatch(
		earlier.step, fmt.Sprintf("in the history its timer fires before that of step %d, but in the code after it",
			later.step),
	)
}

// AwaitResult waits for a task and returns its outcome.
func (x *Execution) AwaitResult(task *Task) (protocol.Payload, *protocol.TaskFailureDetails) {
	x.Await(task)
	task.resultRead = true
	return task.output, task.failure
}

// RejectResult handles a result that does not decode as the declared type. Normally it stalls the run and does
// not return: the type has changed, and the error would send the code down a branch that it did not take before.
// It returns only for an event that a client sent as untyped JSON, and the code may then receive cause.
func (x *Execution) RejectResult(task *Task, cause error) {
	switch {
	case task.claimNumber == 0:
		x.Stall(newPayloadMismatch(
			fmt.Sprintf("step %d: the result of %s does not fit the declared type", task.step, task.signature), cause,
		))
	case task.untypedInput && x.events.rejected[task.claimNumber]:
	case task.untypedInput && !x.replayingPast:
		putEntry(&x.events.rejected, task.claimNumber, true)
		x.events.newlyRejected = append(x.events.newlyRejected, task.claimNumber)
	default:
		x.Stall(newPayloadMismatch(fmt.Sprintf("%s, which does not fit the declared type", task.signature), cause))
	}
}

// RejectInput is RejectResult for the orchestration's input. It returns only if a client sent the input as
// untyped JSON and no earlier orchestration task has accepted it.
func (x *Execution) RejectInput(started *protocol.ExecutionStartedEvent, cause error) {
	if x.replayingPast || (x.supportsExtensions && !started.UntypedInput) {
		x.Stall(newPayloadMismatch("the orchestration's input, which does not fit the declared type", cause))
	}
}

// listAwaitedChildren returns the children that the code is blocked on if it or an ancestor may hold a lock.
func (x *Execution) listAwaitedChildren() (ids []string) {
	if x.criticalSection == nil && !x.hasParent {
		return nil
	}
	for _, task := range x.awaitedTasks {
		if task.childID != "" {
			ids = append(ids, task.childID)
		}
	}
	return ids
}
