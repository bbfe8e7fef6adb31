package httpapi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

func TestSuspendedRunContinuesAfterResume(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("approval", "a")
		api.post("/api/instances/a/suspend?reason=audit", "").assertStatus(204)
		api.post("/api/instances/a/events/answer", `"yes"`).assertStatus(202)
		api.assertRunStatus("a", "suspended")
		api.post("/api/instances/a/resume", "{}").assertStatus(204)
		api.assertRunStatus("a", "completed")
		api.get("/api/instances/a/history").assertStatus(200, "audit")
	})
}

func TestRewindRequiresFailedRun(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.post("/api/orchestrations/shipment?id=a&wait=5s", "").assertStatus(422)
		api.post("/api/instances/a/rewind", "").assertStatus(204)
		api.get("/api/instances/a/output").assertBody(`"shipped"`)
		api.post("/api/instances/a/rewind", "").assertStatus(409)
	})
}

func TestRestartReplacesFinishedRun(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("approval", "a")
		api.post("/api/instances/a/restart", "").assertStatus(409)
		api.post("/api/instances/a/terminate", "").assertStatus(204)
		api.post("/api/instances/a/restart", "").assertStatus(202, `"id":"a"`)
		api.assertRunStatus("a", "running")
	})
}

func TestRecursiveTerminateAndPurgeIncludeChildren(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("parent", "a")
		api.get("/api/instances/child").assertStatus(200, `"parentId":"a"`)
		api.sendRequest("DELETE /api/instances/a", "").assertStatus(409, "only a finished run")
		api.post("/api/instances/a/terminate?recursive=true", "").assertStatus(204)
		api.assertRunStatus("child", "terminated")
		api.sendRequest("DELETE /api/instances/a?recursive=true", "").assertBody(`{"deleted":2}`)
		api.assertListedIDs("/api/instances?", "")
	})
}

func TestUnknownRunReturns404OnEveryEndpoint(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		forEachEndpoint(api, func(line, body string) {
			if strings.Contains(line, "/id") {
				api.sendRequest(line, body).assertStatus(404, `\"id\"`)
			}
		})
		api.get("/api/instances/id?wait=5s").assertStatus(404)
	})
}

func TestBulkTerminateAndPurge(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		for _, id := range []string{"a", "b", "c", "live"} {
			api.startRun("approval", id)
			time.Sleep(time.Minute)
		}
		api.startRun("echo", "done")
		api.post("/api/bulk/terminate", `{"ids":["a","b","c","done"]}`).assertBody(`{"skipped":["done"]}`)
		api.post("/api/bulk/purge", `{"ids":["c","live"]}`).assertBody(`{"deleted":1}`)
		api.post("/api/bulk/purge", `{"createdTo":"2000-01-01T00:00:30Z"}`).assertBody(`{"deleted":1}`)
		api.post("/api/bulk/purge", `{"status":["completed"]}`).assertBody(`{"deleted":1}`)
		api.assertListedIDs("/api/instances?", "live b")
		api.post("/api/bulk/purge", `{"all":true}`).assertBody(`{"deleted":1}`)
	})
}

func TestAmbiguousPurgeDeletesNothing(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("echo", "done")
		api.sendRequest("PUT /api/entities/counter/a", "1").assertStatus(204)
		for _, body := range []string{
			"", "{}", "null", `{"all":true}}`, `{"status":[]}`, `{"status":["running"]}`, `{"createdTo":""}`, `{"createdTo":null}`,
			`{"all":true,"name":"other"}`, `{"all":true,"status":["failed"]}`, `{"all":true,"ids":[]}`, `{"ids":["@counter@a"]}`,
		} {
			api.post("/api/bulk/purge", body).assertStatus(400)
		}
		for _, body := range []string{`{"ids":[]}`, `{"createdTo":"0001-01-01T00:00:00Z"}`} {
			api.post("/api/bulk/purge", body).assertBody(`{"deleted":0}`)
		}
		api.sendRequest("DELETE /api/instances/@counter@a", "").assertStatus(404)
		api.sendRequest("DELETE /api/instances/", "").assertStatus(404)
		api.assertRunStatus("done", "completed")
		api.get("/api/entities/counter/a").assertBody("1")
	})
}

func TestParkedTaskIsListedAndRetried(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("printing", "a")
		api.get("/api/instances/a/waits").
			assertStatus(200, `"kind":"activity"`, `"noWorker":true`, "which no connected worker takes")
		api.get("/api/overview").
			assertStatus(200, `{"kind":"activity","name":"print","ready":1,"running":0,"workers":0}`, `"takes":["approval"`)

		filters := &protocol.WorkItemFilters{Activities: []*protocol.ActivityFilter{{Name: "print"}}}
		for range 20 {
			crashingWorker := api.subscribeWorker(filters)
			time.Sleep(time.Second)
			crashingWorker.Close()
		}
		api.get("/api/parked").assertStatus(200, `"id":"a","kind":"activity","name":"print"`)
		api.get("/api/instances/a/waits").assertStatus(200, `"parked":true`)
		api.get("/metrics").assertStatus(200, "\nperdure_work_parked_total 1\n")
		api.post("/api/parked/a/retry", "").assertStatus(204)
		api.assertListedIDs("/api/parked?", "")
	})
}
