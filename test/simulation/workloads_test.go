package simulation

import (
	"fmt"
	"strconv"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

func ignoreReply(*protocol.Reply) {}

func (sim *simulator) pickAccount() string { return getAccountID(sim.random.IntN(accountCount)) }

type workload func(*simulator)

var workloads = []workload{
	(*simulator).transferMoney,
	(*simulator).transferMoney,
	(*simulator).runPacedSignals,
	(*simulator).runFanOut,
	(*simulator).runChain,
	(*simulator).writeEntries,
	(*simulator).readAccounts,
	(*simulator).runEventBurst,
	(*simulator).sendFailingSignals,
	(*simulator).runRewindsAndRestarts,
	(*simulator).runChildRetries,
	(*simulator).runRecursiveTerminate,
	(*simulator).runLockedParent,
	(*simulator).sendSignalsWithoutRequestID,
}

func (sim *simulator) startClient() {
	first, second := pickRandom(sim.random, workloads...), pickRandom(sim.random, workloads...)
	startWorkload := pickRandom(sim.random, sim.mainWorkload, first, second)
	startWorkload(sim)
}

// scheduleClientStep runs callback after a random delay of up to limit. The client counts as active meanwhile.
func (sim *simulator) scheduleClientStep(limit time.Duration, callback func()) {
	sim.activeClientCount++
	sim.schedule(sim.randomDuration(limit), func() {
		sim.activeClientCount--
		callback()
	})
}

func (sim *simulator) transferMoney() {
	from := sim.random.IntN(accountCount)
	to := from + 1 + sim.random.IntN(accountCount-1)
	mode := pickRandom(sim.random, "commit", "commit", "abort", "return", "plain")
	input := formatInput(getAccountID(from), getAccountID(to), 1+sim.random.IntN(1000), mode)
	sim.runToCompletion("transfer", input, skipInteraction)
}

func skipInteraction(_ string, done func()) { done() }

func (sim *simulator) runPacedSignals() {
	input := formatInput(sim.pickAccount(), 6, pickRandom(sim.random, 2, 20, 80))
	sim.runToCompletion("sendPacedSignals", input, skipInteraction)
}

func (sim *simulator) runFanOut() { sim.runToCompletion("fanOut", nil, skipInteraction) }

func (sim *simulator) runChain() {
	last := sim.random.IntN(2)
	var raiseFrom func(round int, id string, done func())
	raiseFrom = func(round int, id string, done func()) {
		if round > last {
			done()
			return
		}
		raise := &protocol.RaiseEventRequest{InstanceId: id, Name: "proceed", Input: protocol.Optional(strconv.Itoa(round))}
		sim.call(&protocol.Request_Raise{Raise: raise}, func(*protocol.Reply) { raiseFrom(round+1, id, done) })
	}
	sim.runToCompletion("chain", formatInput(sim.pickAccount(), 0, last), func(id string, done func()) {
		raiseFrom(0, id, done)
	})
}

// runToCompletion starts a run, calls interact and then awaits the run. Some runs are terminated, and some purged.
func (sim *simulator) runToCompletion(name string, input protocol.Payload, interact func(id string, done func())) {
	id := fmt.Sprint(name, sim.nextID())
	await := func() {
		sim.call(newAwaitEnd(id), func(*protocol.Reply) {
			if sim.random.IntN(3) == 0 {
				sim.recordProbeIf(!sim.faultsEnded, purgedDuringFaults)
				sim.purgeInstance(id)
			}
		})
	}
	sim.startRun(id, name, input, func(*protocol.Reply) {
		interact(id, await)
		if sim.random.IntN(4) == 0 {
			terminate := &protocol.TerminateRequest{InstanceId: id, Recursive: sim.random.IntN(2) == 0}
			sim.scheduleClientStep(20*(sim.latency+sim.commitTime), func() {
				sim.call(&protocol.Request_Terminate{Terminate: terminate}, ignoreReply)
			})
		}
	})
}

func (sim *simulator) startRun(id, name string, input protocol.Payload, callback func(*protocol.Reply)) {
	request := &protocol.CreateInstanceRequest{InstanceId: id, Name: name, Input: input}
	sim.call(&protocol.Request_Start{Start: request}, callback)
}

// awaitStatus passes the output of run id to callback. It violates invariant unless the run ends in the expected status.
func (sim *simulator) awaitStatus(
	id string, expected protocol.OrchestrationStatus, invariant invariant, callback func(output string),
) {
	sim.call(newAwaitEnd(id), func(reply *protocol.Reply) {
		ended := reply.GetInstance().GetOrchestrationState()
		if actual := ended.GetOrchestrationStatus(); actual != expected {
			sim.reportViolation(invariant, "run %s ended as %v, expected %v: %v",
				id, actual, expected, ended.GetFailureDetails())
		}
		callback(ended.GetOutput().GetValue())
	})
}

func newAwaitEnd(id string) protocol.Call {
	return &protocol.Request_AwaitEnd{AwaitEnd: &protocol.GetInstanceRequest{InstanceId: id, GetInputsAndOutputs: true}}
}

func (sim *simulator) purgeInstance(id string) {
	sim.call(&protocol.Request_PurgeStep{PurgeStep: &protocol.PurgeStep{InstanceId: id}}, ignoreReply)
}

// writeEntries signals and calls one entity, each time after the previous reply.
func (sim *simulator) writeEntries() {
	sender, entityID := fmt.Sprint("client", sim.nextID()), sim.pickAccount()
	var write func(n int)
	write = func(n int) {
		if n == 4 {
			return
		}
		e := entry{sender: sender, index: n, isRelayed: sim.random.IntN(2) == 0}
		request := &protocol.SignalEntityRequest{InstanceId: entityID, Name: "append"}
		var call protocol.Call = &protocol.Request_Signal{Signal: request}
		switch sim.random.IntN(5) {
		case 0:
			e.sender = fmt.Sprint("later-", sender, "-", n)
			request.ScheduledTime = protocol.OptionalTime(startTime.Add(sim.now + sim.randomDuration(time.Second)))
		case 1, 2:
			call = &protocol.Request_CallEntity{CallEntity: request}
		}
		request.Input = protocol.Optional(e.String())
		sim.expectEntry(entityID, e.String(), protocol.ToTime(request.ScheduledTime))
		sim.call(call, func(*protocol.Reply) { write(n + 1) })
	}
	write(0)
}

func (sim *simulator) readAccounts() {
	for range 4 {
		sim.scheduleClientStep(pickRandom(sim.random, 50*ms, 2*time.Second), func() {
			request := &protocol.GetEntityRequest{InstanceId: sim.pickAccount(), IncludeState: true}
			sim.call(&protocol.Request_GetEntity{GetEntity: request}, ignoreReply)
		})
	}
}
