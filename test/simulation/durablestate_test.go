package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

type invariant string

const (
	durableFirst       invariant = "nothing leaves before it is durable"
	noStaleRead        invariant = "no read is stale"
	appliesOnce        invariant = "each message applies once"
	inOrder            invariant = "messages apply in order"
	notEarly           invariant = "nothing applies before its time"
	nothingLost        invariant = "durable state is never lost"
	locksExclusive     invariant = "locks are exclusive"
	locksEnd           invariant = "locks end with their holder"
	transactionsAtomic invariant = "transactions are atomic"
	moneyConserved     invariant = "money is conserved"
	withinRate         invariant = "the rate limit holds"
	withinSlots        invariant = "a worker gets no more than its slots"
	tokensExpire       invariant = "a token counts once, and only the latest"
	replaySucceeds     invariant = "replay returns the recorded results"
	noUnexpectedError  invariant = "the engine fails only when its store does"
	allWorkFinishes    invariant = "everything finishes"
	leavesNoRows       invariant = "a purge deletes all rows"

	clusterConverges   invariant = "the partitions are balanced once the faults end"
	requestsReachOwner invariant = "every node forwards a request to its owner"

	eventsReadOnce      invariant = "each acknowledged event is read once, in order"
	eventsReachRetry    invariant = "a child's unread events reach its next attempt"
	signalsKept         invariant = "each acknowledged signal is queued, applied once or listed as failed"
	retriesBackOff      invariant = "a signal is retried as its policy says"
	batchesRouted       invariant = "a worker receives only operations that it declares"
	repeatsOnce         invariant = "a rewind or restart repeats the run and its children once"
	terminateReachesAll invariant = "a recursive terminate reaches every descendant"
	deadlockFails       invariant = "a child's request fails exactly if its waiting parent holds the lock"
)

// durableState is the oracle's model of the store. It is built from the commits' bytes, independently of the engine.
type durableState struct {
	entityEntries       map[string][]string
	expectedEntries     map[string]*expectedEntry // by entry
	pendingEntryCount   int
	storedInputs        map[string]bool // entries and activities' inputs that a history or a queue has held
	completedActivities map[string]bool // activities, by input
	deduplicationIDs    map[uuid.UUID]bool
	runs                map[string]*runState
	runIDs              []string
	latestClock         time.Time

	eventLogs         map[string]*eventLog        // by run id
	trees             map[string]*runTree         // by root id
	signals           map[string]*trackedSignal   // by input
	signalledEntities map[string]*signalledEntity // by entity id
}

// expectedEntry is an entry that must be appended to the state of entityID exactly once.
type expectedEntry struct {
	entityID  string
	due       time.Time
	isApplied bool
	// isOptional means that the sender has no acknowledgement, so the entry may never apply.
	isOptional bool
}

func newDurableState() durableState {
	return durableState{
		entityEntries:       map[string][]string{},
		expectedEntries:     map[string]*expectedEntry{},
		storedInputs:        map[string]bool{},
		completedActivities: map[string]bool{},
		deduplicationIDs:    map[uuid.UUID]bool{},
		runs:                map[string]*runState{},
		eventLogs:           map[string]*eventLog{},
		trees:               map[string]*runTree{},
		signals:             map[string]*trackedSignal{},
		signalledEntities:   map[string]*signalledEntity{},
	}
}

func (sim *simulator) expectEntry(entityID, text string, due time.Time) {
	if sim.expectedEntries[text] != nil {
		sim.reportViolation(appliesOnce, "%s is sent twice", text)
	}
	sim.expectedEntries[text] = &expectedEntry{entityID: entityID, due: due}
	sim.pendingEntryCount++
}

const hubPrefixLength = len("t" + protocol.DefaultHub + "\x00")

func parseInstanceID(key string) string {
	id, _, _ := strings.Cut(key[hubPrefixLength:], "\x00")
	return id
}

// observeCommit relies on the order of keys: histories come before states, and the accounts before auditEntityID.
func (sim *simulator) observeCommit(writes []storage.Write) {
	for _, write := range writes {
		_, _ = sim.digest.WriteString(write.Key) // a digest never fails
		_, _ = sim.digest.Write(write.Value)
		if sim.trace != nil {
			sim.tracef("    %q delete=%v, %d bytes", write.Key, write.Delete, len(write.Value))
		}
		if !write.Delete {
			sim.observeRow(write.Key, write.Value)
		}
	}
	sim.checkLockHolders()
	sim.observeSignalRows(writes)
	sim.notifyWatchers()
}

