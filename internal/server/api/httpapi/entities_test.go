package httpapi_test

import (
	"net/url"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestCallReturnsResultOrFailure(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.get("/api/entities/counter/a").assertStatus(404, "@counter@a")
		api.post("/api/entities/Counter/a/add", "9007199254740993").
			assertBody("9007199254740993").assertHeader("Content-Type", "application/json")
		api.post("/api/entities/counter/a/add", "-9007199254740994").
			assertStatus(422, `"detail":"Negative"`, `"type":"Negative"`)
		api.post("/api/entities/counter/a/add", `"one"`).assertStatus(422, "decoding the input")
		api.get("/api/entities/counter/a").assertBody("9007199254740993")
		api.post("/api/entities/counter/a/delete", "").assertBody("")
		api.get("/api/entities/counter/a").assertStatus(404)
	})
}

func TestSignalRunsAtScheduledTime(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.post("/api/entities/counter/a/add?signal", "1").assertStatus(202)
		api.post("/api/entities/counter/a/add?delay=1d", "10").assertStatus(202)
		api.post("/api/entities/counter/a/add?signal=true&at=2000-01-03T00:00:00Z", "100").assertStatus(202)
		time.Sleep(time.Minute)
		for _, expected := range []string{"1", "11", "111"} {
			api.get("/api/entities/counter/a").assertBody(expected)
			time.Sleep(24 * time.Hour)
		}
	})
}

func TestRepeatedOperationIsDeduplicated(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		for range 2 {
			api.post("/api/entities/counter/a/add", "1", "Idempotency-Key: call").assertBody("1")
			api.post("/api/entities/counter/a/add?signal=true", "10", "Idempotency-Key: signal").assertStatus(202)
		}
		api.get("/api/entities/counter/a").assertBody("11")
	})
}

func TestTimedOutCallIsRetriedWithItsKey(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		api.sendRequest("PUT /api/entities/counter/a", "1").assertStatus(204)
		api.post("/api/orchestrations/lockHolder?id=run", `"a"`).assertStatus(202)
		timedOut := api.post("/api/entities/counter/a/add?wait=2s", "1")
		key := "Idempotency-Key: " + timedOut.header.Get("Idempotency-Key")
		timedOut.assertStatus(504, key)

		api.get("/api/entities/counter/a/backlog").
			assertStatus(200, `"lockedBy":"run","transaction":true,"length":1,"front":[{"operation":"add"}]`)
		api.sendRequest("DELETE /api/entities/counter/a", "").assertStatus(409, "locked")
		api.sendRequest("PUT /api/entities/counter/a", "5").assertStatus(409, "locked")
		api.post("/api/instances/run/events/answer", "").assertStatus(202)
		api.post("/api/entities/counter/a/add", "1", key).assertBody("2")
	})
}

func TestEntitiesAreListedAndDeleted(t *testing.T) {
	simulateAPI(t, func(_ *testing.T, api *apiClient) {
		for _, path := range []string{"counter/a1", "counter/a2", "counter/b", "counters/c"} {
			api.sendRequest("PUT /api/entities/"+path, "1").assertStatus(204)
			time.Sleep(time.Minute)
		}
		api.post("/api/entities/idle/d/op?signal=true", "").assertStatus(202)
		api.assertListedIDs("/api/entities?limit=1", "a1 a2 b c")
		api.assertListedIDs("/api/entities?stateless=true&prefix=idle", "d")
		api.assertListedIDs("/api/entities/Counter?", "a1 a2 b")
		api.assertListedIDs("/api/entities/counter?prefix=a&modifiedFrom=2000-01-01T00:00:30Z", "a2")
		api.get("/api/entities/counters?payloads=true").assertStatus(200, `"name":"counters"`, `"state":1`)
		api.get("/api/entities/idle/d/backlog").assertStatus(200, `"noWorker":true`)

		api.sendRequest("DELETE /api/entities/counter/b", "").assertStatus(204)
		api.sendRequest("DELETE /api/entities/counter/b", "").assertStatus(404)
	})
}

var escapedByText = map[string]string{
	"a/b":     "a%2Fb",
	"/":       "%2F",
	"a%2Fb":   "a%252Fb",
	"..":      "%2E%2E",
	"é/ ?#+@": "é%2F%20%3F%23+@",
}

func TestEntityKeyAcceptsAnyText(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		assertKeyRoundTrips := func(key, escaped string) {
			api.post("/api/entities/counter/"+escaped+"/add", "1").assertBody("1")
			api.get("/api/entities/counter/" + escaped).assertBody("1")
			_, found, err := perdure.Read(t.Context(), api.sdk, counters.Key(key))
			if testbed.Must(t, err); !found {
				t.Errorf("%s did not reach the key %q", escaped, key)
			}
		}
		for key, escaped := range escapedByText {
			assertKeyRoundTrips(key, escaped)
		}
		assertKeyRoundTrips("", "")
	})
}

func TestRunLinksEscapeAnyID(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		for id := range escapedByText {
			run := decodeBody[acceptedResponse](api.post("/api/orchestrations/approval?id="+url.QueryEscape(id), "").
				assertStatus(202))
			link, err := url.Parse(run.Links.Terminate)
			testbed.Must(t, err)
			api.post(link.ResolveReference(link).String(), "").assertStatus(204) // resolves dot segments, as a browser does
			if actual := decodeBody[acceptedResponse](api.get(run.Links.Status).
				assertStatus(200, "terminated")).ID; actual != id {
				t.Errorf("the link for %q leads to %q", id, actual)
			}
		}
	})
}
