package httpapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var documentRouter struct {
	once   sync.Once
	routes routers.Router
}

func loadDocument(api *apiClient) *openapi3.T {
	recorder := httptest.NewRecorder()
	api.handler.ServeHTTP(recorder, newRequest(api.t, origin, "GET /openapi.json", "", nil))
	document, err := openapi3.NewLoader().LoadFromData(recorder.Body.Bytes())
	testbed.Must(api.t, err)
	return document
}

func validateResponse(api *apiClient, request *http.Request, actual response) {
	api.t.Helper()
	documentRouter.once.Do(func() {
		var err error
		documentRouter.routes, err = gorillamux.NewRouter(loadDocument(api))
		testbed.Must(api.t, err)
	})
	route, parameters, err := documentRouter.routes.FindRoute(request)
	if err != nil { // not a part of the API, or with an empty key, which OpenAPI cannot describe
		return
	}
	body := actual.body
	if api.allowDuplicateNames && json.Valid([]byte(body)) {
		body = removeDuplicateNames(api.t, body)
	}
	err = openapi3filter.ValidateResponse(api.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{
			Request:    request,
			PathParams: parameters,
			Route:      route,
		},
		Status:  actual.status,
		Header:  actual.header,
		Body:    io.NopCloser(strings.NewReader(body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	})
	if err != nil {
		api.t.Errorf("%.200s: openapi.json does not allow %d %.300s: %.1000v",
			actual.requestLine, actual.status, actual.body, err)
	}
}

// removeDuplicateNames re-encodes the JSON text in body with only the last value of each object member name.
// The API returns payloads verbatim, and openapi3filter rejects duplicate names before it checks the schema.
func removeDuplicateNames(t testing.TB, body string) string {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	var value any
	testbed.Must(t, decoder.Decode(&value))
	encoded, err := json.Marshal(value)
	testbed.Must(t, err)
	return string(encoded)
}

func TestOpenAPIDocumentIsValid(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) { testbed.Must(t, loadDocument(api).Validate(t.Context())) })
}

func TestOpenAPIDocumentAllowsValidRequests(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		for _, sample := range []struct{ line, body string }{
			{"POST /api/orchestrations/echo?id=a&wait=5s&tag=a=1&tag=b=2&replace=live", `{"n":1}`},
			{"POST /api/entities/counter/a%2Fb/add?delay=1m&taskhub=shop", "1"},
			{"PUT /api/entities/counter/a", "5"},
			{"GET /api/instances?status=failed&status=completed&createdFrom=2000-01-01T00:00:00Z&limit=5", ""},
			{"POST /api/bulk/terminate", `{"ids":["a"],"reason":"test"}`},
			{"POST /api/bulk/purge", `{"status":["failed"],"createdTo":"2000-01-01T00:00:00Z"}`},
		} {
			headers := []string{"Content-Type: application/json"}
			if actual := api.sendRequest(sample.line, sample.body, headers...); actual.status >= 300 {
				t.Errorf("%s: %s", sample.line, actual.body)
			}
			request := newRequest(t, origin, sample.line, sample.body, headers)
			route, parameters, err := documentRouter.routes.FindRoute(request)
			testbed.Must(t, err)
			testbed.Must(t, openapi3filter.ValidateRequest(t.Context(), &openapi3filter.RequestValidationInput{
				Request: request, PathParams: parameters, Route: route,
				Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
			}))
		}
	})
}

// forEachEndpoint calls visit with a request for each operation of the document.
func forEachEndpoint(api *apiClient, visit func(line, body string)) {
	fill := strings.NewReplacer("{", "", "}", "")
	for path, item := range loadDocument(api).Paths.Map() {
		for method, operation := range item.Operations() {
			body := ""
			if operation.RequestBody != nil {
				body = `{"ids":["id"]}`
			}
			visit(method+" "+fill.Replace(path), body)
		}
	}
}

// TestEveryDocumentedResponseOccurs complements validateResponse, which rejects an undocumented response.
func TestEveryDocumentedResponseOccurs(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		observed := map[string]bool{}
		send := func(line, body string) {
			actual := api.sendRequest(line, body)
			route, _, err := documentRouter.routes.FindRoute(newRequest(t, origin, line, body, nil))
			testbed.Must(t, err)
			observed[route.Operation.OperationID+" "+strconv.Itoa(actual.status)] = true
		}
		api.parkJob("a")
		for _, sample := range [][2]string{
			{"POST /api/orchestrations/echo?id=completed&wait=1s", "1"},
			{"POST /api/orchestrations/shipment?id=failed&wait=1s"},
			{"POST /api/orchestrations/approval?id=id"},
			{"GET /api/instances/completed/output"},
			{"GET /api/instances/failed/output"},
			{"POST /api/instances/failed/rewind"},
			{"POST /api/instances/id/events/other"},
			{"POST /api/instances/id/suspend"},
			{"POST /api/instances/id/resume"},
			{"POST /api/instances/completed/terminate"},
			{"POST /api/instances/completed/restart"},
			{"DELETE /api/instances/completed"},
			{"POST /api/bulk/terminate", `{"ids":[]}`},
			{"POST /api/bulk/purge", `{"ids":[]}`},
			{"POST /api/parked/@job@a/retry"},
			{"POST /api/entities/job/a/backlog/skip"},
			{"PUT /api/entities/name/key", "1"},
			{"POST /api/entities/counter/a/add", "1"},
			{"POST /api/entities/counter/a/add", "-2"},
			{"DELETE /api/entities/counter/a"},
		} {
			send(sample[0], sample[1])
		}
		const signalsPath = "/api/entities/counter/a/failed-signals"
		for _, format := range []string{"POST %s/%s/retry", "DELETE %s/%s"} {
			send("POST /api/entities/counter/a/add?signal", "-1")
			signalID := decodeBody[failedSignalPage](api.get(signalsPath)).Items[0].ID
			send(fmt.Sprintf(format, signalsPath, signalID), "")
		}
		forEachEndpoint(api, func(line, _ string) {
			if strings.HasPrefix(line, "GET") {
				send(line, "")
			}
		})

		for _, item := range loadDocument(api).Paths.Map() {
			for _, operation := range item.Operations() {
				for status := range operation.Responses.Map() {
					if status != "default" && !observed[operation.OperationID+" "+status] {
						t.Errorf("%s never returned the documented status %s", operation.OperationID, status)
					}
				}
			}
		}
	})
}
