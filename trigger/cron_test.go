package trigger_test

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/trigger"
)

var (
	report = perdure.NewOrchestration[trigger.Tick, perdure.None]("report")
	hourly = trigger.Schedule{Expression: "0 * * * *"}
)

// cronFixture runs replicas of one cron in simulated time, which starts at 2000-01-01T00:00:00Z.
type cronFixture struct {
	t   *testing.T
	bed *testbed.Fixture
	// jobTime is how long each run takes.
	jobTime time.Duration
}

func simulateCron(t *testing.T, test func(*cronFixture)) {
	synctest.Test(t, func(t *testing.T) { test(&cronFixture{t: t, bed: testbed.New(t, testbed.Embedded, node.Config{})}) })
}

func (o *cronFixture) startReplica(schedule trigger.Schedule, options ...trigger.Option) *perdure.Worker {
	app, client := newLedgerApp(), o.bed.Client()
	perdure.HandleOrchestration(app, report, func(ctx *perdure.Context, tick trigger.Tick) (perdure.None, error) {
		entry := tick.Time.Format("Jan 2 15:04")
		if tick.Missed > 0 {
			entry += " missed " + strconv.Itoa(tick.Missed)
		}
		_, err := record.Call(ctx, ledger, order{Number: entry})
		ctx.Sleep(o.jobTime)
		return perdure.None{}, err
	})
	cron, err := trigger.NewCron(app, "report", schedule, report, append(options, trigger.Logger(testbed.NewLogger(o.t)))...)
	testbed.Must(o.t, err)
	worker := testbed.StartWorker(o.t, client, app)
	testbed.Must(o.t, cron.Start(o.t.Context(), client))
	synctest.Wait()
	return worker
}

func (o *cronFixture) assertTicks(expected ...string) {
	o.t.Helper()
	actual, _, err := perdure.Read(o.t.Context(), o.bed.Client(), ledger)
	if err != nil || !slices.Equal(actual, expected) {
		o.t.Errorf("actual %q (%v), expected %q", actual, err, expected)
	}
}

func TestCronTicksOnceAcrossReplicasAndRestarts(t *testing.T) {
	simulateCron(t, func(o *cronFixture) {
		first := o.startReplica(hourly)
		o.startReplica(hourly)
		time.Sleep(90 * time.Minute)
		o.bed.Restart()
		time.Sleep(30 * time.Minute)
		o.startReplica(hourly) // at the very moment of a tick
		first.Stop()
		time.Sleep(90 * time.Minute)
		o.assertTicks("Jan 1 01:00", "Jan 1 02:00", "Jan 1 03:00")

		if _, found, _ := o.bed.Client().Instance(o.t.Context(), "report:2000-01-01T02:00:00Z"); !found {
			o.t.Error("no run has the tick's id")
		}
	})
}

func TestCronCoalescesMissedTicks(t *testing.T) {
	simulateCron(t, func(o *cronFixture) {
		o.startReplica(hourly).Stop()
		time.Sleep(210 * time.Minute)
		o.startReplica(hourly)
		time.Sleep(time.Hour)
		o.assertTicks("Jan 1 03:00 missed 2", "Jan 1 04:00")
	})
}

func TestCronSkipsOverlappingTick(t *testing.T) {
	simulateCron(t, func(o *cronFixture) {
		o.jobTime = 90 * time.Minute
		o.startReplica(hourly)
		time.Sleep(330 * time.Minute)
		o.assertTicks("Jan 1 01:00", "Jan 1 03:00", "Jan 1 05:00")
	})
}

func TestCronScheduleIsReplacedOrDisabled(t *testing.T) {
	simulateCron(t, func(o *cronFixture) {
		o.startReplica(hourly)
		o.startReplica(trigger.Schedule{Expression: "0 20 * * * *"})
		time.Sleep(90 * time.Minute)
		o.startReplica(hourly, withSetting("PERDURE_TRIGGER_REPORT_DISABLED", "true"))
		time.Sleep(3 * time.Hour)
		o.startReplica(hourly)
		time.Sleep(time.Hour)
		o.assertTicks("Jan 1 00:20", "Jan 1 01:20", "Jan 1 05:00")
	})
}

func TestCronFollowsZoneWallClock(t *testing.T) {
	// In 2000, Amsterdam skipped 02:00 to 03:00 on 26 March, and had that hour twice on 29 October.
	for expression, expected := range map[string][]string{
		"30 2 25-27 3 *":  {"Mar 25 01:30", "Mar 26 01:30", "Mar 27 00:30"},
		"30 2 28-30 10 *": {"Oct 28 00:30", "Oct 29 00:30", "Oct 30 01:30"},
		"0 12 1 2 WED":    {"Feb 1 11:00", "Feb 2 11:00", "Feb 9 11:00", "Feb 16 11:00", "Feb 23 11:00"},
	} {
		simulateCron(t, func(o *cronFixture) {
			o.startReplica(trigger.Schedule{Expression: expression, Zone: "Europe/Amsterdam"})
			time.Sleep(365 * 24 * time.Hour)
			o.assertTicks(expected...)
		})
	}
	simulateCron(t, func(o *cronFixture) {
		time.Sleep(time.Until(time.Date(2000, 10, 29, 0, 0, 0, 0, time.UTC)))
		o.startReplica(trigger.Schedule{Expression: "30 * * * *", Zone: "Europe/Amsterdam"})
		time.Sleep(3 * time.Hour)
		o.assertTicks("Oct 29 00:30", "Oct 29 01:30", "Oct 29 02:30")
	})
}

func TestCronTicksAcrossOffsetTransitions(t *testing.T) {
	for _, c := range []struct {
		zone, expression, from string
		expected               []string
	}{
		{"Europe/Amsterdam", "15,45 2 * * *", "2000-03-25T12:00:00Z", []string{"Mar 26 01:15", "Mar 26 01:45", "Mar 27 00:15", "Mar 27 00:45"}},
		{"America/Havana", "@daily", "2020-03-07T12:00:00Z", []string{"Mar 8 05:00", "Mar 9 04:00"}},          // skips midnight
		{"Australia/Lord_Howe", "0 12 * * *", "2020-10-03T12:00:00Z", []string{"Oct 4 01:00", "Oct 5 01:00"}}, // skips half an hour
		{"Europe/Amsterdam", "0 12 * * *", "2040-12-30T12:00:00Z", []string{"Dec 31 11:00", "Jan 1 11:00"}},   // a leap year ends
	} {
		simulateCron(t, func(o *cronFixture) {
			from, err := time.Parse(time.RFC3339, c.from)
			testbed.Must(o.t, err)
			time.Sleep(time.Until(from))
			o.startReplica(trigger.Schedule{Expression: c.expression, Zone: c.zone})
			time.Sleep(48 * time.Hour)
			o.assertTicks(c.expected...)
		})
	}
}

func TestNewCronRejectsInvalidSchedule(t *testing.T) {
	for schedule, reason := range map[trigger.Schedule]string{
		{}:                         "expression",
		{Expression: "61 * * * *"}: "61",
		{Expression: "0 0 30 2 *"}: "never ticks",
		{Expression: "@every 5m"}:  "names no times",
		{Expression: "@daily", Zone: "Mars/Gale"}: "Mars/Gale",
		{Expression: "@daily", Zone: "Local"}:     "by its name",
	} {
		_, err := trigger.NewCron(perdure.NewApp(), "report", schedule, report)
		assertErrorContains(t, err, reason)
	}
}
