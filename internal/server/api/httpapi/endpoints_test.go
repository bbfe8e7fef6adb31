package httpapi

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/httpguard"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func parseDocument(t *testing.T) *openapi3.T {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromData([]byte(openAPIDocument))
	testbed.Must(t, err)
	return document
}

func TestOpenAPIOperationsMatchEndpoints(t *testing.T) {
	operations := map[string]*openapi3.Operation{}
	for path, item := range parseDocument(t).Paths.Map() {
		for method, operation := range item.Operations() {
			operations[method+" "+path] = operation
		}
	}
	for _, e := range endpoints {
		operation := operations[e.pattern]
		delete(operations, e.pattern)
		t.Run(e.operationID, func(t *testing.T) {
			if operation == nil {
				t.Fatalf("openapi.json has no operation %s", e.pattern)
			}
			testbed.AssertEqual(t, operation.OperationID, e.operationID)
			testbed.AssertEqual(t, operation.RequestBody != nil, e.options&acceptsBody != 0)
			testbed.AssertEqual(t, listDocumentedParameters(t, operation), listEndpointParameters(e))
		})
	}
	for pattern := range operations {
		t.Errorf("openapi.json has the operation %s, which has no endpoint", pattern)
	}
}

// listDocumentedParameters maps "location name" to the schema type. It also checks the bounds of limit.
func listDocumentedParameters(t *testing.T, operation *openapi3.Operation) map[string]string {
	parameters := map[string]string{}
	for _, reference := range operation.Parameters {
		parameter, schema := reference.Value, reference.Value.Schema.Value
		parameters[parameter.In+" "+parameter.Name] = schema.Type.Slice()[0]
		if parameter.Name == "limit" {
			actual := []any{schema.Default, *schema.Min, *schema.Max}
			testbed.AssertEqual(t, actual, []any{float64(defaultPageSize), 1.0, float64(maxPageSize)})
		}
	}
	return parameters
}

func listEndpointParameters(e endpoint) map[string]string {
	parameters := map[string]string{"query " + protocol.HubHeader: "string"}
	for segment := range strings.SplitSeq(e.pattern, "/") {
		if name, ok := parseWildcard(segment); ok {
			parameters["path "+name] = "string"
		}
	}
	if e.options&deduplicated != 0 {
		parameters["header "+idempotencyKeyHeader] = "string"
	}
	schemaTypes := map[reflect.Kind]string{
		reflect.String: "string",
		reflect.Struct: "string",
		reflect.Bool:   "boolean",
		reflect.Int32:  "integer",
		reflect.Slice:  "array",
	}
	for field := range e.queryType.Fields() {
		parameters["query "+field.Tag.Get("query")] = schemaTypes[field.Type.Kind()]
	}
	return parameters
}

// TestOpenAPISchemasMatchTypes also covers the optional fields that no other test's response contains.
func TestOpenAPISchemasMatchTypes(t *testing.T) {
	values := map[string]any{
		"Accepted":         acceptedResponse{},
		"Backlog":          backlogResponse{},
		"Entity":           entityView{},
		"FailedSignal":     failedSignalView{},
		"Failure":          model.Failure{},
		"FailureProblem":   failureProblem{},
		"HistoryEvent":     model.HistoryEvent{},
		"Hub":              hubView{},
		"Instance":         model.Run{},
		"Links":            runLinks{},
		"Member":           nodeView{},
		"Overview":         overviewResponse{},
		"ParkedWork":       model.ParkedTask{},
		"Problem":          httpguard.Problem{},
		"PurgeRequest":     purgeRequest{},
		"Purged":           purgeResponse{},
		"Queue":            queueView{},
		"Queued":           queueItemView{},
		"TerminateRequest": terminateRequest{},
		"Terminated":       terminateResponse{},
		"Wait":             model.WaitView{},
		"Waits":            waitsResponse{},
		"Worker":           workerView{},
	}
	appendedPayloads := map[string][]string{
		"Entity":       {"state"},
		"FailedSignal": {"input"},
		"Instance":     {"input", "output", "customStatus"},
	}
	for name, schema := range parseDocument(t).Components.Schemas {
		if name == "Payload" || strings.HasPrefix(name, "Page") { // these are encoded without a Go type
			continue
		}
		t.Run(name, func(t *testing.T) {
			if values[name] == nil {
				t.Fatal("the schema has no Go type in this test")
			}
			expected := listJSONFields(reflect.TypeOf(values[name]))
			for _, payload := range appendedPayloads[name] {
				maps.Copy(expected, map[string]bool{payload: false, payload + "Text": false})
			}
			actual := map[string]bool{}
			for property := range schema.Value.Properties {
				actual[property] = slices.Contains(schema.Value.Required, property)
			}
			testbed.AssertEqual(t, actual, expected)
		})
	}
}

// listJSONFields maps the JSON name of each field of structType to whether the field is always encoded.
func listJSONFields(structType reflect.Type) map[string]bool {
	isRequired := map[string]bool{}
	for _, field := range reflect.VisibleFields(structType) {
		if !field.Anonymous {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			isRequired[name] = !strings.Contains(options, "omit")
		}
	}
	return isRequired
}
