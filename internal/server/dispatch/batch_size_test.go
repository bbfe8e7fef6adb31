package dispatch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// drainSignals queues signalCount signals, completes each with getResult of its index, and returns the batch sizes.
func drainSignals(d *driver.Driver, signalCount int, getResult func(index int) string) (batchSizes []int) {
	d.Helper()
	d.Signal("@e@1", slices.Repeat([]string{"export"}, signalCount)...)
	for index := 0; index < signalCount; {
		b := d.TakeBatch("@e@1")
		result := b.NewResult(driver.NewPayload("state"))
		for offset := range result.Results {
			result.Results[offset] = protocol.NewSuccessResult(driver.NewPayload(getResult(index)))
			index++
		}
		if size := result.SizeVT(); size > protocol.DefaultLimits.MessageBytes {
			d.Fatalf("the result of %d operations has %d bytes, above the message limit", len(result.Results), size)
		}
		d.Call("CompleteEntityTask", result)
		batchSizes = append(batchSizes, len(result.Results))
	}
	d.AssertPending("")
	return batchSizes
}

var largeResult = strings.Repeat("x", 1<<20)

func TestMicrosoftWorkerGetsBatchesWhoseLargeResultsFit(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		sizes := drainSignals(d, 100, func(int) string { return largeResult })
		testbed.AssertEqual(d, fmt.Sprint(slices.Compact(sizes)), "[14 2]")
	})
}

func TestMicrosoftWorkerGetsFullBatchesOnceResultsAreSmall(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		testbed.AssertEqual(d, fmt.Sprint(drainSignals(d, 500, func(int) string { return "1" })), "[14 486]")
	})
}

func TestMicrosoftWorkersBatchFitsWhenLargeResultsFollowSmallOnes(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		d.CreateEntity("@e@1", "state")
		d.DisconnectWorker()
		drainSignals(d, 100, func(int) string { return largeResult }) // checks each result against the message limit
	})
}
