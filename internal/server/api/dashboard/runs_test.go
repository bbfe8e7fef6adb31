package dashboard_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestRunsAreFoundByIDStatusNameTagAndTime(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.startWorker()
		executeRun(f, ship, "parcel-1", "")
		testbed.AdvanceTime(time.Hour)
		executeRun(f, renewal, "renewal-1", "no funds")
		startRun(f, audit, "audit-1", "ada", perdure.Tags(map[string]string{"region": "eu"}))
		for query, expected := range map[string]string{
			"q=+parcel+":              "parcel-1",
			"status=failed":           "renewal-1",
			"name=AUD":                "audit-1",
			"tag=region%3Deu":         "audit-1",
			"tag=region":              "audit-1",
			"to=2000-01-01T00:30":     "parcel-1",
			"from=2000-01-01T02:00":   "No run matches",
			"tag=region%3Dus":         "No run matches",
			"q=parcel&status=running": "No run matches",
		} {
			page := f.get("/runs?" + query).assertContains(expected)
			for _, id := range []string{"parcel-1", "renewal-1", "audit-1"} {
				if id != expected {
					page.assertNotContains(id)
				}
			}
		}
	})
}

func TestPaginationListsEveryRunOnce(t *testing.T) {
	f := newFixture(t)
	const runs = 120
	for i := range runs {
		startRun(f, ship, fmt.Sprint("parcel-", i), "")
	}
	seen := map[string]bool{}
	for target := "/runs?status=pending"; target != ""; {
		page := f.get(target)
		for _, id := range regexp.MustCompile(`parcel-\d+`).FindAllString(page.getText(), -1) {
			if seen[id] {
				t.Fatalf("%s is listed twice", id)
			}
			seen[id] = true
		}
		target = page.findLink("Next page")
	}
	if len(seen) != runs {
		t.Fatalf("%d of %d runs are listed", len(seen), runs)
	}
}

func TestNameSearchIsBoundedAndResumable(t *testing.T) {
	f := newFixture(t)
	startRun(f, audit, "needle", "")
	f.storeCompletedRuns(2100)
	first := f.get("/runs?name=audit").
		assertContains("Looked through 2,000 runs").
		assertNotContains("needle", "No run matches")
	f.get(first.findLink("Look further")).assertContains("needle").assertNotContains("Look further")
}

func TestInvalidURLReturnsSpecificError(t *testing.T) {
	f := newFixture(t)
	startRun(f, ship, "a", "")
	for target, expected := range map[string]string{
		"/runs?status=asleep":       `"asleep" is not one of pending`,
		"/runs?from=yesterday":      "must be a time in UTC",
		"/runs?after=*":             "continuation token",
		"/run?id=a&from=-1":         "whole number",
		"/entity?id=a":              "@name@key",
		"/act?do=explode&id=a":      "not an action",
		"/act?do=purge":             "at least one row",
		"/act?do=purge&id=@kind@id": "does not apply",
	} {
		f.get(target).assertStatus(http.StatusBadRequest).assertContains(expected)
	}
	for _, target := range []string{"/nowhere", "/run?id=b", "/entity?id=@a@b", "/payload?id=a&of=output", "/payload?id=a&of=event&event=99", "/static/none.css"} {
		f.get(target).assertStatus(http.StatusNotFound)
	}
}

func TestOverviewShowsRatesBacklogAndWorkers(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.get("/").assertContains("No worker is connected", "No work is waiting")
		f.startWorker()
		startRun(f, labels, "labels", 1500)
		testbed.AdvanceTime(time.Hour)
		f.get("/").
			assertContains("Runs started … /s 1 in all", "1 connected", "printlabel activity 1,500 0 none", "No connected worker takes 1,500")
		for second := range 20 {
			for i := range 3 {
				executeRun(f, ship, fmt.Sprint("parcel-", second, "-", i), "")
			}
			testbed.AdvanceTime(time.Second)
			f.get("/")
		}
		f.get("/").assertContains("Runs completed 3 /s 60 in all", "Runs failed 0 /s")
		testbed.AdvanceTime(time.Hour)
		f.get("/").assertContains("Runs completed 0 /s 60 in all")
	})
}
