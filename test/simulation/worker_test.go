package simulation

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
)

// worker executes the tasks that its workerSession receives.
type worker struct {
	workerSession
	runner  *replay.Runner
	version workerVersion
}

func (sim *simulator) startWorker(version workerVersion) {
	isSticky, cacheSize := sim.random.Float64() < sim.stickyFraction, 0
	if isSticky {
		cacheSize = pickRandom(sim.random, 1, 100)
	}
	w := &worker{runner: replay.NewRunner(findProgram, cacheSize), version: version}
	w.workerSession = newWorkerSession(sim, isSticky, w.handleTask)
	w.request.WorkItemFilters = version.buildFilters()
	sim.workers = append(sim.workers, w)
	for _, n := range sim.nodes {
		w.connect(n)
	}
}

func (w *worker) crash() {
	sim := w.sim
	w.close()
	w.runner.Close()
	sim.workers = slices.DeleteFunc(sim.workers, func(other *worker) bool { return other == w })
	sim.schedule(sim.randomDuration(200*ms), func() { sim.startWorker(w.version) })
}

// handleTask executes t after a delay, and injects the worker's faults.
func (w *worker) handleTask(t *task) {
	sim, delay := w.sim, w.sim.randomLatency()
	w.checkRouting(t.item.GetEntityRequestV2())
	if sim.injectFault(slowWorker) {
		delay = sim.randomDuration(pickRandom(sim.random, 100*ms, 2*time.Second))
	}
	if sim.injectFault(workerDisconnect) {
		w.disconnect(t.subscription.node)
		delay += sim.randomDuration(200 * ms)
	}
	sim.schedule(delay, func() {
		switch w.releaseTask(t); {
		case w.isClosed:
		case sim.injectFault(workerCrash), sim.isPoison(t.item.GetActivityRequest()):
			w.crash()
		case sim.injectFault(abandonedTask):
			w.reportResult(t, newAbandonRequest(t.item))
		case !w.request.Sticky && t.item.GetActivityRequest() == nil && sim.injectFault(droppedResult):
		default:
			w.reportResult(t, w.executeTask(t))
		}
	})
}

func (sim *simulator) isPoison(activity *protocol.ActivityRequest) bool {
	if activity != nil && sim.poisonInput == "" && sim.injectFault(poisonTask) {
		sim.poisonInput = activity.Input.GetValue()
	}
	return activity != nil && sim.poisonInput == activity.Input.GetValue()
}

func (w *worker) executeTask(t *task) protocol.Call {
	token := t.item.CompletionToken
	if activity := t.item.GetActivityRequest(); activity != nil {
		result := &protocol.ActivityResponse{
			InstanceId:      activity.OrchestrationInstance.InstanceId,
			TaskId:          activity.TaskId,
			CompletionToken: token,
			Result:          activity.Input,
		}
		if activity.Name == fallibleActivity && w.sim.findTree(result.InstanceId).shouldFail(activity.Input.GetValue()) {
			result.Result, result.FailureDetails = nil, newFailure("the fallible activity failed")
		} else if offer := t.item.SpeculationOffer; offer != nil {
			drift := w.sim.randomDuration(pickRandom(w.sim.random, time.Microsecond, 20*ms)) // sometimes too large to accept
			now := time.Unix(0, offer.SentAt).Add(drift)
			w.runner.RunSpeculativeTask(token, offer.BuildRequest(now, result), func(response *protocol.OrchestratorResponse) {
				result.SpeculativeResult = &protocol.SpeculativeResult{Response: response, Clock: now.UnixNano()}
				w.sim.recordProbe(speculativeTaskRun)
			})
		}
		return &protocol.Request_CompleteActivity{CompleteActivity: result}
	}
	if batch := t.item.GetEntityRequestV2(); batch != nil {
		return &protocol.Request_CompleteBatch{CompleteBatch: w.runBatch(token, batch)}
	}
	orchestrationTask := t.item.GetOrchestratorRequest()
	w.recordTaskWorker(orchestrationTask.InstanceId)
	response, err := w.runner.RunTask(token, orchestrationTask)
	if err != nil {
		if !t.isFromFencedNode { // a fenced node may have read a history while its new owner changed it
			w.sim.reportViolation(replaySucceeds, "%s: %v", orchestrationTask.InstanceId, err)
		}
		return newAbandonRequest(t.item)
	}
	if !w.sim.recordProbeIf(response.RequiresHistory, cacheMiss) {
		w.sim.recordProbeIf(orchestrationTask.PreviousTaskToken != "", cacheHit)
	}
	return &protocol.Request_CompleteOrchestrationTask{CompleteOrchestrationTask: response}
}

// recordTaskWorker records when a run returns to a worker that may cache it,
// directly after a task on a worker without a cache.
func (w *worker) recordTaskWorker(id string) {
	previous := w.sim.taskWorkers[id]
	if w.request.Sticky && slices.Contains(previous, w) {
		w.sim.recordProbeIf(!previous[len(previous)-1].request.Sticky, cachedExecutionOutdated)
	}
	w.sim.taskWorkers[id] = append(previous, w)
}

func newAbandonRequest(item *protocol.WorkItem) protocol.Call {
	request := &protocol.AbandonRequest{CompletionToken: item.CompletionToken}
	return &protocol.Request_AbandonOrchestrationTask{AbandonOrchestrationTask: request}
}

// reportResult sends result to the incarnation that issued its token. A result needs no reply, so only some request one.
func (w *worker) reportResult(t *task, result protocol.Call) {
	sim := w.sim
	request := &protocol.Request{Id: sim.random.Uint64N(2), Call: result}
	incarnation := dispatch.ParseIncarnation(request.GetTaskToken())
	issuer := &caller{
		node:        sim.nodesByIncarnation[incarnation],
		incarnation: pickRandom(sim.random, 0, incarnation),
		onReply:     sim.newResultChecker(t.item),
	}
	if sim.sharedStore != nil && len(sim.nodes) > 0 && sim.random.IntN(4) == 0 {
		sim.forwardResult(request, issuer)
	} else {
		issuer.send(sim.randomLatency(), request)
	}
	if sim.injectFault(repeatedResult) {
		issuer.send(sim.randomDuration(pickRandom(sim.random, 5*ms, 500*ms)), request)
	}
}

// forwardResult reports through a random node, as a Durable Task worker behind a load balancer does. If
// that fails, it sends request to issuer directly: a lost activity result would leave its task assigned forever.
func (sim *simulator) forwardResult(request *protocol.Request, issuer *caller) {
	unary := &forwarder{entry: pickRandom(sim.random, sim.nodes...), request: request, checkReply: issuer.onReply}
	unary.onReply = func(reply *protocol.Reply) {
		if unary.isCancelled {
			return
		}
		unary.cancel()
		isAccepted := reply != nil && reply.Code == 0
		sim.recordProbeIf(isAccepted && unary.entry != issuer.node, resultForwarded)
		if !isAccepted {
			issuer.send(sim.randomLatency(), request)
		}
	}
	unary.start()
	sim.schedule(300*ms, func() { unary.onReply(nil) })
}
