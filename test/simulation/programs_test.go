package simulation

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// Every entity is an append-only log. Each operation appends its input, a unique
// entry, so a state shows exactly what was applied and in what order.
const (
	accountCount  = 3
	auditEntityID = "@account@audit"
)

func getAccountID(i int) string { return "@account@" + strconv.Itoa(i%accountCount) }

type entry struct {
	sender        string
	index, amount int
	isRelayed     bool // the entity also signals auditEntityID
}

func (e entry) String() string {
	return e.sender + ":" + strconv.Itoa(e.index) + ":" + strconv.Itoa(e.amount) + ":" + strconv.FormatBool(e.isRelayed)
}

func parseEntry(text string) entry {
	fields := strings.Split(text, ":")
	return entry{
		sender:    fields[0],
		index:     mustParseInt(fields[1]),
		amount:    mustParseInt(fields[2]),
		isRelayed: fields[3] == "true",
	}
}

func mustParseInt(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(err)
	}
	return n
}

func (e entry) toOperation(entityID string) replay.Operation {
	return replay.Operation{Target: entityID, Name: appendOperation, Input: protocol.Optional(e.String())}
}

// newRelayEntry returns what auditEntityID receives for the entry at index of entityID.
func newRelayEntry(entityID string, index int) entry { return entry{sender: entityID, index: index} }

func getOperationInput(operation *protocol.HistoryEvent) string {
	return operation.GetEntityOperationSignaled().GetInput().GetValue() +
		operation.GetEntityOperationCalled().GetInput().GetValue()
}

type completion = *protocol.CompleteOrchestrationAction

func formatInput(fields ...any) protocol.Payload { return protocol.Optional(fmt.Sprintln(fields...)) }

var programs = map[string]func(*replay.Execution, []string) completion{
	"transfer":          transferFunds,
	"chain":             runChainRound,
	"sendPacedSignals":  sendPacedSignals,
	"fanOut":            fanOut,
	"consumeEvents":     consumeEvents,
	"runSubtree":        runSubtree,
	"retryChild":        retryChild,
	"collectEvents":     collectEvents,
	"spawnChildren":     spawnChildren,
	"waitForever":       waitForever,
	"lockAndAwaitChild": lockAndAwaitChild,
	"requestEntity":     requestEntity,
}

func findProgram(name, _ string) (replay.Program, error) {
	program := programs[name]
	return func(x *replay.Execution, started *protocol.ExecutionStartedEvent) completion {
		return program(x, strings.Fields(started.Input.GetValue()))
	}, nil
}

// mustSucceed panics on err. The worker reports a panic in a program as a replay failure.
func mustSucceed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func assertResult(x *replay.Execution, task *replay.Task, expected string) {
	if actual, failure := x.AwaitResult(task); failure != nil || actual.GetValue() != expected {
		panic(fmt.Sprintf("got %v and %v but expected %q", actual, failure, expected))
	}
}

func sendSignal(x *replay.Execution, op replay.Operation, at time.Time) {
	mustSucceed(0, x.Signal(op, at, replay.Call{}))
}

func completeWithID(x *replay.Execution) completion { return completeWith(x.InstanceID()) }

// transferFunds takes from, to, an amount and a mode (commit, abort, return or plain). Its second entry
// in the source account follows a timer, and must still be adjacent to the first.
func transferFunds(x *replay.Execution, input []string) completion {
	id := x.InstanceID()
	from, to, amount, mode := input[0], input[1], mustParseInt(input[2]), input[3]
	call := func(op replay.Operation) *replay.Task { return mustSucceed(x.CallOperation(op, replay.Call{})) }
	callDeposit := func() *replay.Task {
		return call(entry{sender: id, index: 2, amount: amount, isRelayed: true}.toOperation(to))
	}

	criticalSection, failure := x.Lock([]string{from, to}, mode != "plain")
	if failure != nil {
		panic(failure)
	}
	withdrawal := call(entry{sender: id, amount: -amount}.toOperation(from))
	var deposit *replay.Task
	if mode == "plain" { // in the same orchestration task, because nothing would roll back half a transfer
		deposit = callDeposit()
	}
	x.Await(withdrawal)
	x.Await(x.StartTimer(x.Now().Add(5 * ms)))
	marker := call(entry{sender: id, index: 1}.toOperation(from))
	if deposit == nil {
		deposit = callDeposit()
	}
	if mode == "abort" { // with calls in flight
		criticalSection.Decide(protocol.Decision_ABORT)
		return completeWithID(x)
	}
	x.Await(marker)
	x.Await(deposit)
	switch mode {
	case "commit":
		criticalSection.Decide(protocol.Decision_COMMIT)
	case "plain":
		criticalSection.Unlock()
	}
	return completeWithID(x)
}

var rateLimit = &protocol.RateLimit{Name: "service", Count: 2, Window: durationpb.New(200 * ms)}

// runChainRound takes an entity, a round and the last round. It continues as new after
// each, once the client has raised an event with the round's number.
func runChainRound(x *replay.Execution, input []string) completion {
	id, entityID, round, last := x.InstanceID(), input[0], mustParseInt(input[1]), mustParseInt(input[2])
	step := id + "-" + input[1]
	sendSignal(x, entry{sender: id, index: 2 * round}.toOperation(entityID), time.Time{})
	sendSignal(x, entry{sender: "later-" + step}.toOperation(entityID), x.Now().Add(40*ms))
	assertResult(x, callActivity(x, "unlimited", step), step)

	sendSignal(x, entry{sender: id, index: 2*round + 1, isRelayed: true}.toOperation(entityID), time.Time{})
	limited := callLimited(x, "limited-"+step)
	child := &protocol.CreateSubOrchestrationAction{
		InstanceId: "child-" + step,
		Name:       "sendPacedSignals",
		Input:      formatInput(entityID, 1, 3),
	}
	assertResult(x, x.StartChild(child, replay.Call{}), child.InstanceId)
	assertResult(x, limited, "limited-"+step)
	assertResult(x, x.AwaitEvent("proceed"), input[1])
	if round == last {
		return completeWithID(x)
	}
	return continueAsNew(entityID, round+1, last)
}

// sendPacedSignals takes an entity, a count and an interval in milliseconds.
// It sends count signals, and then a call that must not overtake them.
func sendPacedSignals(x *replay.Execution, input []string) completion {
	entityID, count, pause := input[0], mustParseInt(input[1]), time.Duration(mustParseInt(input[2]))*ms
	for n := range count {
		sendSignal(x, entry{sender: x.InstanceID(), index: n}.toOperation(entityID), time.Time{})
		x.Await(x.StartTimer(x.Now().Add(pause)))
	}
	x.Await(mustSucceed(x.CallOperation(entry{sender: x.InstanceID(), index: count}.toOperation(entityID), replay.Call{})))
	return completeWithID(x)
}

// fanOut schedules more activities than the rate limit allows at once.
func fanOut(x *replay.Execution, _ []string) completion {
	var tasks []*replay.Task
	input := func(i int) string { return x.InstanceID() + "-" + strconv.Itoa(i) }
	for i := range 4 {
		tasks = append(tasks, callLimited(x, input(i)))
	}
	for i, task := range tasks {
		assertResult(x, task, input(i))
	}
	return completeWithID(x)
}

func callLimited(x *replay.Execution, input string) *replay.Task {
	action := &protocol.ScheduleTaskAction{Name: "limited", Input: protocol.Optional(input), Limit: rateLimit}
	return x.CallActivity(action, replay.Call{})
}
