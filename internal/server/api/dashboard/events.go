package dashboard

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// eventRow is a history event with its protocol fields.
type eventRow struct {
	// Number is the 1-based index in the history.
	Number int
	Kind   string
	Time   time.Time
	Fields []eventField
}

type eventField struct{ Name, Value string }

// getEventBody returns nil for a kind of event that only other servers write.
func getEventBody(event *protocol.HistoryEvent) (kind string, body protoreflect.Message) {
	message := event.ProtoReflect()
	field := message.WhichOneof(message.Descriptor().Oneofs().Get(0))
	if field == nil {
		return "unknown", nil
	}
	return field.JSONName(), message.Get(field).Message()
}

func buildEventRows(events []*protocol.HistoryEvent, firstNumber int) []eventRow {
	rows := make([]eventRow, len(events))
	for i, event := range events {
		kind, body := getEventBody(event)
		rows[i] = eventRow{Number: firstNumber + i, Kind: kind, Time: protocol.ToTime(event.Timestamp)}
		if event.EventId >= 0 {
			rows[i].Fields = []eventField{{Name: "eventId", Value: strconv.Itoa(int(event.EventId))}}
		}
		if body != nil {
			rows[i].Fields = append(rows[i].Fields, listEventFields(body)...)
		}
	}
	return rows
}

func listEventFields(body protoreflect.Message) (rows []eventField) {
	const maxBytes = 300
	fields := body.Descriptor().Fields()
	for i := range fields.Len() {
		// An action id of zero is a value, although proto3 reports the field as absent.
		field := fields.Get(i)
		if body.Has(field) || field.Name() == "task_scheduled_id" || field.Name() == "timer_id" {
			value := truncateText(maxBytes, formatFieldValue(field, body.Get(field)))
			rows = append(rows, eventField{Name: field.JSONName(), Value: value})
		}
	}
	return rows
}

func formatFieldValue(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	var parts []string
	switch c := value.Interface().(type) {
	case protoreflect.Message:
		if payload, ok := c.Interface().(protocol.Payload); ok {
			return payload.Value
		}
		return protojson.MarshalOptions{}.Format(c.Interface())
	case protoreflect.EnumNumber:
		if known := field.Enum().Values().ByNumber(c); known != nil {
			return string(known.Name())
		}
		return value.String()
	case protoreflect.List:
		for i := range c.Len() {
			parts = append(parts, c.Get(i).String())
		}
	case protoreflect.Map:
		c.Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			parts = append(parts, key.String()+"="+value.String())
			return true
		})
		slices.Sort(parts)
	default:
		return value.String()
	}
	return strings.Join(parts, ", ")
}

// getEventPayload returns the input or result that an event carries, or nil.
func getEventPayload(event *protocol.HistoryEvent) protocol.Payload {
	_, body := getEventBody(event)
	if body == nil {
		return nil
	}
	for _, name := range []protoreflect.Name{"input", "result", "output"} {
		if field := body.Descriptor().Fields().ByName(name); field != nil && body.Has(field) {
			return body.Get(field).Message().Interface().(protocol.Payload)
		}
	}
	return nil
}
