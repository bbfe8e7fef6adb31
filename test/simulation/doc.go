// Package simulation drives the production event loop, dispatcher, state machine and cluster
// logic under injected faults, in simulated time. A seed determines every choice, so it
// reproduces a failure exactly. The package holds only tests.
//
//	go test ./test/simulation -run TestRandomSeeds -first 0 -seeds 100000 -timeout 1h
//	go test ./test/simulation -run TestRandomSeeds -first 17 -seeds 1 -print-trace
package simulation