func (sim *simulator) observeRow(key string, value []byte) {
	switch key[0] {
	case 'b':
		sim.recordProbe(eventBacklogged)
	case 'h':
		sim.observeHistoryChunk(sim.getOrCreateRun(parseInstanceID(key)), value)
	case 'i':
		sim.observeRun(sim.getOrCreateRun(parseInstanceID(key)), value)
	case 'r':
		sim.deduplicationIDs[uuid.UUID([]byte(key[hubPrefixLength:hubPrefixLength+len(uuid.UUID{})]))] = true
	case 's':
		sim.observeEntityState(parseInstanceID(key), strings.Fields(string(value)))
	case 'q', storage.TimerTable, storage.OutboxTable:
		var message protocol.Message
		sim.checkNoError(message.UnmarshalVT(value))
		sim.storedInputs[message.GetOperation().GetInput().GetValue()] = true
		sim.recordProbeIf(key[0] == storage.OutboxTable, outboxWritten)
		sim.recordProbeIf(key[0] == 'q' && message.GetLock() != nil, lockQueued)
		sim.recordProbeIf(message.GetRetry().GetPartitionKey() != "", limitOnOtherNode)
	}
}

func hasPrefix(entries, first []string) bool {
	return len(first) <= len(entries) && slices.Equal(entries[:len(first)], first)
}

func (sim *simulator) observeEntityState(entityID string, entries []string) {
	sim.tracef("    %s holds %v", entityID, entries)
	old := sim.entityEntries[entityID]
	if !hasPrefix(entries, old) {
		sim.reportViolation(nothingLost, "%s held %v, and now holds %v", entityID, old, entries)
		return
	}
	sim.entityEntries[entityID] = entries
	for i := len(old); i < len(entries); i++ {
		e := parseEntry(entries[i])
		sim.markEntryApplied(entityID, entries[i], e)
		sim.checkEntryOrder(entityID, entries[:i], e)
		if e.isRelayed {
			sim.expectEntry(auditEntityID, newRelayEntry(entityID, i).String(), time.Time{})
		}
	}
}

func (sim *simulator) markEntryApplied(entityID, text string, e entry) {
	switch expected := sim.expectedEntries[text]; {
	case expected == nil && sim.isInTransaction(e):
		sim.reportViolation(transactionsAtomic, "%s shows %s, whose transaction has not committed", entityID, text)
	case expected == nil || expected.entityID != entityID:
		sim.reportViolation(durableFirst, "%s shows %s, which no durable message has sent to it", entityID, text)
	case expected.isApplied:
		sim.reportViolation(appliesOnce, "%s shows %s twice", entityID, text)
	case expected.due.After(sim.latestClock):
		sim.reportViolation(notEarly, "%s shows %s, which is due at %v", entityID, text, expected.due)
	default:
		sim.recordProbeIf(!expected.due.IsZero(), scheduledApplied)
		expected.isApplied = true
		if !expected.isOptional {
			sim.pendingEntryCount--
		}
	}
}

func (sim *simulator) checkEntryOrder(entityID string, before []string, e entry) {
	if sim.hasFailed(e.String()) {
		return
	}
	prefix := e.sender + ":"
	for i, text := range slices.Backward(before) {
		if !strings.HasPrefix(text, prefix) || sim.hasFailed(text) {
			continue
		}
		if parseEntry(text).index >= e.index {
			sim.reportViolation(inOrder, "%s shows %v after %s", entityID, e, text)
		} else if strings.HasPrefix(e.sender, "transfer") && i != len(before)-1 {
			sim.reportViolation(locksExclusive, "%s applied %s while %s held it", entityID, before[i+1], e.sender)
		}
		return
	}
}

// checkFinalEntries runs once all work has finished.
func (sim *simulator) checkFinalEntries() {
	total := 0
	for i := range accountCount {
		for _, text := range sim.entityEntries[getAccountID(i)] {
			total += parseEntry(text).amount
		}
	}
	if total != 0 {
		sim.reportViolation(moneyConserved, "the accounts add up to %d", total)
	}
	if sim.pendingEntryCount > 0 {
		var missing []string
		for text, expected := range sim.expectedEntries {
			if !expected.isApplied && !expected.isOptional {
				missing = append(missing, text)
			}
		}
		slices.Sort(missing)
		sim.reportViolation(appliesOnce, "%v never applied", missing)
	}
}
