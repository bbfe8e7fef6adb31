package httpapi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestStartResponseLinksResolve(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		started := api.post("/api/orchestrations/approval", "").assertStatus(202)
		links := decodeBody[acceptedResponse](started).Links
		started.assertHeader("Location", links.Status)
		api.get(links.Status).assertStatus(200, `"status":"running"`, `"name":"approval"`)
		api.get(links.Output).assertStatus(202)
		api.post(strings.Replace(links.Events, "{event}", "answer", 1), `"yes"`).assertStatus(202)
		api.get(links.Output).assertBody(`"yes"`)
		api.get(links.Status).assertStatus(200, `"status":"completed"`, `"output":"yes"`, `"ended":`)

		history := decodeBody[perdure.History](api.get(links.History).assertStatus(200, "eventRaised"))
		testbed.Must(t, newApp().Replay(history))
	})
}

func TestWaitReturnsResultOnlyWithinTimeout(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.post("/api/orchestrations/echo?id=a&wait=5s", "7").
			assertBody("7").assertHeader("Location", origin+"/api/instances/a")
		api.post("/api/orchestrations/echo?id=b&wait=5&delay=1m", "8").assertStatus(202)
		api.get("/api/instances/b?wait=5s").assertStatus(200, `"status":"pending"`, `"scheduled":`)
		api.get("/api/instances/b/history").assertBody("[]")
		api.get("/api/instances/b/output?wait=5s").assertStatus(202)
		api.get("/api/instances/b/output?wait=1m").assertBody("8")
	})
}

func TestFailedOrTerminatedRunReturns422(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.post("/api/orchestrations/shipment?id=a&wait=5s", "").
			assertStatus(422, `"detail":"the carrier is`, `"failure":{"type":"Error"`)
		api.get("/api/instances/a").assertStatus(200, `"status":"failed"`, `"message":"the carrier is`)
		api.startRun("approval", "b")
		api.post("/api/instances/b/terminate?reason=too+late", "").assertStatus(204)
		api.get("/api/instances/b/output").assertStatus(422, "OrchestrationTerminated", "too late")
	})
}

func TestDuplicateIDIsRejectedUnlessReplaced(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("approval", "a")
		api.post("/api/orchestrations/echo?id=a&replace=finished", "1").assertStatus(409, "already exists")
		api.post("/api/orchestrations/echo?id=a&replace=live&wait=5s", "2").assertBody("2")
		api.post("/api/orchestrations/echo?id=a", "3").assertStatus(409)
		api.post("/api/orchestrations/echo?id=a&replace=finished&wait=5s", "4").assertBody("4")
	})
}

func TestStartStoresVersionTagsAndTrace(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		const trace = "00-11111111111111111111111111111111-2222222222222222-01"
		api.post("/api/orchestrations/other?id=a&version=2&tag=team=a,b&tag=url=x=y", "", "Traceparent: "+trace).
			assertStatus(202)
		api.get("/api/instances/a").assertStatus(200, `"version":"2"`, `"tags":{"team":"a,b","url":"x=y"}`)
		api.post("/api/instances/a/terminate", "").assertStatus(204)
		api.get("/api/instances/a/history").assertStatus(200, trace)
	})
}

func TestRunListIsFilteredAndPaginated(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		for _, id := range []string{"a1", "b1", "a2"} {
			api.post("/api/orchestrations/echo?id="+id, `"in"`).assertStatus(202)
			time.Sleep(time.Minute)
		}
		api.startRun("approval", "live")
		api.assertListedIDs("/api/instances?limit=1", "live a2 b1 a1")
		api.assertListedIDs("/api/instances?status=Running,failed", "live")
		api.assertListedIDs("/api/instances?status=failed&status=completed&limit=2", "a2 b1 a1")
		api.assertListedIDs("/api/instances?prefix=a&limit=1", "a1 a2")
		api.assertListedIDs("/api/instances?createdFrom=2000-01-01T01:00:30+01:00&createdTo=2000-01-01T00:01:30Z", "b1")
		api.get("/api/instances?prefix=b&payloads=true").assertStatus(200, `"input":"in","output":"in"`)
		api.get("/api/instances?prefix=none").assertBody(`{"items":[]}`)
	})
}

func TestRepeatedIdempotencyKeyAppliesOnce(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		const key = "Idempotency-Key: order-1"
		first := decodeBody[acceptedResponse](api.post("/api/orchestrations/echo", "1", key).assertStatus(202))
		api.post("/api/orchestrations/ECHO?wait=5s", "2", key).assertBody("1")
		same, err := perdure.Start(t.Context(), api.sdk, echo, nil, perdure.IdempotencyKey("order-1"))
		testbed.Must(t, err)
		api.assertListedIDs("/api/instances?", same.ID())

		api.post("/api/orchestrations/approval?id=a", "", key).assertStatus(202)
		api.post("/api/orchestrations/approval?id=a", "", key).assertStatus(202)
		api.post("/api/instances/a/suspend", "", key).assertStatus(204)
		api.post("/api/instances/a/resume", "", key).assertStatus(204)
		api.post("/api/instances/a/suspend", "", key).assertStatus(204)
		api.assertRunStatus("a", "running")
		for range 2 {
			api.post("/api/instances/a/events/other", "", key).assertStatus(202)
		}
		if events := strings.Count(api.get("/api/instances/a/history").body, "eventRaised"); events != 1 {
			t.Errorf("the run got %d events", events)
		}

		restart := func(id string) string {
			return decodeBody[acceptedResponse](api.post("/api/instances/"+id+"/restart?newId=true", "", key).
				assertStatus(202)).ID
		}
		firstID, repeatedID, otherID := restart(first.ID), restart(first.ID), restart("a")
		if firstID != repeatedID || firstID == otherID {
			t.Errorf("restarts made %s, then %s, and of another run %s", firstID, repeatedID, otherID)
		}
	})
}

func TestEmptyQueryParameterIsIgnored(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.post("/api/orchestrations/echo?id=a&wait=&version=&at=&delay=&tag=&replace=&taskhub=", "").assertStatus(202)
		api.assertListedIDs("/api/instances?status=&limit=&payloads=&createdTo=", "a")
		api.assertListedIDs("/api/instances?status=&status=failed", "")
	})
}
