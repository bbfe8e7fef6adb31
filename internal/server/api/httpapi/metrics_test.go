package httpapi_test

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMetricsHaveNoUserDefinedLabels(t *testing.T) {
	simulateAPI(t, func(t *testing.T, api *apiClient) {
		api.startRun("echo", "secret-id")
		api.startRun("shipment", "b")
		api.startRun("printing", "c")
		api.post("/api/orchestrations/secret-name?taskhub=secret-hub", "").assertStatus(202)
		api.post("/api/entities/counter/secret-key/add", "1").assertBody("1")
		api.get("/api/instances?limit=none").assertStatus(400)
		api.get("/api/secret-path").assertStatus(404)

		scrape := api.get("/metrics").assertStatus(200,
			"\nperdure_up 1\n",
			"\nperdure_runs_started_total 4\n",
			`perdure_runs_ended_total{status="completed"} 1`,
			`perdure_runs_ended_total{status="failed"} 1`,
			"\nperdure_activity_failures_total 1\n",
			"\nperdure_entity_operations_total 1\n",
			"\nperdure_workers 1\n",
			`perdure_work_ready{kind="orchestration"} 1`,
			`perdure_work_unserved{kind="activity"} 1`,
			`perdure_http_requests_total{code="202",endpoint="startOrchestration"} 4`,
			`perdure_http_requests_total{code="400",endpoint="listInstances"} 1`,
			`perdure_http_request_duration_seconds_count{endpoint="callEntity"} 1`,
		).body
		for line := range strings.Lines(scrape) {
			if strings.Contains(line, "secret") || !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "perdure_") {
				t.Errorf("the scrape contains %s", line)
			}
		}
		problems, err := promlint.New(strings.NewReader(scrape)).Lint()
		if testbed.Must(t, err); len(problems) > 0 {
			t.Error(problems)
		}
	})
}
