package perdure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/perdure-dev/perdure/internal/model"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// History is the event log of a run's current execution. Save it with encoding/json, to check later code against
// it with [App.Replay].
type History []HistoryEvent

// HistoryEvent is one entry of a history.
type HistoryEvent struct {
	// Kind is the event's name in the Durable Task protocol, such as "taskScheduled".
	Kind string    `json:"kind"`
	Time time.Time `json:"time"`
	// Step is the number of the orchestration's step that the event confirms, or -1.
	Step int `json:"step"`
	// Details holds the event's fields, under their names in the protocol.
	Details json.RawMessage `json:"details"`
}

// History returns a run's history, which is empty if the run is unknown or has not started.
func (c *Client) History(ctx context.Context, id string) (History, error) {
	reply, err := c.sendIdempotent(ctx, model.NewGetHistoryCall(id))
	if err != nil {
		return nil, err
	}
	events, err := protocol.DecodeHistory(reply.GetHistory().GetChunks())
	if err != nil {
		return nil, err
	}
	history := make(History, 0, len(events))
	for _, event := range events {
		kind, details, err := event.MarshalDetails()
		if err != nil {
			return nil, err
		}
		if kind != "" {
			history = append(history, HistoryEvent{
				Kind:    kind,
				Time:    protocol.ToTime(event.Timestamp),
				Step:    int(event.EventId),
				Details: details,
			})
		}
	}
	return history, nil
}

func (h History) encodeEvents() ([]*protocol.HistoryEvent, error) {
	events := make([]*protocol.HistoryEvent, len(h))
	for i, e := range h {
		events[i] = &protocol.HistoryEvent{EventId: int32(e.Step), Timestamp: protocol.OptionalTime(e.Time)}
		message := events[i].ProtoReflect()
		field := message.Descriptor().Oneofs().Get(0).Fields().ByJSONName(e.Kind)
		if field == nil {
			return nil, fmt.Errorf("event %d of the history has the unknown kind %q", i+1, e.Kind)
		}
		if err := protojson.Unmarshal(e.Details, message.Mutable(field).Message().Interface()); err != nil {
			return nil, fmt.Errorf("event %d of the history: %w", i+1, err)
		}
	}
	return events, nil
}

// Replay runs the app's orchestration code against a history, finished or not,
// and returns an error if the code would no longer take the same steps. No
// activity or operation runs.
func (app *App) Replay(history History) error {
	events, err := history.encodeEvents()
	if err = errors.Join(append(slices.Clone(app.registrationErrors), err)...); err != nil {
		return markInvalid(err)
	}
	return replay.Verify(app.newProgramFinder(slog.New(slog.DiscardHandler)), events)
}
