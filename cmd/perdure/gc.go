package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	defaultGCPercent = 100
	// extraHeapBytes is how much the heap may grow between two collections, on top of what defaultGCPercent allows.
	extraHeapBytes = 48 << 20
	// runtimeMinHeapBytes is the runtime's minimum heap goal at defaultGCPercent. The runtime scales it by the GC
	// percent, so computing the percent for a smaller heap than this would overshoot extraHeapBytes.
	runtimeMinHeapBytes = 4 << 20
)

// startGCTuner recomputes the GC percent after every collection, so that the heap goal is extraHeapBytes above the
// runtime's default. A fixed percent that suits a live heap of a few MiB would multiply a large one.
//
// It does nothing if GOGC is set. GOMEMLIMIT needs no handling: the runtime enforces it at any GC percent.
func startGCTuner() {
	if os.Getenv("GOGC") == "" {
		updateGCPercent()
	}
}

// gcSentinel is garbage whose cleanup signals that a collection has finished. It holds a pointer because the runtime
// batches tiny pointer-free objects, whose cleanups may then never run.
type gcSentinel struct{ _ *byte }

func updateGCPercent() {
	debug.SetGCPercent(computeGCPercent(readGCBaseBytes()))
	runtime.AddCleanup(new(gcSentinel), func(struct{}) { updateGCPercent() }, struct{}{})
}

// readGCBaseBytes returns the size that the runtime multiplies by the GC percent: the live heap and the GC roots.
func readGCBaseBytes() uint64 {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/scan/stack:bytes"},
		{Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(samples)
	var total uint64
	for _, sample := range samples {
		total += sample.Value.Uint64()
	}
	return total
}

func computeGCPercent(baseBytes uint64) int {
	return defaultGCPercent + int(100*extraHeapBytes/max(baseBytes, runtimeMinHeapBytes))
}
