package protocol_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// encodeChunk encodes two events, whose sizes need length prefixes of different widths.
func encodeChunk(t *testing.T, resultSize int) (encoded []byte, events []*protocol.HistoryEvent) {
	t.Helper()
	completed := &protocol.TaskCompletedEvent{Result: protocol.Optional(strings.Repeat("\n", resultSize))}
	events = []*protocol.HistoryEvent{{}, {EventId: -1, Event: &protocol.HistoryEvent_TaskCompleted{TaskCompleted: completed}}}
	encoded, err := (&protocol.HistoryChunk{Events: events}).MarshalVT()
	if err != nil {
		t.Fatal(err)
	}
	return encoded, events
}

func TestSetEncodedPastDecodesAsPastEvents(t *testing.T) {
	sent := &protocol.OrchestratorRequest{InstanceId: "run", NewEvents: []*protocol.HistoryEvent{{EventId: 4}}}
	expected := proto.CloneOf(sent)
	chunks := [][]byte{nil}
	for _, size := range []int{1, 128, 20_000} {
		chunk, events := encodeChunk(t, size)
		chunks = append(chunks, chunk)
		expected.PastEvents = append(expected.PastEvents, events...)
	}
	if err := sent.SetEncodedPast(chunks); err != nil {
		t.Fatal(err)
	}
	encoded, err := sent.MarshalVT()
	if err != nil {
		t.Fatal(err)
	}
	actual := new(protocol.OrchestratorRequest)
	if err := proto.Unmarshal(encoded, actual); err != nil || !proto.Equal(actual, expected) {
		t.Errorf("decoded %d past events, expected %d (error: %v)", len(actual.PastEvents), len(expected.PastEvents), err)
	}
}

func TestSetEncodedPastRejectsTruncatedChunk(t *testing.T) {
	chunk, _ := encodeChunk(t, 128)
	const firstEventEnd = 2
	for size := firstEventEnd + 1; size < len(chunk); size++ {
		if new(protocol.OrchestratorRequest).SetEncodedPast([][]byte{chunk[:size]}) == nil {
			t.Errorf("%d of %d bytes were accepted", size, len(chunk))
		}
	}
}
