package driver

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// AssertRejected stops the test unless method fails with the expected code. The message must contain each of values.
func (d *Driver) AssertRejected(expected protocol.Code, method string, request proto.Message, values ...any) {
	d.Helper()
	err := d.TryCall(method, request)
	if code := protocol.GetCode(err); err == nil || code != expected {
		d.Fatalf("%s: got the error %v with the code %d, expected the code %d", method, err, code, expected)
	}
	for _, value := range values {
		testbed.AssertContains(d, err.Error(), fmt.Sprint(value))
	}
}

// AssertStatus checks that each of runs exists and has the expected status.
func (d *Driver) AssertStatus(expected protocol.OrchestrationStatus, runs ...string) {
	d.Helper()
	for _, id := range runs {
		state := d.GetRun(id)
		if state == nil {
			d.Fatalf("%q does not exist", id)
		}
		testbed.AssertEqual(d, state.OrchestrationStatus, expected)
	}
}

// AssertNotFound checks that none of runs exists.
func (d *Driver) AssertNotFound(runs ...string) {
	d.Helper()
	for _, id := range runs {
		testbed.AssertProtoEqual(d, d.GetRun(id), nil)
	}
}

// FormatEvents lists events by kind. It appends "#id" to an event that records an action, "(id)" to the result of
// an action, and "(name)" to a raised event.
func FormatEvents(events []*protocol.HistoryEvent) string {
	parts := make([]string, len(events))
	for i, event := range events {
		message := event.ProtoReflect()
		kind := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
		parts[i] = kind.JSONName()
		if event.EventId != -1 {
			parts[i] += fmt.Sprint("#", event.EventId)
		}
		switch body := message.Get(kind).Message().Interface().(type) {
		case interface{ GetTaskScheduledId() int32 }:
			parts[i] += fmt.Sprintf("(%d)", body.GetTaskScheduledId())
		case *protocol.TimerFiredEvent:
			parts[i] += fmt.Sprintf("(%d)", body.TimerId)
		case *protocol.EventRaisedEvent:
			parts[i] += "(" + body.Name + ")"
		}
	}
	return strings.Join(parts, " ")
}

// AssertEvents compares [FormatEvents] of events with expected, which may span lines.
func (d *Driver) AssertEvents(events []*protocol.HistoryEvent, expected string) {
	d.Helper()
	testbed.AssertEqual(d, FormatEvents(events), strings.Join(strings.Fields(expected), " "))
}
