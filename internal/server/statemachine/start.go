package statemachine

import (
	"cmp"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

func init() {
	handlers.Register(handleStart)
	repeatHandlers.Register(handleRepeatedStart)
}

func handleStart(c command, call *protocol.Request_Start) (protocol.ReplyBody, error) {
	r, ref := call.Start, c.target
	if ref.ID == "" {
		ref.ID = c.newUUID().String()
	}
	err := c.startRun(ref, startMode{policy: r.OrchestrationIdReusePolicy}, &protocol.ExecutionStartedEvent{
		Name:                    r.Name,
		Version:                 r.Version,
		Input:                   r.Input,
		UntypedInput:            !r.TypedInput,
		ScheduledStartTimestamp: r.ScheduledStartTimestamp,
		ParentTraceContext:      r.ParentTraceContext,
		Tags:                    r.Tags,
	})
	if err != nil {
		return nil, err
	}
	c.record.RunSerial = c.getRun(ref).getLineageID()
	return &protocol.Reply_Started{Started: &protocol.CreateInstanceResponse{InstanceId: ref.ID}}, nil
}

func handleRepeatedStart(c command, _ *protocol.Request_Start) (protocol.ReplyBody, error) {
	reply := &protocol.Reply_Started{Started: &protocol.CreateInstanceResponse{InstanceId: c.target.ID}}
	return reply, c.checkStartedRunExists(c.target)
}

// checkStartedRunExists fails a duplicate start whose run was purged or replaced, because the returned id would
// refer to no run or to another run.
func (c command) checkStartedRunExists(ref Ref) error {
	if run := c.getRun(ref); run == nil || (c.record.RunSerial != 0 && c.record.RunSerial != run.getLineageID()) {
		return protocol.Errorf(
			protocol.CodePurged,
			"the run %q was started by an earlier request with the same idempotency key, and has since been purged or replaced",
			ref.ID,
		)
	}
	return nil
}

// startMode specifies how a start treats an existing run with the same id.
type startMode struct {
	// policy lists the statuses in which the existing run is replaced. Nil means the terminal statuses.
	policy *protocol.OrchestrationIdReusePolicy
	// repeats makes the new run the next attempt of the existing run, which inherits its children and their ids.
	repeats bool
	// keepsEvents also transfers the unread external events of the existing run.
	keepsEvents bool
	// ancestors is nil unless a parent requested the start.
	ancestors []*protocol.Lineage
}

// startRun takes ownership of startedEvent.
func (m *Machine) startRun(ref Ref, mode startMode, startedEvent *protocol.ExecutionStartedEvent) error {
	if err := cmp.Or(m.checkStart(ref.ID, startedEvent), checkPolicy(mode.policy)); err != nil {
		return protocol.NewInvalidError(err)
	}
	run := &runState{Ref: ref}
	run.Inbox = &protocol.SequenceRange{Head: 1, Tail: 1} // leaves room at the front for the started event
	run.Ancestors = mode.ancestors
	var carried []*protocol.HistoryEvent
	if old := m.getRun(ref); old != nil {
		if !isReplaceable(old.Status, mode.policy) {
			return protocol.Errorf(
				protocol.CodeAlreadyExists,
				"an instance with the id %q already exists, and is %s",
				ref.ID,
				old.Status,
			)
		}
		old.ReadStartedEvent(m.db) // waiting clients are answered after the history is deleted
		m.terminateRun(old, new(protocol.ExecutionTerminatedEvent))
		if mode.repeats {
			m.inheritLineage(run, old, startedEvent.ParentInstance == nil)
		}
		if mode.keepsEvents {
			carried = m.inheritEvents(run, old)
		}
		m.deleteRun(old)
		run.Clock = old.Clock
	}
	if startedEvent.ScheduledStartTimestamp.GetSeconds() <= 0 { // the JavaScript SDK sends the Unix epoch for "not scheduled"
		startedEvent.ScheduledStartTimestamp = nil
	}
	run.Name = startedEvent.Name
	run.Status = protocol.OrchestrationStatus_PENDING
	run.Created, run.Serial = m.now.UnixNano(), m.nextSeq()
	run.Parent = startedEvent.ParentInstance
	run.Tags = startedEvent.Tags
	run.ParentTrace = startedEvent.ParentTraceContext
	m.cacheRun(run)
	m.incrementCounter(ref.Hub, RunsStarted, 1)
	m.openExecution(run, startedEvent, carried)
	return nil
}

// openExecution puts the first events of an execution before all pending events. The history must be empty.
func (m *Machine) openExecution(
	run *runState,
	startedEvent *protocol.ExecutionStartedEvent,
	carried []*protocol.HistoryEvent,
) {
	run.Version = startedEvent.Version.GetValue()
	run.ScheduledStart = startedEvent.ScheduledStartTimestamp
	run.Execution, run.FirstExecution, run.Trace = m.newExecutionID(), "", nil
	run.Childless, run.ResumedAfterRewind = true, false
	startedEvent.OrchestrationInstance, run.StartedEvent = run.getIdentity(), startedEvent
	m.markUpdated(run)
	carried = slices.DeleteFunc(
		carried,
		func(event *protocol.HistoryEvent) bool { return event.GetEventRaised() == nil },
	)
	m.returnEvents(run, carried)
	run.inbox.PushFront(
		m.db,
		[]*protocol.HistoryEvent{m.newEvent(&protocol.HistoryEvent_ExecutionStarted{ExecutionStarted: startedEvent})},
	)
	run.InheritedCount = uint64(run.inbox.Len())
	m.scheduleOrchestrationTask(run)
}

func (run *runState) getIdentity() *protocol.OrchestrationInstance {
	return &protocol.OrchestrationInstance{InstanceId: run.Ref.ID, ExecutionId: protocol.Optional(run.Execution)}
}

func (m *Machine) checkStart(id string, startedEvent *protocol.ExecutionStartedEvent) error {
	limits := m.config.Limits
	return cmp.Or(
		limits.CheckInstanceID(id),
		protocol.CheckShortName("orchestration name", startedEvent.Name),
		protocol.CheckVersion(startedEvent.Version),
		limits.CheckPayload("orchestration input", startedEvent.Input),
		protocol.CheckTags(startedEvent.Tags, protocol.MaxTagBytes),
		protocol.CheckTime(startedEvent.ScheduledStartTimestamp),
	)
}

func checkPolicy(policy *protocol.OrchestrationIdReusePolicy) error {
	statuses := policy.GetReplaceableStatus()
	replacesLive := slices.ContainsFunc(statuses, func(s protocol.OrchestrationStatus) bool {
		return s == protocol.OrchestrationStatus_RUNNING || s == protocol.OrchestrationStatus_PENDING ||
			s == protocol.OrchestrationStatus_SUSPENDED
	})
	if replacesLive && !slices.Contains(statuses, protocol.OrchestrationStatus_TERMINATED) {
		return errors.New(
			"an id reuse policy that replaces a live run must also list TERMINATED, since that run is terminated first",
		)
	}
	return nil
}

func isReplaceable(s protocol.OrchestrationStatus, policy *protocol.OrchestrationIdReusePolicy) bool {
	if policy == nil {
		return s.IsTerminal()
	}
	return slices.Contains(policy.ReplaceableStatus, s)
}

var (
	replaceNothing  = new(protocol.OrchestrationIdReusePolicy)
	replaceAnything = &protocol.OrchestrationIdReusePolicy{ReplaceableStatus: records.AllStatuses}
)

// chooseStartMode returns the mode of a start by a parent or an entity. old is the existing run, or nil.
func chooseStartMode(old *runState, s *protocol.Start) startMode {
	switch parent := s.StartedEvent.ParentInstance; {
	case old == nil:
		return startMode{}
	case old.isSupersededBy(s):
		return startMode{policy: replaceAnything, repeats: true}
	case old.isChildOf(parent) && old.Status != protocol.OrchestrationStatus_COMPLETED: // another attempt
		return startMode{repeats: true, keepsEvents: true}
	case s.KeepFinished:
		return startMode{policy: replaceNothing}
	default:
		return startMode{}
	}
}

// receiveStart starts a run for a parent or an entity.
func (m *Machine) receiveStart(ref Ref, s *protocol.Start) {
	startedEvent := s.StartedEvent
	mode := chooseStartMode(m.getRun(ref), s)
	mode.ancestors = s.Ancestors
	err := m.startRun(ref, mode, startedEvent)
	if err == nil {
		return
	}
	if startedEvent.ParentInstance == nil {
		m.addWarning(ref, "a start of %.60q was dropped: %s", startedEvent.Name, err.Error())
		return
	}
	failure := protocol.NewInvalidFailure(err)
	if protocol.GetCode(err) == protocol.CodeAlreadyExists {
		failure = &protocol.TaskFailureDetails{ErrorType: protocol.ExistsFailure, ErrorMessage: err.Error()}
	}
	m.reportToParent(ref.Hub, startedEvent.ParentInstance, nil, failure)
}

func newStatusError(run *runState, rule string) error {
	return protocol.Errorf(protocol.CodeFailedPrecondition, "instance %q is %s: %s", run.Ref.ID, run.Status, rule)
}

func (m *Machine) newUUID() uuid.UUID {
	return uuid.Must(uuid.NewRandomFromReader(m.random))
}

func (m *Machine) newExecutionID() string {
	var id [16]byte
	_, _ = m.random.Read(id[:]) // ChaCha8 never fails
	return hex.EncodeToString(id[:])
}

func (m *Machine) isFuture(at *timestamppb.Timestamp) bool {
	return at != nil && at.AsTime().After(m.now)
}
