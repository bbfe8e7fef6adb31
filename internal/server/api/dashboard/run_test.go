package dashboard_test

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestRunPageShowsStepsAndWaits(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		startRun(f, checkout, "order-1", order{Customer: "ada", Cents: 1<<53 + 1})
		testbed.AdvanceTime(time.Minute)
		f.get(buildRunURL("order-1")).assertContains(
			`an event "approved"`, "a timer until 2000-01-04T00:00:00Z", `"cents": 9007199254740993`,
			"activity reserveStock", `"shelf 12"`, "activity chargeCard failed", "Error the card has expired", "timer 1 ms fired",
			"transaction @account@ada, @account@shop committed", "call add @account@ada", "child ship order-1-parcel", "timer 3 d waiting",
		)
		f.get(buildRunURL("order-1") + "&view=failed").assertContains("chargeCard").assertNotContains("reserveStock")
		f.get(buildRunURL("order-1") + "&view=open").assertContains("timer 3 d").assertNotContains("chargeCard")
		f.get(buildRunURL("order-1")+"&view=events").
			assertContains("taskScheduled", "taskScheduledId 1", "lockSet @account@ada, @account@shop", "decision COMMIT")
		f.get(buildRunURL("order-1-parcel")).assertContains("Parent order-1")

		testbed.Must(f, perdure.Raise(f.Context(), f.client, approved, "order-1", "yes"))
		testbed.AdvanceTime(time.Second)
		f.get(buildRunURL("order-1")).
			assertContains("event approved received", "timer 3 d not awaited", "run completed").
			assertNotContains("Waiting for")
	})
}

func TestTimelineCompressesLongGap(t *testing.T) {
	simulate(t, func(f *fixture) {
		startRun(f, checkout, "order-1", order{Customer: "ada", Cents: 1})
		testbed.AdvanceTime(time.Millisecond)
		f.startWorker()
		testbed.AdvanceTime(48 * time.Hour)
		page := f.get(buildRunURL("order-1")).assertContains("not to scale", "2 d")
		shortTimer := regexp.MustCompile(`class="timer" x="[^"]*" width="([\d.]+)%`).
			FindStringSubmatch(page.Body.String())
		if width, _ := strconv.ParseFloat(shortTimer[1], 64); width < 10 {
			f.Fatalf("the millisecond before the pause has %v%% of the width", width)
		}
	})
}

func TestEqualWaitsAreGrouped(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		startRun(f, labels, "labels", 130)
		testbed.AdvanceTime(time.Second)
		f.get(buildRunURL("labels")).
			assertContains(`the activity "printLabel", which no connected worker takes × 100 and 30 more`)
	})
}

func TestLongHistoryIsPaginated(t *testing.T) {
	f := newFixture(t)
	f.startWorker()
	executeRun(f, bulkImport, "import", 5000)
	first := f.get(buildRunURL("import")).
		assertContains("1–100 of 5,002", `activity echo "row-0"`).
		assertNotContains(`"row-100"`)
	f.get(first.findLink("Later")).assertContains("101–200 of", `"row-100"`).assertNotContains(`"row-0"`)
	f.get(first.findLink("Last")).assertContains("run completed").assertNotContains("Later")
	f.get(buildRunURL("import") + "&from=999999").assertContains("run completed")
	f.get(buildRunURL("import") + "&view=events&from=9001").assertContains("9,001–9,100 of 10,")
}

func TestLargePayloadIsTruncatedAndLinkedInFull(t *testing.T) {
	f := newFixture(t)
	f.startWorker()
	text := strings.Repeat("é", 1<<19)
	executeRun(f, ship, "parcel", text)
	page := f.get(buildRunURL("parcel"))
	if page.Body.Len() > len(text)/4 {
		t.Errorf("the page has %d bytes", page.Body.Len())
	}
	links := regexp.MustCompile(`<a href="[^"]*">Show all`).FindAllString(page.Body.String(), -1)
	if len(links) != 6 { // the run's own, and those of its start, its activity and its end
		t.Fatalf("the page offers %d payloads in full", len(links))
	}
	for _, link := range links {
		target := strings.ReplaceAll(strings.Split(link, `"`)[1], "&amp;", "&")
		if actual := f.get(target).Body.String(); actual != `"`+text+`"` {
			t.Errorf("%s gives %.80q", target, actual)
		}
	}
}

func TestEntityPageShowsLockHolderAndBacklog(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		for i := range 2 {
			startRun(f, audit, fmt.Sprint("audit-", i), "ada")
			testbed.AdvanceTime(time.Second)
		}
		testbed.Must(f, perdure.Signal(f.Context(), f.client, add, accounts.Key("ada"), 7))
		f.get(buildEntityURL("@Account@ada")).
			assertContains("Locked by audit-0", "no state", "wants the lock audit-1 add a client")
		f.get("/entities?q=Account@a").assertContains("@account@ada no state audit-0 2")
		f.get(buildRunURL("audit-1")).assertContains(`the lock of @account@ada , locked by audit-0`)
		f.get(buildRunURL("audit-0")).assertContains("lock @account@ada held")

		for _, id := range []string{"audit-1", "audit-0"} {
			testbed.Must(f, f.client.Terminate(f.Context(), id, ""))
		}
		testbed.AdvanceTime(time.Second)
		f.get(buildEntityURL("@account@ada")).
			assertContains(`"balance": 7`, "Nobody is waiting").
			assertNotContains("Locked by")
	})
}

func TestAbortedTransactionLeavesNoPendingStep(t *testing.T) {
	simulate(t, func(f *fixture) {
		app := perdure.NewApp() // it has no code for accounts, so the call is never answered
		perdure.HandleOrchestration(app, audit, func(ctx *perdure.Context, key string) (string, error) {
			_ = ctx.Atomically(func() error {
				ctx.Any(add.Start(ctx, accounts.Key(key), 1), ctx.After(time.Minute))
				return errors.New("too slow")
			}, accounts.Key(key))
			return approved.Next(ctx).Get()
		})
		testbed.StartWorker(f, f.client, app)
		startRun(f, audit, "audit", "ada")
		testbed.AdvanceTime(time.Second)
		f.get(buildEntityURL("@account@ada")).
			assertContains("in a transaction", "which no connected worker takes", "add audit")
		testbed.AdvanceTime(time.Hour)
		f.get(buildRunURL("audit")).
			assertContains("transaction @account@ada aborted", "call add @account@ada discarded", "Open 0")
	})
}
