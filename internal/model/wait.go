package model

import (
	"fmt"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Wait is one thing that a run or an entity's queue waits for. It is convertible to and from
// perdure.Wait, so the compiler keeps their fields equal. K is string, or perdure.WaitKind, which this
// package cannot import.
type Wait[K ~string] struct {
	Kind      K         `json:"kind"` // start, turn, resume, timer, event, activity, child, entity, lock or operation.
	Name      string    `json:"name,omitempty"`
	Version   string    `json:"version,omitempty"`
	Until     time.Time `json:"until,omitzero"`
	LockedBy  string    `json:"lockedBy,omitempty"`
	NoWorker  bool      `json:"noWorker,omitempty"` // No connected worker takes this name and version.
	Parked    bool      `json:"parked,omitempty"`
	Stalled   string    `json:"stalled,omitempty"` // Why a worker handed the work back.
	RateLimit string    `json:"rateLimit,omitempty"`
}

// NewWait converts the protocol's form of a wait.
func NewWait[K ~string](wait *protocol.Wait) Wait[K] {
	return Wait[K]{
		Kind:      K(wait.Kind),
		Name:      wait.Name,
		Version:   wait.Version,
		Until:     protocol.ToTime(wait.Until),
		LockedBy:  wait.LockedBy,
		NoWorker:  wait.NoWorker,
		Parked:    wait.Parked,
		Stalled:   wait.Stalled,
		RateLimit: wait.RateLimit,
	}
}

var waitPhrases = map[string]string{
	"start":     "its scheduled start",
	"turn":      "a turn of the orchestration",
	"resume":    "a resume",
	"timer":     "a timer",
	"event":     "an event",
	"activity":  "the activity",
	"child":     "the child",
	"entity":    "a call on",
	"lock":      "the lock of",
	"operation": "the operation",
}

// String returns a phrase that follows "waits for", with every field that is set.
func (w Wait[K]) String() string {
	var text strings.Builder
	appendIf := func(condition bool, format string, args ...any) {
		if condition {
			fmt.Fprintf(&text, format, args...)
		}
	}
	text.WriteString(waitPhrases[string(w.Kind)])
	appendIf(w.Name != "", " %q", w.Name)
	appendIf(w.Version != "", ", version %q", w.Version)
	appendIf(w.LockedBy != "", ", locked by %q", w.LockedBy)
	appendIf(w.RateLimit != "", ", held by the rate limit %q", w.RateLimit)
	appendIf(!w.Until.IsZero(), " until %s", w.Until.Format(time.RFC3339))
	appendIf(w.NoWorker, ", which no connected worker takes")
	appendIf(w.Parked, ", parked until it is retried")
	appendIf(w.Stalled != "", ", stalled: %s", w.Stalled)
	return text.String()
}

// WaitView is the JSON form of a wait: its fields, and its String as Text.
type WaitView struct {
	Text string `json:"text"` // All fields as one phrase.
	Wait[string]
}

// NewWaitView returns nil if wait is nil.
func NewWaitView(wait *protocol.Wait) *WaitView {
	if wait == nil {
		return nil
	}
	fields := NewWait[string](wait)
	return &WaitView{Text: fields.String(), Wait: fields}
}
