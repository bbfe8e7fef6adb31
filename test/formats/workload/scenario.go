// Package workload defines the runs and entities of the in-flight samples. A released build
// prepares the scenarios and stores them; the current build opens that store and finishes them.
//
// The package is copied into a released commit and compiled there, so it imports only the public SDK
// and testbed. Samples hold the histories of these orchestrations: add scenarios, and never change
// the steps, names or ids of an existing one.
package workload

import (
	"slices"
	"time"
)

// Delay is the duration of every timer, back-off and rate limit window that is pending in a sample.
const Delay = time.Hour

// Scenario is a group of runs and entities that covers one kind of stored state.
// Every field except Name and Expectations is optional.
type Scenario struct {
	Name string
	// Orchestration is registered under Name. Unless the scenario has an Enqueue function,
	// one run of it is started, with Name as its id and its input.
	Orchestration orchestrationFunc
	// Register binds the scenario's other handlers.
	Register func(*Worker)
	// Scripts gives the outcomes of activities and scripted operations, by their input.
	Scripts      map[string]Script
	Expectations []Expectation

	// Enqueue runs in the generator, before its worker connects.
	Enqueue func(*Client)
	// Prepare runs in the generator, with its worker connected.
	Prepare func(*Client)
	// SendRemote is the generator's last step. In a cluster, the node that owns
	// RemotePartitions is down by then, so messages for those stay in the outbox.
	SendRemote func(*Client)
	// Release runs in the test, with its worker connected, and unblocks all that does not wait for Delay.
	Release func(*Client)
	// Verify runs in the test, after every run has finished.
	Verify func(*Client)
}

// Expectation gives the results of [Client.Describe] for one run or entity.
type Expectation struct {
	// ID is the id of a run, or @name@key for an entity.
	ID string
	// Stored is the description that the generator waits for, and records in the manifest.
	Stored string
	// Final is the description after the test has finished the scenario.
	Final string
	// Delayed means that the description must remain Stored until Delay has elapsed.
	Delayed bool
}

// ListScenarios returns every scenario.
func ListScenarios() []Scenario {
	return slices.Concat(
		listWaitScenarios(),
		listActivityScenarios(),
		listRetryScenarios(),
		listEntityScenarios(),
		listLockScenarios(),
		listStallScenarios(),
		listContinueAsNewScenarios(),
		listFinishedScenarios(),
		listDeduplicationScenarios(),
		listRemoteScenarios(),
	)
}
