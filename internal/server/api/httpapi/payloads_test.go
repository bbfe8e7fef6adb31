package httpapi_test

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestPayloadsPassByteForByte(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.allowDuplicateNames = true
		const payload = " {\"z\": 123456789012345678901234567890,\r\n \"a\": [1.10, 1e2, \"<\\u00e9é&>\"], \"z\": null}\n"
		api.post("/api/orchestrations/other?id=a", payload).assertStatus(202)
		api.get("/api/instances/a/input").assertBody(payload).assertHeader("Content-Type", "application/json")
		api.get("/api/instances/a").assertStatus(200, `"input":`+payload)
		api.get("/api/instances?payloads=true").assertStatus(200, `"input":`+payload)
		api.sendRequest("PUT /api/entities/note/a", payload).assertStatus(204)
		api.get("/api/entities/note/a").assertBody(payload)
		api.get("/api/entities?payloads=true").assertStatus(200, `"state":`+payload)
	})
}

func TestNonJSONPayloadIsServedAsText(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		for _, payload := range []string{"<html><script>alert(1)</script>", `1,"status":"completed"`} {
			api.post("/api/orchestrations/other?id=a&replace=live", payload, "Content-Type: text/html").assertStatus(202)
			api.get("/api/instances/a/input", "Accept: text/html").assertBody(payload).
				assertHeader("Content-Type", "text/plain; charset=utf-8").assertHeader("X-Content-Type-Options", "nosniff").
				assertHeader("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
			run := decodeBody[struct{ InputText, Status string }](api.get("/api/instances/a"))
			if run.InputText != payload || run.Status != "pending" {
				t.Errorf("%s was returned as %+v", payload, run)
			}
		}
	})
}

func TestBodySizeLimitIsExact(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		full := `"` + strings.Repeat("x", 4<<20-2) + `"`
		api.sendRequest("PUT /api/entities/note/a", full, "Content-Type: text/plain").assertStatus(204)
		api.sendRequest("PUT /api/entities/note/a", full+" ").assertStatus(413, "4194304")

		chunked, recorder := newRequest(t, origin, "PUT /api/entities/note/a", full+" ", nil), httptest.NewRecorder()
		chunked.ContentLength = -1
		if api.handler.ServeHTTP(recorder, chunked); recorder.Code != 413 {
			t.Errorf("a body of unknown length got %d", recorder.Code)
		}
	})
}

func TestInvalidRequestIsRejectedWithoutSideEffects(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		for line, cause := range map[string]string{
			"POST /api/orchestrations/echo?wait=soon":                        `wait: \"soon\" is not a time`,
			"POST /api/orchestrations/echo?wait=2h":                          "limit of 1h",
			"POST /api/orchestrations/echo?delay=-1s":                        "is not a time",
			"POST /api/orchestrations/echo?at=tomorrow":                      "such as 2030",
			"POST /api/orchestrations/echo?delay=1s&at=2030-01-01T00:00:00Z": "not both",
			"POST /api/orchestrations/echo?id=a&id=b":                        "more than once",
			"POST /api/orchestrations/echo?id":                               "needs a value",
			"POST /api/orchestrations/echo?id=100%":                          "malformed",
			"POST /api/orchestrations/echo?id=@a":                            "reserved for entities",
			"POST /api/orchestrations/echo?id=%FF":                           "UTF-8",
			"POST /api/orchestrations/echo?tag=a":                            "name=value",
			"POST /api/orchestrations/echo?replace=yes":                      "finished, live",
			"POST /api/orchestrations/echo?taskhub=%00":                      "control character",
			"POST /api/orchestrations/":                                      "name is empty",
			"POST /api/entities/counter/a/add?singal=true":                   "only taskhub, signal",
			"POST /api/entities/counter/a/add?signal=true&wait=1s":           "no result",
			"POST /api/entities/counter/a/add?wait=0":                        "above zero",
			"POST /api/entities/counter@a/b/add":                             "without an @",
			"POST /api/entities/counter/" + strings.Repeat("k", 99) + "/add": "the limit is 100",
			"PUT /api/entities/counter/a":                                    "use DELETE",
			"GET /api/instances?status=done":                                 "pending, running",
			"GET /api/instances?limit=1001":                                  "1000",
			"GET /api/instances?limit=0":                                     "between 1 and 1000",
			"GET /api/instances?payloads=maybe":                              "true or false",
			"GET /api/instances?status":                                      "needs a value",
			"GET /api/instances?taskhub=a&taskhub=b":                         "more than once",
			"POST /api/instances/a/suspend?reason=%FF":                       "UTF-8",
			"GET /api/instances?cursor=***":                                  "token",
		} {
			api.sendRequest(line, "", "Accept: text/html").assertStatus(400, cause)
		}
		api.post("/api/orchestrations/echo", "{name: 1}").assertStatus(400, "at byte 2")
		api.post("/api/orchestrations/echo", "\uFEFF{}").assertStatus(400, "byte order mark")
		api.post("/api/orchestrations/echo", "\"\xFF\"").assertStatus(400, "UTF-8")
		api.post("/api/instances/a/terminate", `{"recursive":true}`).assertStatus(400, "query parameters")
		api.get("/api/entities/counter/a/b/c").assertStatus(404, "%2F")
		api.get("/api/entities/counter/a/add").assertStatus(405).assertHeader("Allow", "POST")
		api.get("/api/hubs").assertBody(`{"items":[]}`)
	})
}

func TestUndecodableInputFailsRunWithoutStall(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.post("/api/orchestrations/lockHolder?wait=1s", "5").assertStatus(422, "decoding the input")
		api.startRun("approval", "a")
		api.post("/api/instances/a/events/answer", "5").assertStatus(202)
		api.get("/api/instances/a/output").assertStatus(422, "decoding")
	})
}

func TestInvalidUnicodeIsRejectedNotReplaced(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.startRun("approval", "%EF%BF%BD")
		api.post("/api/instances/%EF%BF%BD/terminate?reason=%FF", "").assertStatus(400, "UTF-8")
		api.post("/api/bulk/terminate", "{\"ids\":[\"\xFF\"]}").assertStatus(400, "UTF-8")
		api.post("/api/bulk/terminate", `{"ids":["\ud800"]}`).assertStatus(400, "surrogate")
		api.post("/api/bulk/terminate", `{"ids":["\ufffd"],"ids":[]}`).assertStatus(400, "duplicate")
		for _, line := range []string{
			"POST /api/instances/%EF%BF%BD/events/answer",
			"POST /api/entities/note/a/set",
			"PUT /api/entities/note/a",
		} {
			api.sendRequest(line, "\"\xFF\"").assertStatus(400, "UTF-8")
		}
		api.assertRunStatus("%EF%BF%BD", "running")
	})
}
