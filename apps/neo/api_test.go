package main

import (
	"encoding/base64"
	"strings"
	"sync"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/brokertest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestDuplicateEventsCountOnce(t *testing.T) {
	client := startInProcess(t, serveCommand{})
	client.assertResponse("GET /api/count", "", "404")
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(
			func() { client.assertResponse("POST /api/start", encodeJSON(notableEvent), "202", notableEvent.ID) },
		)
	}
	senders.Wait()
	client.waitForStatus(notableEvent, "completed")

	uppercaseEvent := notableEvent
	uppercaseEvent.ID = "{" + strings.ToUpper(notableEvent.ID) + "}"
	client.assertResponse("POST /api/start", encodeJSON(uppercaseEvent), "202", notableEvent.ID)
	client.assertResponse("POST /api/start", encodeJSON(harmlessEvent), "202")
	client.waitForStatus(harmlessEvent, "completed")
	client.waitForCount(2)
}

func TestStartRejectsInvalidEventFields(t *testing.T) {
	client := startInProcess(t, serveCommand{})
	client.assertResponse("POST /api/start", "{}", "400", "id must be a GUID", "date must be", "distance is missing",
		"velocity is missing", "diameter is missing")
	client.assertResponse("POST /api/start", "[]", "400", "an event cannot be a JSON array")
	for value, reason := range map[string]string{"-1": "from 0", "1e300": "to a million", `"big"`: "cannot be a JSON string", "null": "is missing"} {
		client.assertResponse("POST /api/start",
			strings.Replace(encodeJSON(notableEvent), "0.52", value, 1), "400", "diameter", reason)
	}
	client.assertResponse("GET /api/status/"+notableEvent.ID, "", "404")
}

func TestParseEventDateConvertsToUTC(t *testing.T) {
	for _, text := range []string{"2030-04-24T01:00:00+02:00", "2030-04-24T01:00:00+0200", "2030-04-23T23:59:59.1234567", "2030-04-23 12:00:00Z", "2030-04-23"} {
		if date, err := parseEventDate(text); err != nil || date.Day() != 23 {
			t.Errorf("%s returned %v, %v", text, date, err)
		}
	}
}

func TestApprovalRequiresBooleanAndRunningEvent(t *testing.T) {
	client := startInProcess(t, serveCommand{})
	approve := "POST /api/approval/" + dangerousEvent.ID
	client.assertResponse(approve, "true", "404")
	client.assertResponse("POST /api/approval/@counter", "true", "404")
	client.assertResponse("POST /api/start", encodeJSON(dangerousEvent), "202")
	client.waitForStatus(dangerousEvent, "waiting for approval")
	for _, body := range []string{"", "null", "1", `"true"`, "yes"} {
		client.assertResponse(approve, body, "400", "true or false")
	}
	client.assertResponse(approve, "false\n", "202")
	client.waitForStatus(dangerousEvent, `"notified":false`)
	client.assertResponse(approve, "true", "409", "is COMPLETED")
	client.assertResponse("POST /api/retry/"+dangerousEvent.ID, "", "409", "the run has failed")
}

func TestEventIsDeduplicatedAcrossQueueAndHTTP(t *testing.T) {
	azurite := brokertest.StartAzurite(t)
	t.Setenv("AzureWebJobsStorage", azurite.ConnectionString)
	azurite.Send("events", encodeJSON(notableEvent),
		base64.StdEncoding.EncodeToString([]byte(encodeJSON(notableEvent))), encodeJSON(harmlessEvent), "{}")
	client := startInProcess(t, serveCommand{Queue: "azqueue://events"})
	client.assertResponse("POST /api/start", encodeJSON(notableEvent), "202")

	testbed.WaitUntil(t, "the queue is empty", func() bool { return azurite.Count("events") == 0 })
	client.waitForStatus(notableEvent, "completed")
	client.waitForStatus(harmlessEvent, "completed")
	client.waitForCount(2)
	client.assertResponse("GET /api/dead-letters", "", "200", `"remaining":1`, "distance is missing")
}
