package integration

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestWaitsDescribePendingSteps(t *testing.T) {
	// Simulated time begins at midnight on 1 January 2000.
	for expected, wait := range map[string]func(*perdure.Context){
		"a timer until 2000-01-02T00:00:00Z": func(ctx *perdure.Context) { ctx.Sleep(day) },
		`an event "word"`:                    func(ctx *perdure.Context) { pauseForMessage(ctx) },
		`the child "child"`: func(ctx *perdure.Context) {
			ctx.Any(AwaitMessage.Start(ctx, perdure.None{}, perdure.ID("child")))
		},
		`the lock of "@account@alice", locked by "holder"`: func(ctx *perdure.Context) { _, _ = ctx.Lock(alice) },
		`a call on "@account@alice", locked by "holder"`: func(ctx *perdure.Context) {
			ctx.Any(Deposit.Start(ctx, alice, 1))
		},
		`the activity "absent", version "7", which no connected worker takes`: func(ctx *perdure.Context) {
			ctx.Any(perdure.NewActivity[perdure.None, perdure.None]("absent",
				perdure.Version("7")).Start(ctx, perdure.None{}))
		},
		`a call on "@absent@k", which no connected worker takes`: func(ctx *perdure.Context) {
			absent := perdure.NewEntity[int]("absent")
			ctx.Any(absent.Delete().Start(ctx, absent.Key("k"), perdure.None{}))
		},
	} {
		t.Run(expected, func(t *testing.T) {
			simulateOneYear(t, func(h *testbed.Harness) {
				lockHolder := h.RegisterOrchestration("holder",
					func(ctx *perdure.Context, _ perdure.None) (perdure.None, error) {
						return perdure.None{}, lockBoth(ctx, func() error {
							pauseForMessage(ctx)
							return nil
						})
					})
				h.Deploy()
				waitUntilPaused(h, h.StartRun(lockHolder, perdure.None{}, perdure.ID("holder")).ID())
				run := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
					wait(ctx)
					return perdure.None{}, nil
				})
				synctest.Wait()
				testbed.AssertEqual(h, fmt.Sprint(h.GetWaits(run.ID())), "["+expected+"]")
			})
		})
	}
}

func TestWaitsExplainWhyCodeIsNotRunning(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		type waits = []perdure.Wait
		o := h.RegisterOrchestration("main",
			func(*perdure.Context, perdure.None) (perdure.None, error) { panic("oops") })
		id := h.StartRun(o, perdure.None{}, perdure.Delay(day)).ID()
		testbed.AssertEqual(h, h.GetWaits(id), waits{{Kind: perdure.WaitStart, Until: time.Now().UTC().Add(day)}})
		testbed.AdvanceTime(day)
		testbed.AssertEqual(h, h.GetWaits(id), waits{{Kind: perdure.WaitTurn, Name: "main", NoWorker: true}})
		h.Deploy()
		synctest.Wait()
		testbed.AssertContains(h, fmt.Sprint(h.GetWaits(id)), "stalled: the orchestration panicked: oops")
		h.Must(h.Client.Suspend(h.Ctx, id, ""))
		testbed.AssertEqual(h, h.GetWaits(id), waits{{Kind: perdure.WaitResume}})
		h.Must(h.Client.Terminate(h.Ctx, id, ""))
		testbed.AssertEqual(h, h.GetWaits(id), nil)
	})
}

func TestWaitsNameRateLimitAndCountOmittedEntries(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		request := h.RegisterActivity("request", func(_ context.Context, n int) (int, error) { return n, nil },
			perdure.Limit(perdure.NewRateLimit("api", 1, day)))
		crawl := h.RegisterOrchestration("crawl", buildFanOut(request, 106))
		h.Deploy()
		run := h.StartRun(crawl, perdure.None{})
		synctest.Wait()
		waits, more, err := h.Client.Waits(h.Ctx, run.ID())
		h.Must(err)
		testbed.AssertEqual(h, [2]int{len(waits), more}, [2]int{100, 5})
		testbed.AssertContains(h, waits[0].String(),
			`the activity "request", held by the rate limit "api" until 2000-01-02`)
	})
}

func TestWaitsRequiresStreamTransport(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		expected := map[bool]error{
			true: errors.ErrUnsupported, false: perdure.ErrNotFound,
		}[h.Fixture.Transport == testbed.DurableTask]
		_, _, err := h.Client.Waits(h.Ctx, "nobody")
		testbed.AssertErrorIs(h, err, expected)
	})
}
