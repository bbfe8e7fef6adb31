package statemachine_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/driver"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// listPages follows tokens as .NET does, until one is absent, from the empty token that Java starts with.
// It joins the ids of a page by spaces, and the pages by bars.
func listPages(d *driver.Driver, fetch func(token protocol.Payload) ([]string, protocol.Payload)) string {
	d.Helper()
	var pages []string
	for token := driver.NewPayload(""); token != nil; {
		var page []string
		page, token = fetch(token)
		if pages = append(pages, strings.Join(page, " ")); len(pages) > 20 {
			d.Fatalf("pagination exceeds 20 pages: %q", pages)
		}
	}
	return strings.Join(pages, "|")
}

func listRunPages(d *driver.Driver, q *protocol.InstanceQuery) string {
	d.Helper()
	return listPages(d, func(token protocol.Payload) (page []string, next protocol.Payload) {
		q.ContinuationToken = token
		r := d.Invoke[protocol.QueryInstancesResponse]("QueryInstances", &protocol.QueryInstancesRequest{Query: q})
		for _, run := range r.OrchestrationState {
			page = append(page, run.InstanceId)
		}
		return page, r.ContinuationToken
	})
}

func listIDPages(d *driver.Driver, q *protocol.ListInstanceIdsRequest) string {
	d.Helper()
	return listPages(d, func(token protocol.Payload) ([]string, protocol.Payload) {
		q.LastInstanceKey = token
		r := d.Invoke[protocol.ListInstanceIdsResponse]("ListInstanceIds", q)
		return r.InstanceIds, r.LastInstanceKey
	})
}

func listEntityPages(d *driver.Driver, q *protocol.EntityQuery) string {
	d.Helper()
	return listPages(d, func(token protocol.Payload) (page []string, next protocol.Payload) {
		q.ContinuationToken = token
		r := d.Invoke[protocol.QueryEntitiesResponse]("QueryEntities", &protocol.QueryEntitiesRequest{Query: q})
		for _, entity := range r.Entities {
			page = append(page, entity.InstanceId)
		}
		return page, r.ContinuationToken
	})
}

// createSampleRuns creates a1, b1, a2 and b2, from four minutes ago to one minute ago. Only a2 is live.
func createSampleRuns(d *driver.Driver) {
	d.CreateEntity("@a@1", "1")
	for i, id := range []string{"a1", "b1", "a2", "b2"} {
		createRunWithStatus(d, id, []protocol.OrchestrationStatus{
			driver.Completed, driver.Failed, driver.Running, driver.Completed,
		}[i])
		d.AdvanceTime(time.Minute)
	}
}

func TestQueryInstancesCombinesFiltersAndPaginates(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		createSampleRuns(d)
		year1, year9999 := timestamppb.New(time.Time{}), timestamppb.New(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))
		for _, c := range []struct {
			query    *protocol.InstanceQuery
			expected string
		}{
			{&protocol.InstanceQuery{MaxInstanceCount: math.MaxInt32}, "b2 a2 b1 a1"},
			{&protocol.InstanceQuery{MaxInstanceCount: 3}, "b2 a2 b1|a1"},
			{&protocol.InstanceQuery{MaxInstanceCount: 2}, "b2 a2|b1 a1"},
			{
				&protocol.InstanceQuery{RuntimeStatus: []protocol.OrchestrationStatus{driver.Running, driver.Failed}},
				"a2 b1",
			},
			{
				&protocol.InstanceQuery{
					CreatedTimeFrom: driver.FromNow(-3 * time.Minute), CreatedTimeTo: driver.FromNow(-2 * time.Minute),
				},
				"a2 b1",
			},
			{&protocol.InstanceQuery{CreatedTimeFrom: year1, CreatedTimeTo: year9999}, "b2 a2 b1 a1"},
			{
				&protocol.InstanceQuery{CreatedTimeFrom: driver.FromNow(0), CreatedTimeTo: driver.FromNow(-time.Hour)},
				"",
			},
			{&protocol.InstanceQuery{InstanceIdPrefix: driver.NewPayload("a"), MaxInstanceCount: 1}, "a1|a2"},
			{
				&protocol.InstanceQuery{
					InstanceIdPrefix: driver.NewPayload("b"),
					RuntimeStatus:    []protocol.OrchestrationStatus{driver.Completed},
					CreatedTimeTo:    driver.FromNow(0),
				},
				"b2",
			},
			{&protocol.InstanceQuery{InstanceIdPrefix: driver.NewPayload("@")}, ""},
			{&protocol.InstanceQuery{TaskHubNames: []protocol.Payload{driver.NewPayload("other")}}, "b2 a2 b1 a1"},
		} {
			if actual := listRunPages(d, c.query); actual != c.expected {
				d.Errorf("%s: got %v, expected %v", c.query.String(), actual, c.expected)
			}
		}
	})
}

func TestListInstanceIDsPaginatesNewestFirst(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		createSampleRuns(d)
		for expected, request := range map[string]*protocol.ListInstanceIdsRequest{
			"b2 b1 a1": {},
			"b2|b1|a1": {PageSize: 1},
			"b2 a1":    {RuntimeStatus: []protocol.OrchestrationStatus{driver.Completed, driver.Running}, PageSize: 2},
			"b1": {
				CompletedTimeFrom: driver.FromNow(-3 * time.Minute), CompletedTimeTo: driver.FromNow(-time.Minute),
			},
		} {
			if actual := listIDPages(d, request); actual != expected {
				d.Errorf("%s: got %v, expected %v", request.String(), actual, expected)
			}
		}
	})
}

