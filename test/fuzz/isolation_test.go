package fuzz_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/dashboard"
	"github.com/perdure-dev/perdure/internal/server/api/httpapi"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// No generated request names this run or entity.
const canaryID, canaryEntity = "the-canary-run", "canaries"

// checkFaultIsolation calls injectFaults, and then requires that an operator can read and purge all that it
// created, and that the canary runs complete.
func checkFaultIsolation(t *testing.T, cacheBytes int, injectFaults func(*rawClient)) {
	simulate(t, node.Config{Limits: smallLimits, CacheBytes: cacheBytes}, func(c *rawClient) {
		finishCanary := c.startCanary(hub, canaryID, canaryEntity)
		finishOtherHubCanary := c.startCanary(otherHub, "a", "e") // uses the same ids as the generated requests
		injectFaults(c)
		finishOtherHubCanary()
		c.readAllRuns()
		c.getAllPages()
		c.restartEngine()
		finishCanary()
		c.terminateAndPurgeAll()
	})
}

func (c *rawClient) listRuns() []*protocol.OrchestrationState {
	query := &protocol.InstanceQuery{FetchInputsAndOutputs: true, MaxInstanceCount: 1000}
	return c.mustCall(&protocol.Request_QueryInstances{QueryInstances: &protocol.QueryInstancesRequest{Query: query}}).
		GetInstances().OrchestrationState
}

func (c *rawClient) listEntities() []*protocol.EntityMetadata {
	query := &protocol.EntityQuery{IncludeState: true, IncludeTransient: true}
	return c.mustCall(&protocol.Request_QueryEntities{QueryEntities: &protocol.QueryEntitiesRequest{Query: query}}).
		GetEntities().Entities
}

func (c *rawClient) readAllRuns() {
	c.mustCall(&protocol.Request_ListIds{ListIds: new(protocol.ListInstanceIdsRequest)})
	c.mustCall(&protocol.Request_ListParked{ListParked: new(protocol.ListParkedRequest)})
	for _, run := range c.listRuns() {
		c.mustCall(&protocol.Request_History{
			History: &protocol.StreamInstanceHistoryRequest{InstanceId: run.InstanceId},
		})
		c.mustCall(&protocol.Request_GetWaits{GetWaits: &protocol.GetInstanceRequest{InstanceId: run.InstanceId}})
	}
}

func (c *rawClient) newHTTPHandler() http.Handler {
	guard, err := httpguard.New(httpguard.Config{})
	testbed.Must(c, err)
	return httpapi.NewHandler(c.fixture.Node(), guard, dashboard.New(c.fixture.Node(), guard))
}

func (c *rawClient) getAllPages() {
	paths := []string{
		"/", "/runs", "/entities", "/parked", "/metrics", "/api/instances?payloads=true", "/api/entities",
		"/api/parked", "/api/overview",
	}
	for _, run := range c.listRuns() {
		if id := run.InstanceId; id != canaryID {
			page, api := "/run?id="+url.QueryEscape(id), "/api/instances/"+url.PathEscape(id)
			paths = append(paths, page, page+"&view=events", api, api+"/history", api+"/waits")
		}
	}
	for _, entity := range c.listEntities() {
		if name, key, _ := protocol.SplitEntityID(entity.InstanceId); name != canaryEntity {
			paths = append(paths, "/entity?id="+url.QueryEscape(entity.InstanceId),
				"/api/entities/"+url.PathEscape(name)+"/"+url.PathEscape(key)+"/backlog")
		}
	}
	handler := c.newHTTPHandler()
	for _, path := range paths {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil))
		if response.Code != http.StatusOK || strings.HasPrefix(path, "/api/") && !json.Valid(response.Body.Bytes()) {
			c.Fatalf("GET %s returned %d: %.3000s", path, response.Code, response.Body)
		}
	}
}

// terminateAndPurgeAll rewinds the failed runs, lets timers fire, and then terminates and purges every run. No
// lock may remain.
func (c *rawClient) terminateAndPurgeAll() {
	for _, run := range c.listRuns() {
		if run.OrchestrationStatus == protocol.OrchestrationStatus_FAILED {
			c.tryCall(&protocol.Request_Rewind{Rewind: &protocol.RunControlRequest{InstanceId: run.InstanceId}})
		}
	}
	worker := c.connect(hub)
	worker.send(newSubscribeCall(true))
	testbed.AdvanceTime(2 * durations[len(durations)-1])
	worker.readReplies()
	c.readAllRuns()
	for _, run := range c.listRuns() {
		c.tryCall(&protocol.Request_Terminate{
			Terminate: &protocol.TerminateRequest{InstanceId: run.InstanceId, Recursive: true},
		})
	}
	// An unlock queues behind its holder's operations.
	for worker.readReplies(); len(worker.work) > 0; worker.work = worker.work[1:] {
		if item := worker.work[0]; item.GetEntityRequestV2() != nil {
			worker.send(&protocol.Request_CompleteBatch{CompleteBatch: &protocol.EntityBatchResult{
				CompletionToken: item.CompletionToken, Results: []*protocol.OperationResult{
					protocol.NewSuccessResult(nil),
				},
			}})
		}
	}
	allRuns := &protocol.PurgeInstancesRequest_PurgeInstanceFilter{
		PurgeInstanceFilter: new(protocol.PurgeInstanceFilter),
	}
	c.mustCall(&protocol.Request_Purge{Purge: &protocol.PurgeInstancesRequest{Request: allRuns, Recursive: true}})
	if remaining := c.listRuns(); len(remaining) > 0 {
		c.Errorf("these runs could not be terminated and purged: %v", remaining)
	}
	for _, entity := range c.listEntities() {
		if entity.LockedBy != nil {
			c.Errorf("a lock has outlived its holder: %v", entity)
		}
	}
}
