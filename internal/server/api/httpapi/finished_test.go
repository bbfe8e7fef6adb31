package httpapi_test

import "testing"

func TestFinishedRunRejectsRaiseSuspendAndResume(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("echo", "a")
		for _, action := range []string{"events/answer", "suspend", "resume"} {
			api.post("/api/instances/a/"+action, "").assertStatus(409, "a finished run")
		}
	})
}

func TestEventReachesChildBetweenAttempts(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.deployJobs()
		api.startRun("retryChild", "parent")
		api.post("/api/instances/child/events/answer", `"fail"`).assertStatus(202)
		api.assertRunStatus("child", "failed")
		api.post("/api/instances/child/events/answer", `"second"`).assertStatus(202)
		api.get("/api/instances/parent").assertStatus(200, `"status":"running"`)
		api.get("/api/instances/parent/output?wait=30m").assertStatus(202)
		api.get("/api/instances/parent/output?wait=1h").assertBody(`"second"`)
	})
}

func TestRecursiveTerminateReachesChildOfFinishedRun(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("parent", "a")
		api.post("/api/instances/a/terminate", "").assertStatus(204)
		api.assertRunStatus("child", "running")
		api.post("/api/instances/a/terminate?recursive", "").assertStatus(204)
		api.assertRunStatus("child", "terminated")
	})
}

func TestRejectedRewindReturnsReason(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.deployJobs()
		api.startRun("rejectInput", "a")
		api.post("/api/instances/a/rewind", "").assertStatus(409, "step")
		api.assertRunStatus("a", "failed")
	})
}

func TestRepeatedStartOfPurgedRunReturnsGone(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("echo", "source")
		for _, path := range []string{"/api/orchestrations/echo", "/api/instances/source/restart?newId"} {
			id := decodeBody[acceptedResponse](api.post(path, "", "Idempotency-Key: k").assertStatus(202)).ID
			api.sendRequest("DELETE /api/instances/"+id, "").assertStatus(200)
			api.post(path, "", "Idempotency-Key: k").assertStatus(410, id, "purged")
		}
	})
}
