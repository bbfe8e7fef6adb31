package simulation

import "slices"

// watcher is a client that waits for a condition on the durable state.
type watcher struct {
	condition func() bool
	callback  func()
}

// waitUntil schedules callback once condition holds. condition is evaluated now and after each commit.
func (sim *simulator) waitUntil(condition func() bool, callback func()) {
	sim.activeClientCount++
	sim.watchers = append(sim.watchers, watcher{condition: condition, callback: callback})
	sim.notifyWatchers()
}

func (sim *simulator) notifyWatchers() {
	sim.watchers = slices.DeleteFunc(sim.watchers, func(waiting watcher) bool {
		if !waiting.condition() {
			return false
		}
		sim.schedule(sim.randomLatency(), func() {
			sim.activeClientCount--
			waiting.callback()
		})
		return true
	})
}
