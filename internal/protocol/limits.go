package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Limits bounds what clients and workers may store.
type Limits struct {
	// PayloadBytes bounds each input, output, event, custom status, failure and entity state.
	PayloadBytes int
	// MessageBytes bounds one message from a client or worker.
	MessageBytes int
	// HistoryBytes bounds the history of one execution.
	HistoryBytes int
	// InstanceIDChars and EntityIDChars bound ids, in Unicode code points.
	InstanceIDChars, EntityIDChars int
}

// DefaultLimits are documented in docs/server.md.
var DefaultLimits = Limits{
	PayloadBytes:    4 << 20,
	MessageBytes:    64 << 20,
	HistoryBytes:    64 << 20,
	InstanceIDChars: 256,
	EntityIDChars:   100,
}

const maxNameChars = 256

// MaxTagBytes bounds a run's tags, which are copied to each of its children.
const MaxTagBytes = 4 << 10

// ErrUnknownAction rejects an action whose type this build does not know.
var ErrUnknownAction = errors.New("the worker returned an action that this server does not know")

func checkLength(label, text string, limit int) error {
	if length := utf8.RuneCountInString(text); length > limit {
		return fmt.Errorf("%s %.40q... has a length of %d characters; the limit is %d", label, text, length, limit)
	}
	return nil
}

// CheckPayload rejects a payload that is too large or not UTF-8. The error names it as label.
func (l Limits) CheckPayload(label string, payload Payload) error {
	if err := CheckBytes(label, len(payload.GetValue()), l.PayloadBytes); err != nil {
		return err
	}
	if !utf8.ValidString(payload.GetValue()) {
		return fmt.Errorf("%s is not valid UTF-8", label)
	}
	return nil
}

// CheckTags rejects tags that are not UTF-8, or whose keys and values exceed maxBytes in total.
func CheckTags(tags map[string]string, maxBytes int) error {
	size := 0
	for key, value := range tags {
		size += len(key) + len(value)
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return errors.New("a tag is not valid UTF-8")
		}
	}
	return CheckBytes("the set of tags", size, maxBytes)
}

// CheckInstanceID is the function CheckInstanceID with the limit on the length.
func (l Limits) CheckInstanceID(id string) error {
	return cmp.Or(checkLength("instance id", id, l.InstanceIDChars), CheckInstanceID(id))
}

// NormalizeEntityID is the function NormalizeEntityID with the limit on the length.
func (l Limits) NormalizeEntityID(id string) (string, error) {
	if err := checkLength("entity id", id, l.EntityIDChars); err != nil {
		return "", err
	}
	return NormalizeEntityID(id)
}

// CheckShortName is CheckName with the limit on the length of names.
func CheckShortName(label, name string) error {
	return cmp.Or(checkLength(label, name, maxNameChars), CheckName(label, name))
}

// CheckVersion rejects a version that is too long or not printable. It accepts nil.
func CheckVersion(version Payload) error {
	return cmp.Or(checkLength("version", version.GetValue(), maxNameChars), CheckText("version", version.GetValue()))
}

// CheckTime rejects a time that a Timestamp cannot represent. It accepts nil.
func CheckTime(at *timestamppb.Timestamp) error {
	if at != nil && !at.IsValid() {
		return errors.New("a time lies outside the years 1 to 9999")
	}
	return nil
}

// CheckOperation checks the name, input and scheduled time of a signal or call.
func (l Limits) CheckOperation(name string, input Payload, at *timestamppb.Timestamp) error {
	return cmp.Or(CheckShortName("operation name", name), l.CheckPayload("operation input", input), CheckTime(at))
}

// CheckOperationActions checks what entity operations send. It leaves out the
// id of a start: an invalid or duplicate one drops only that start.
func (l Limits) CheckOperationActions(actions []*OperationAction) error {
	for _, action := range actions {
		err := ErrUnknownAction
		if signal := action.GetSendSignal(); signal != nil {
			_, err = l.NormalizeEntityID(signal.InstanceId)
			err = cmp.Or(err, l.CheckOperation(signal.Name, signal.Input, signal.ScheduledTime))
		} else if start := action.GetStartNewOrchestration(); start != nil {
			err = l.CheckPayload("orchestration input", start.Input)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ForBatch returns the limits that a worker needs to check an entity batch's result itself.
func (l Limits) ForBatch() *BatchLimits {
	return &BatchLimits{
		PayloadBytes:  int64(l.PayloadBytes),
		MessageBytes:  int64(l.MessageBytes),
		EntityIdChars: int64(l.EntityIDChars),
	}
}

// ToLimits is the reverse of [Limits.ForBatch].
func (b *BatchLimits) ToLimits() Limits {
	return Limits{
		PayloadBytes:  int(b.GetPayloadBytes()),
		MessageBytes:  int(b.GetMessageBytes()),
		EntityIDChars: int(b.GetEntityIdChars()),
	}
}
