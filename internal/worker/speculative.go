package worker

import (
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

const (
	// speculationTimeout bounds how long an activity's result is held back for the speculative task.
	speculationTimeout = 100 * time.Millisecond
	// maxSpeculationOfferAge disables speculation after a slow activity: the saved round trip is then
	// insignificant, and the clocks of the worker and the engine may have drifted apart.
	maxSpeculationOfferAge = time.Second
)

// reportWithSpeculativeTask runs the orchestration task that result would trigger, and sends both in
// one request. result is reported exactly once, even if that task is skipped, stalls or times out.
func (w *Worker) reportWithSpeculativeTask(
	s *session, offer *protocol.SpeculationOffer, receivedAt time.Time, result *protocol.ActivityResponse,
) {
	var reported atomic.Bool
	reportOnce := func(speculative *protocol.SpeculativeResult) {
		if !reported.Swap(true) {
			result.SpeculativeResult = speculative
			w.reportResult(s, &protocol.Request_CompleteActivity{CompleteActivity: result})
		}
	}
	defer reportOnce(nil)
	if time.Since(receivedAt) > maxSpeculationOfferAge {
		return
	}
	select {
	case w.orchestrationSlots <- struct{}{}:
		defer func() { <-w.orchestrationSlots }()
	default:
		return
	}
	timer := time.AfterFunc(speculationTimeout, func() { reportOnce(nil) })
	defer timer.Stop()

	engineTime := time.Unix(0, offer.SentAt).Add(time.Since(receivedAt))
	request := offer.BuildRequest(engineTime, result)
	w.runner.RunSpeculativeTask(result.CompletionToken, request, func(response *protocol.OrchestratorResponse) {
		w.config.Tracer.TraceOrchestrationTask(request, response)
		reportOnce(&protocol.SpeculativeResult{Response: response, Clock: engineTime.UnixNano()})
	})
}
