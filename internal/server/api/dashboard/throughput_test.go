package dashboard

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

func TestJoiningNodeCausesNoRateSpike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newRateMeter()
		for _, step := range []struct {
			nodes      string
			total      uint64
			rate, peak string
		}{
			{nodes: "a", total: 1000, rate: "…", peak: "0"},
			{nodes: "a", total: 1010, rate: "5", peak: "5"},
			{nodes: "a b", total: 9000, rate: "…", peak: "0"},
			{nodes: "a b", total: 9004, rate: "2", peak: "2"},
		} {
			time.Sleep(chartStep)
			var counters statemachine.Counters
			counters[statemachine.RunsStarted] = step.total
			if g := m.recordSample("hub", counters, step.nodes).
				buildGauge("", "", statemachine.RunsStarted); g.Rate != step.rate ||
				g.Peak != step.peak {
				t.Errorf("%+v shows the rate %s and the peak %s", step, g.Rate, g.Peak)
			}
		}
	})
}
