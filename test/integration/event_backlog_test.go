package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// registerEventLoop returns an orchestration that reads as many events as its input says. Each
// execution passes the result of read to an activity, which records it, and continues as new.
func registerEventLoop(
	h *testbed.Harness, read func(*perdure.Context) string,
) (perdure.Orchestration[int, perdure.None], *testbed.Recorder[string]) {
	received := new(testbed.Recorder[string])
	record := h.RegisterActivity("record", func(_ context.Context, value string) (int, error) {
		return received.Add(value), nil
	})
	loop := perdure.NewOrchestration[int, perdure.None]("loop")
	perdure.HandleOrchestration(h.App, loop, func(ctx *perdure.Context, remaining int) (perdure.None, error) {
		if _, err := record.Call(ctx, read(ctx)); err != nil || remaining == 1 {
			return perdure.None{}, err
		}
		return loop.ContinueAsNew(ctx, remaining-1)
	})
	return loop, received
}

func readTrimmedMessage(ctx *perdure.Context) string {
	return strings.TrimRight(readMessages(ctx, 1)[0], " ")
}

func TestEventLoopWritesConstantBytesPerEvent(t *testing.T) {
	measureBytesPerEvent := func(eventCount int) (bytesPerEvent int) {
		simulateWithStore(t, func(h *testbed.Harness, counted *countingStore) {
			loop, received := registerEventLoop(h, readTrimmedMessage)
			run, messages := h.StartRun(loop, eventCount), generateNames("message", eventCount)
			for _, message := range messages {
				raiseMessage(h, run.ID(), message+strings.Repeat(" ", 200))
			}
			h.Deploy()
			h.WaitForResult(run).Must(h)
			testbed.AssertEqual(h, received.GetAll(), messages)
			testbed.AssertEqual(h, counted.countRows(h, eventBacklogTable), 0)
			bytesPerEvent = int(counted.writtenBytes.Load()) / eventCount
		})
		return bytesPerEvent
	}
	if small, large := measureBytesPerEvent(200), measureBytesPerEvent(2000); large > small*5/4 {
		t.Fatalf("bytes written per event: %d with 200 events and %d with 2000, expected at most 25%% more", small,
			large)
	}
}

func TestBacklogAboveTheHistoryLimitLosesNoEvent(t *testing.T) {
	const eventCount, eventBytes = 200, 20 << 10
	for mode, cacheMode := range cacheModes {
		t.Run(mode, func(t *testing.T) {
			simulateWithConfig(t, node.Config{
				Limits: protocol.Limits{HistoryBytes: 2 << 20},
			}, func(h *testbed.Harness) {
				loop, received := registerEventLoop(h, func(ctx *perdure.Context) string {
					ctx.Sleep(time.Minute)
					return readTrimmedMessage(ctx)
				})
				h.Deploy(cacheMode)
				run, messages := h.StartRun(loop, eventCount), generateNames("message", eventCount)
				for _, message := range messages {
					raiseMessage(h, run.ID(), message+strings.Repeat(" ", eventBytes))
				}
				testbed.AdvanceTime(time.Hour + time.Second)
				h.Fixture.Restart()
				h.WaitForResult(run).Must(h)
				testbed.AssertEqual(h, received.GetAll(), messages)
			})
		})
	}
}

func TestEventLoopReadsABacklogInOrderOverEveryTransport(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		loop, received := registerEventLoop(h, readTrimmedMessage)
		run, messages := h.StartRun(loop, 40), generateNames("message", 40)
		for _, message := range messages {
			raiseMessage(h, run.ID(), message)
		}
		h.Deploy()
		h.WaitForResult(run).Must(h)
		testbed.AssertEqual(h, received.GetAll(), messages)
	})
}

func TestBackloggedEventsWinOnlyTheRacesThatTheyPreceded(t *testing.T) {
	simulateCases(t, cacheModes, func(h *testbed.Harness, cacheMode perdure.WorkerOption) {
		run := h.StartMain(func(ctx *perdure.Context) (messages []string, err error) {
			deadline := ctx.After(time.Hour)
			ctx.Sleep(3 * time.Hour)
			for {
				message := MessageEvent.Next(ctx)
				if ctx.Any(deadline, message) == 0 {
					return messages, nil
				}
				messages = append(messages, ignoreError(message.Get()))
			}
		}, cacheMode)
		messages := generateNames("message", 200)
		for index, message := range messages {
			if index == 150 {
				testbed.AdvanceTime(2 * time.Hour)
			}
			raiseMessage(h, run.ID(), message)
		}
		h.WaitForResult(run).AssertValue(h, messages[:150])
	})
}

var racingEvents = []perdure.Event[string]{
	perdure.NewEvent[string]("a"), perdure.NewEvent[string]("b"), perdure.NewEvent[string]("c"),
}

func readFirstRacingEvent(ctx *perdure.Context) string {
	var futures []perdure.Future[string]
	for _, event := range racingEvents {
		futures = append(futures, event.Next(ctx))
	}
	return ignoreError(futures[perdure.First(ctx, futures...)].Get())
}

// raiseRacingEvents raises count events, mostly of the first name, and returns their values in that order.
func raiseRacingEvents(h *testbed.Harness, id string, seed uint64, count int) (values []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	for index := range count {
		event := racingEvents[max(random.IntN(10)-7, 0)]
		values = append(values, fmt.Sprint(event.Name(), index))
		h.Must(perdure.Raise(h.Ctx, h.Client, event, id, values[index]))
	}
	return values
}

func TestRacingEventsAreReadInArrivalOrder(t *testing.T) {
	const eventCount = 150
	simulateCases(t, cacheModes, func(h *testbed.Harness, cacheMode perdure.WorkerOption) {
		main := h.RegisterOrchestration("main",
			func(ctx *perdure.Context, _ perdure.None) (values []string, err error) {
				for range eventCount {
					if len(values)%25 == 0 {
						ctx.Sleep(time.Minute)
					}
					values = append(values, readFirstRacingEvent(ctx))
				}
				return values, nil
			})
		h.Deploy(cacheMode)
		for seed := range uint64(3) {
			run := h.StartRun(main, perdure.None{})
			expected := raiseRacingEvents(h, run.ID(), seed, eventCount)
			h.WaitForResult(run).AssertValue(h, expected)
			h.Must(h.App.Replay(testbed.NewResult(h.Client.History(h.Ctx, run.ID())).Must(h)))
		}
	})
}

func TestRacingEventsKeepTheirOrderAcrossContinueAsNew(t *testing.T) {
	const eventCount = 100
	simulateCases(t, cacheModes, func(h *testbed.Harness, cacheMode perdure.WorkerOption) {
		loop, received := registerEventLoop(h, readFirstRacingEvent)
		run := h.StartRun(loop, eventCount)
		expected := raiseRacingEvents(h, run.ID(), 1, eventCount)
		h.Deploy(cacheMode)
		h.WaitForResult(run).Must(h)
		testbed.AssertEqual(h, received.GetAll(), expected)
	})
}
