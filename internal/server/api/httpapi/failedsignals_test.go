package httpapi_test

import (
	"strconv"
	"testing"
)

type failedSignalPage struct {
	Items []struct{ ID string }
	Next  string
}

func TestFailedSignalsAreListedRetriedAndDiscarded(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		const path = "/api/entities/counter/a%2Fb/failed-signals"
		api.post("/api/entities/counter/a%2Fb/add?signal", "-9007199254740993").assertStatus(202)
		api.post("/api/entities/counter/a%2Fb/add?signal", "one", "Content-Type: text/plain").assertStatus(202)
		api.post("/api/entities/counter/other/add?signal", "-1").assertStatus(202)
		api.get("/api/failed-signals").
			assertStatus(200, `"name":"counter","key":"a/b"`, `"key":"other"`, `"operation":"add","attempts":1`,
				`"type":"Negative"`, `"input":-9007199254740993`, `"inputText":"one"`, "decoding the input")
		api.get("/metrics").assertStatus(200, "\nperdure_signals_failed_total 3\n")
		signals := decodeBody[failedSignalPage](api.get(path).assertStatus(200)).Items
		if len(signals) != 2 {
			t.Fatalf("the entity has %d failed signals, expected 2", len(signals))
		}

		api.sendRequest("PUT /api/entities/counter/a%2Fb", "9007199254740994").assertStatus(204)
		for range 2 {
			api.post(path+"/"+signals[0].ID+"/retry", "", "Idempotency-Key: k").assertStatus(202)
			api.sendRequest("DELETE "+path+"/"+signals[1].ID, "", "Idempotency-Key: k").assertStatus(204)
		}
		api.get("/api/entities/counter/a%2Fb").assertBody("1")
		api.get(path).assertBody(`{"items":[]}`)
		api.post(path+"/"+signals[0].ID+"/retry", "").assertStatus(404, "no failed signal")
		api.sendRequest("DELETE "+path+"/unknown", "", "Idempotency-Key: k").assertStatus(404, "no failed signal")
	})
}

func TestFailedSignalsArePaginated(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		for index := range 101 {
			api.post("/api/entities/counter/"+strconv.Itoa(index)+"/add?signal", "-1").assertStatus(202)
		}
		first := decodeBody[failedSignalPage](api.get("/api/failed-signals").assertStatus(200))
		second := decodeBody[failedSignalPage](api.get("/api/failed-signals?cursor=" + first.Next).assertStatus(200))
		if len(first.Items) != 100 || len(second.Items) != 1 || second.Next != "" {
			t.Errorf("got pages of %d and %d signals and the cursor %q, expected 100, 1 and none",
				len(first.Items), len(second.Items), second.Next)
		}
	})
}
