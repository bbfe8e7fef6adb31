package httpapi_test

import (
	"testing"
	"testing/synctest"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

func TestOperationWithoutCodeIsShownAndSkipped(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		const blocked = `"blocked":{"text":"the operation \"double\", which no connected worker takes",` +
			`"kind":"operation","name":"double","noWorker":true}`
		api.post("/api/entities/counter/a/backlog/skip", "").assertStatus(409, "no blocked operation")
		for _, path := range []string{"a/Double", "a/triple", "b/triple"} {
			api.post("/api/entities/counter/"+path+"?signal", "").assertStatus(202)
		}
		api.post("/api/entities/counter/a/add?signal", "5").assertStatus(202)
		api.get("/api/entities/counter/a/backlog").assertStatus(200, blocked)
		api.get("/api/entities?stateless").assertStatus(200, blocked)
		api.get("/api/overview").
			assertStatus(200, `"name":"counter","operation":"double","ready":1`, `"name":"counter","operation":"triple","ready":1`)
		api.get("/metrics").assertStatus(200, `perdure_work_unserved{kind="entity"} 2`)

		for range 2 {
			api.post("/api/entities/counter/a/backlog/skip", "", "Idempotency-Key: k").assertStatus(204)
		}
		api.get("/api/entities/counter/a/backlog").assertStatus(200, `"length":2`, `"name":"triple"`)
		api.post("/api/entities/counter/a/backlog/skip", "").assertStatus(204)
		api.get("/api/entities/counter/a").assertBody("5")
		api.get("/api/entities/counter/a/backlog").assertBody(`{"length":0,"front":[]}`)
		api.get("/api/failed-signals").assertStatus(200, `"operation":"Double","attempts":0`, `"type":"OperationSkipped"`)
	})
}

func TestSignalBetweenAttemptsShowsNextAttempt(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.deployJobs()
		api.post("/api/entities/job/a/fail?signal", "").assertStatus(202)
		api.get("/api/entities/job/a/backlog").
			assertStatus(200, `"blocked":`, `"until":"2000-01-01T01:00:00`, "attempt 1", "disk full")
	})
}

func TestPutRejectsUndecodableStateByFieldName(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.deployJobs()
		api.sendRequest("PUT /api/entities/job/a", `{"Tries":"3"}`).assertStatus(400, "Tries")
		api.get("/api/entities/job/a").assertStatus(404)
	})
}

func TestPutAndDeleteRepairStalledEntity(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		for _, key := range []string{"put", "delete"} {
			api.sendRequest("PUT /api/entities/job/"+key, `{"Tries":"3"}`).assertStatus(204) // no worker can check it yet
			api.post("/api/entities/job/"+key+"/attempt?signal", "").assertStatus(202)
		}
		api.deployJobs()
		api.get("/api/entities/job/put/backlog").assertStatus(200, `"blocked":`, `"stalled":`, "Tries")

		api.sendRequest("PUT /api/entities/job/put", `{"Tries":3}`).assertStatus(204)
		api.get("/api/entities/job/put").assertBody(`{"Tries":4}`)
		api.sendRequest("DELETE /api/entities/job/delete", "").assertStatus(204)
		api.get("/api/entities/job/delete").assertBody(`{"Tries":1}`)
	})
}

// subscribeWorker connects a worker that receives the tasks that match filters, and never completes them.
func (api *apiClient) subscribeWorker(filters *protocol.WorkItemFilters) transport.Pipe {
	worker := api.engine.Node().Open(protocol.DefaultHub)
	call := &protocol.Request_Subscribe{Subscribe: &protocol.GetWorkItemsRequest{WorkItemFilters: filters}}
	testbed.Must(api.t, worker.Send([]*protocol.Request{{Id: 1, Call: call}}))
	return worker
}

// parkJob signals the entity job/key, and disconnects every worker that receives its batch until it is parked.
func (api *apiClient) parkJob(key string) {
	api.post("/api/entities/job/"+key+"/attempt?signal", "").assertStatus(202)
	filters := &protocol.WorkItemFilters{Entities: []*protocol.EntityFilter{{Name: "job"}}}
	for !decodeBody[struct{ Blocked struct{ Parked bool } }](api.get("/api/entities/job/" + key + "/backlog")).Blocked.Parked {
		worker := api.subscribeWorker(filters)
		for hasWork := false; !hasWork; {
			replies, err := worker.Recv()
			testbed.Must(api.t, err)
			for _, response := range replies {
				hasWork = hasWork || response.GetWork() != nil
			}
		}
		worker.Close()
		synctest.Wait()
	}
}

func TestPutAndDeleteRepairParkedEntity(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		for _, key := range []string{"put", "delete"} {
			api.sendRequest("PUT /api/entities/job/"+key, `{"Tries":100}`).assertStatus(204)
			api.parkJob(key)
		}
		api.deployJobs()
		api.sendRequest("PUT /api/entities/job/put", `{"Tries":3}`).assertStatus(204)
		api.get("/api/entities/job/put").assertBody(`{"Tries":4}`)
		api.sendRequest("DELETE /api/entities/job/delete", "").assertStatus(204)
		api.get("/api/entities/job/delete").assertBody(`{"Tries":1}`)
		api.get("/api/parked").assertBody(`{"items":[]}`)
	})
}

func TestStalledActivityIsShownOnRunAndWait(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.deployJobs()
		api.post("/api/orchestrations/printText?id=a", `"text"`).assertStatus(202)
		api.get("/api/instances/a").assertStatus(200, `"status":"running"`, `"stalled":`, "decoding the input")
		api.get("/api/instances/a/waits").assertStatus(200, `"kind":"activity"`, `"stalled":`, "decoding the input")
	})
}

func TestRepeatedRepairPreservesLaterOperations(t *testing.T) {
	for _, repair := range []struct{ method, body, expectedState string }{
		{method: "PUT", body: `{"Tries":3}`, expectedState: `{"Tries":4}`},
		{method: "DELETE", expectedState: `{"Tries":1}`},
	} {
		t.Run(repair.method, func(t *testing.T) {
			simulateAPI(t, func(_ *testing.T, api *apiClient) {
				const path = "/api/entities/job/a"
				api.sendRequest("PUT "+path, `{"Tries":"3"}`).assertStatus(204) // no worker can check it yet
				api.post(path+"/attempt?signal", "").assertStatus(202)
				api.deployJobs()
				api.get(path+"/backlog").assertStatus(200, `"stalled":`)

				for range 2 {
					api.sendRequest(repair.method+" "+path, repair.body, "Idempotency-Key: repair").assertStatus(204)
					api.get(path).assertBody(repair.expectedState)
				}

				api.sendRequest(repair.method+" "+path, repair.body, "Idempotency-Key: other").assertStatus(204)
				if state := api.get(path).body; state == repair.expectedState {
					api.t.Errorf("the state is still %s after a %s with a different key", state, repair.method)
				}
			})
		})
	}
}
