package httpapi_test

import (
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const (
	adminHeader  = "Authorization: Bearer admin"
	readerHeader = "Authorization: Bearer reader"
	shopHeader   = "Authorization: Bearer shop"
)

func simulateAPIWithTokens(t *testing.T, test func(*testing.T, *apiClient)) {
	tokens := new(auth.Tokens)
	for token, grant := range map[string]auth.Grant{"admin": {}, "reader": {ReadOnly: true}, "shop": {Hub: "shop"}} {
		testbed.Must(t, tokens.Add(token, grant))
	}
	simulateAPIWithGuard(t, httpguard.Config{Tokens: tokens}, test)
}

func TestEveryEndpointEnforcesTokenGrant(t *testing.T) {
	simulateAPIWithTokens(t, func(_ *testing.T, api *apiClient) {
		forEachEndpoint(api, func(line, body string) {
			api.sendRequest(line, body).assertStatus(401).assertHeader("WWW-Authenticate", "Bearer")
			api.sendRequest(line, body, shopHeader, "Taskhub: other").assertStatus(403, "task hub")
			if actual := api.sendRequest(line, body, readerHeader); !strings.HasPrefix(line, "GET") {
				actual.assertStatus(403, "only reading")
			} else if actual.status != 404 {
				actual.assertStatus(200)
			}
		})
		api.get("/healthz").assertBody("ok\n")
		api.get("/metrics").assertStatus(401)
		api.get("/metrics", shopHeader).assertStatus(403)
		api.get("/metrics", readerHeader).assertStatus(200)
	})
}

func TestTaskHubsAreIsolated(t *testing.T) {
	simulateAPIWithTokens(t, func(_ *testing.T, api *apiClient) {
		run := decodeBody[acceptedResponse](api.post("/api/orchestrations/echo?id=a", "", adminHeader, "Taskhub: Shop").
			assertStatus(202))
		api.post("/api/orchestrations/echo?id=b", "", adminHeader).assertStatus(202)
		api.get(run.Links.Status, adminHeader).assertStatus(200)
		api.get("/api/instances/a", adminHeader).assertStatus(404)
		api.get("/api/instances/a", shopHeader).assertStatus(200)
		api.get("/api/overview", shopHeader).assertStatus(200, `"workers":[]`)
		api.get("/api/hubs", adminHeader).assertBody(`{"items":[{"name":"default"},{"name":"shop"}]}`)
		api.get("/api/hubs", shopHeader).assertBody(`{"items":[{"name":"shop"}]}`)
	})
}

func TestStoppedEngineReturns503OnEveryEndpoint(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		testbed.Must(t, api.engine.Node().Close())
		forEachEndpoint(api, func(line, body string) {
			api.sendRequest(line, body).assertStatus(503).assertHeader("Retry-After", "1")
		})
		api.get("/metrics").assertStatus(200, "\nperdure_up 0\n", "perdure_store_commits_total")
	})
}
