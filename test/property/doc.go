// Package property holds seeded property tests of the Go SDK and the engine together, over random
// programs and under simulated time. The flag -seeds sets how many run, and -first-seed where they begin.
package property