func TestPageTokenSurvivesConcurrentChanges(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		createSampleRuns(d)
		request := &protocol.QueryInstancesRequest{Query: &protocol.InstanceQuery{MaxInstanceCount: 1}}
		request.Query.ContinuationToken = d.Invoke[protocol.QueryInstancesResponse]("QueryInstances", request).
			ContinuationToken
		assertPurged(d, driver.NewPurgeRequest("b2"), 1)
		d.Terminate("a2")
		d.StartRun("newer")
		testbed.AssertEqual(d,
			d.Invoke[protocol.QueryInstancesResponse]("QueryInstances", request).OrchestrationState[0].InstanceId, "a2")
	})
}

func TestQueriesReturnPayloadsOnlyOnRequest(t *testing.T) {
	driver.SimulateCases(t, map[string]protocol.Payload{
		"requested": driver.NewPayload("out"), "not requested": nil,
	}, func(d *driver.Driver, expected protocol.Payload) {
		createRunWithStatus(d, "a", driver.Completed)
		d.CreateEntity("@e@1", "out")
		runs := d.Invoke[protocol.QueryInstancesResponse]("QueryInstances", &protocol.QueryInstancesRequest{
			Query: &protocol.InstanceQuery{FetchInputsAndOutputs: expected != nil},
		})
		testbed.AssertProtoEqual(d, runs.OrchestrationState[0].Output, expected)
		entities := d.Invoke[protocol.QueryEntitiesResponse]("QueryEntities", &protocol.QueryEntitiesRequest{
			Query: &protocol.EntityQuery{IncludeState: expected != nil},
		})
		testbed.AssertProtoEqual(d, entities.Entities[0].SerializedState, expected)
		entity := d.Invoke[protocol.GetEntityResponse]("GetEntity", &protocol.GetEntityRequest{
			InstanceId: "@e@1", IncludeState: expected != nil,
		})
		testbed.AssertProtoEqual(d, entity.Entity.SerializedState, expected)
	})
}

func TestQueryEntitiesFiltersAndPaginates(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		for _, id := range []string{"@car@A", "@cart@A", "@cart@b"} {
			d.CreateEntity(id, "1")
			d.AdvanceTime(time.Minute)
		}
		d.Signal("@new@queued", "op")
		acquireLock(d, "holder", "@new@locked")
		for expected, query := range map[string]*protocol.EntityQuery{
			"@car@A @cart@A @cart@b": {},
			"@car@A @cart@A|@cart@b": {InstanceIdStartsWith: driver.NewPayload("Car"), PageSize: wrapperspb.Int32(2)},
			"@cart@A|@cart@b": {
				InstanceIdStartsWith: driver.NewPayload("@CART@"), PageSize: wrapperspb.Int32(1),
			},
			"@cart@A":                 {InstanceIdStartsWith: driver.NewPayload("Cart@A")},
			"@cart@b":                 {LastModifiedFrom: driver.FromNow(-90 * time.Second)},
			"@car@A":                  {LastModifiedTo: driver.FromNow(-150 * time.Second)},
			"@new@locked @new@queued": {InstanceIdStartsWith: driver.NewPayload("@new"), IncludeTransient: true},
		} {
			if actual := listEntityPages(d, query); actual != expected {
				d.Errorf("%s: got %v, expected %v", query.String(), actual, expected)
			}
		}
	})
}

func TestInvalidPageTokenIsRejected(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		token := driver.NewPayload("not a token!")
		d.AssertRejected(protocol.CodeInvalidArgument, "QueryInstances", &protocol.QueryInstancesRequest{
			Query: &protocol.InstanceQuery{ContinuationToken: token},
		})
		d.AssertRejected(protocol.CodeInvalidArgument, "QueryEntities", &protocol.QueryEntitiesRequest{
			Query: &protocol.EntityQuery{ContinuationToken: token},
		})
		d.AssertRejected(protocol.CodeInvalidArgument, "ListInstanceIds",
			&protocol.ListInstanceIdsRequest{LastInstanceKey: token})
	})
}

// The client here receives at most 4 MiB in a message, as Python does.
func TestPageFitsInFourMiBIfEachRowDoes(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		for i, size := range []int{3 << 19, 3 << 20} {
			payload := strings.Repeat("x", size)
			d.CreateEntity(fmt.Sprint("@e@", i), payload)
			d.Call("StartInstance", &protocol.CreateInstanceRequest{
				InstanceId: fmt.Sprint("a", 1-i),
				Name:       "flow",
				Input:      driver.NewPayload(payload),
			})
		}
		testbed.AssertEqual(d, listEntityPages(d, &protocol.EntityQuery{IncludeState: true}), "@e@0|@e@1")
		testbed.AssertEqual(d, listRunPages(d, &protocol.InstanceQuery{FetchInputsAndOutputs: true}), "a1|a0")
	})
}

func TestLastFullPageHasNoToken(t *testing.T) {
	driver.Simulate(t, func(d *driver.Driver) {
		createSampleRuns(d)
		d.Signal("@a@2", "op")
		testbed.AssertEqual(d, listRunPages(d, &protocol.InstanceQuery{
			InstanceIdPrefix: driver.NewPayload("a"),
			RuntimeStatus:    []protocol.OrchestrationStatus{driver.Completed},
			MaxInstanceCount: 1,
		}), "a1")
		testbed.AssertEqual(d, listEntityPages(d, &protocol.EntityQuery{PageSize: wrapperspb.Int32(1)}), "@a@1")
	})
}
