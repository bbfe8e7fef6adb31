package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/perduretest"
)

func startFakeServer(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, body string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a truncated body fails the comparison
		handle(w, r, string(body))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestPipelineCallsEstimateAPIAndWebhook(t *testing.T) {
	var subscribed atomic.Bool
	estimates := startFakeServer(t, func(w http.ResponseWriter, r *http.Request, body string) {
		responseBody, known := map[string]string{
			"/v1/estimate/kineticenergy " + encodeJSON(harmlessEvent):                                                             `{"kinetic_energy_megaton_tnt": 7}`,
			"/v1/estimate/impactprobability " + encodeJSON(harmlessEvent):                                                         "\ufeff" + `{"impact_probability": 0.5}`,
			`/v1/estimate/torinoimpact {"id":"` + harmlessEvent.ID + `","kinetic_energy_megaton_tnt":7,"impact_probability":0.5}`: `{"torino_impact": 9}`,
		}[r.URL.Path+" "+body]
		if !known || !subscribed.Load() || r.Header.Get("Ocp-Apim-Subscription-Key") != "key" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, responseBody)
	})
	notified := make(chan string, 10)
	webhookURL := startFakeServer(t, func(_ http.ResponseWriter, r *http.Request, body string) {
		notified <- r.Header.Get("Idempotency-Key") + body
	})
	client := startInProcess(t, serveCommand{EstimateAPI: estimates + "/v1/", EstimateKey: "key", Webhook: webhookURL})

	client.assertResponse("POST /api/start", encodeJSON(harmlessEvent), "202")
	client.waitForStatus(harmlessEvent, "401 Unauthorized")
	subscribed.Store(true)
	client.assertResponse("POST /api/retry/"+harmlessEvent.ID, "", "202")
	client.waitForStatus(harmlessEvent, "waiting for approval")
	client.assertResponse("POST /api/approval/"+harmlessEvent.ID, "true", "202")
	client.waitForStatus(harmlessEvent, `"notified":true`)

	if actual := <-notified; !strings.HasPrefix(actual, harmlessEvent.ID+`{"id":`) ||
		!strings.Contains(actual, `"torino_impact":9`) {
		t.Errorf("the webhook got %s", actual)
	}
	client.waitForCount(1)
}

func TestEstimateRetriesOnlyTransientErrors(t *testing.T) {
	for _, c := range []struct {
		status       int
		body, reason string
		attempts     int
	}{
		{409, "", "409 Conflict", 5},
		{503, "", "503", 5},
		{200, "{}", "numeric field torino_impact", 5},
		{200, "<html>", "numeric field torino_impact", 5},
		{200, `{"torino_impact": 11}`, "from 0 to 10", 5},
		{403, "", "403", 1},
		{307, "", "307", 1},
	} {
		base, err := parseURL("", startFakeServer(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		testbed.Must(t, err)
		_, estimateErr := remoteEstimator{baseURL: base}.estimateTorino(t.Context(), Threat{})

		runPipelineTest(t, func(p *pipelineFixture) {
			attempts := 0
			perduretest.StubActivity(p.Env, EstimateTorino,
				func(context.Context, Threat) (int, error) { attempts++; return 0, estimateErr })
			_, err := perduretest.Execute(p.Env, Process, notableEvent)
			if err == nil || !strings.Contains(err.Error(), c.reason) || attempts != c.attempts {
				p.Errorf("%d %s returned %v after %d attempts", c.status, c.body, err, attempts)
			}
		})
	}
}

func TestWebhookErrorOmitsURL(t *testing.T) {
	target, err := parseURL("",
		startFakeServer(t, func(http.ResponseWriter, *http.Request, string) { panic(http.ErrAbortHandler) })+"/secret")
	testbed.Must(t, err)
	_, err = (webhook{url: target}).sendNotification(t.Context(), ProcessedEvent{})
	if err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
