package dispatch_test

import (
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestFiltersSelectTasksByKindNameAndVersion(group *testing.T) {
	type testCase struct {
		filters        *protocol.WorkItemFilters
		expectedLabels string
	}
	driver.SimulateCases(group, map[string]testCase{
		"none":                     {nil, "@cart@1 plain v1 v2 work"},
		"all empty, as .NET sends": {new(protocol.WorkItemFilters), "@cart@1 plain v1 v2 work"},
		"any version": {
			&protocol.WorkItemFilters{Orchestrations: driver.NewOrchestrationFilters()}, "plain v1 v2",
		},
		"one version": {
			&protocol.WorkItemFilters{Orchestrations: driver.NewOrchestrationFilters("2.0")}, "v2",
		},
		"unversioned, as .NET says it": {
			&protocol.WorkItemFilters{Orchestrations: driver.NewOrchestrationFilters("", "1.0")}, "plain v1",
		},
		"an entity in any case": {
			&protocol.WorkItemFilters{Entities: []*protocol.EntityFilter{{Name: "Cart"}}}, "@cart@1",
		},
		"an activity in any case": {
			&protocol.WorkItemFilters{Activities: []*protocol.ActivityFilter{{Name: "WORK"}}}, "work",
		},
		"the name of another kind": {
			&protocol.WorkItemFilters{Activities: []*protocol.ActivityFilter{{Name: "flow"}}}, "",
		},
	}, func(d *driver.Driver, stats testCase) {
		d.StartAndComplete("caller", driver.ScheduleActivity(1, "work"))
		d.DisconnectWorker()
		for id, version := range map[string]protocol.Payload{
			"plain": nil, "v1": driver.NewPayload("1.0"), "v2": driver.NewPayload("2.0"),
		} {
			d.Call("StartInstance", &protocol.CreateInstanceRequest{InstanceId: id, Name: "flow", Version: version})
		}
		d.Signal("@cart@1", "add")
		d.ConnectWithFilters(stats.filters).AssertPending(stats.expectedLabels)
	})
}

func TestUnmatchedTaskWaitsForMatchingWorker(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		other := d.ConnectWithFilters(&protocol.WorkItemFilters{Orchestrations: driver.NewOrchestrationFilters("2.0")})
		d.StartRun("a")
		d.AdvanceTime(time.Hour)
		other.AssertPending("")
		d.AssertStatus(driver.Pending, "a")
		d.ConnectWithFilters(&protocol.WorkItemFilters{Orchestrations: driver.NewOrchestrationFilters()}).
			AssertPending("a")
	})
}

func TestUnversionedActivityMatchesOrchestrationVersion(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		d.DefaultWorker = d.ConnectWithFilters(&protocol.WorkItemFilters{
			Orchestrations: driver.NewOrchestrationFilters(), Activities: []*protocol.ActivityFilter{
				{Name: "work", Versions: []string{"3.0.0"}},
			},
		})
		d.Call("StartInstance", &protocol.CreateInstanceRequest{
			InstanceId: "a",
			Name:       "flow",
			Version:    driver.NewPayload("3.0.0"),
		})
		d.TakeOrchestrationTask("a").Complete(
			driver.ScheduleActivityWith(1, &protocol.ScheduleTaskAction{Name: "work", Version: driver.NewPayload("4")}),
			driver.ScheduleActivity(2, "work"),
		)
		work := d.TakeActivity("work")
		testbed.AssertEqual(d, work.TaskId, 2)
		testbed.AssertProtoEqual(d, work.Version, nil)
		d.AssertPending("")
	})
}

func TestWorkerWithMatchingFilterIsPreferredWhileConnected(group *testing.T) {
	driver.Simulate(group, func(d *driver.Driver) {
		d.GetWorker()
		named := d.ConnectWithFilters(&protocol.WorkItemFilters{Orchestrations: driver.NewOrchestrationFilters()})
		d.StartRun("a")
		d.StartRun("b")
		named.AssertPending("a b")
		named.Disconnect()
		d.AssertPending("a b")
	})
}
