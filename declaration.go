package perdure

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/payload"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/replay"
)

// declaration holds the name and options of an activity, an orchestration, an operation, an event or an entity.
type declaration struct {
	kind, name  string
	version     string
	aliases     []string
	retry       replay.RetryFunc // nil without a RetryPolicy
	maxAttempts int
	timeout     time.Duration
	limit       *protocol.RateLimit
	// compareInput is nil with IgnoreInputOnReplay.
	compareInput func(recorded, replayed string) error

	// err is the first validation error. Declarations are package variables, so it is returned at each use.
	err error
}

const (
	activityKind      = "activity"
	orchestrationKind = "orchestration"
	operationKind     = "operation"
	eventKind         = "event"
)

// Option configures a declaration: [Retry], [Version], [Alias], [Timeout], [Limit] or [IgnoreInputOnReplay].
type Option func(*declaration)

// newDeclaration validates name, options, the input type I and the result type O.
func newDeclaration[I, O any](kind, name string, options []Option) *declaration {
	d := &declaration{kind: kind, name: name, compareInput: payload.Compare[I]}
	d.recordError(protocol.CheckName("its name", name))
	d.recordError(cmp.Or(payload.CheckType[I](), payload.CheckType[O]()))
	for _, option := range options {
		option(d)
	}
	return d
}

func (d *declaration) recordError(err error) {
	if err != nil {
		d.err = cmp.Or(d.err, markInvalid(fmt.Errorf("%s: %w", d, err)))
	}
}

func (d *declaration) requireThat(ok bool, format string, args ...any) {
	if !ok {
		d.recordError(fmt.Errorf(format, args...))
	}
}

func (d *declaration) String() string {
	if d.version != "" {
		return fmt.Sprintf("%s %q, version %q", d.kind, d.name, d.version)
	}
	return fmt.Sprintf("%s %q", d.kind, d.name)
}

func (d *declaration) listNames() []string { return append([]string{d.name}, d.aliases...) }

// hasName reports whether name is the declared one or an alias, ignoring case.
func (d *declaration) hasName(name string) bool {
	isName := func(other string) bool { return strings.EqualFold(other, name) }
	return isName(d.name) || slices.ContainsFunc(d.aliases, isName)
}

func (d *declaration) buildReplayCall() replay.Call {
	return replay.Call{Aliases: d.aliases, CompareInput: d.compareInput, Retry: d.retry, MaxAttempts: d.maxAttempts}
}

// encodeInput returns d.err if the declaration is invalid. Every use of a declaration calls it first.
func encodeInput[I any](d *declaration, input I) (protocol.Payload, error) {
	if d.err != nil {
		return nil, d.err
	}
	return encodePayload("input", input)
}

// Version sets the version of an orchestration or an activity. The default is no version. A run keeps the
// version that it was started with, and is delivered only to workers that have that version. So to change an
// orchestration, declare it again with a new version, and keep the handler of the old one until its runs have
// finished.
func Version(version string) Option {
	return func(d *declaration) {
		d.requireThat(d.kind != operationKind, "an operation has no version")
		d.recordError(protocol.CheckName("its version", version))
		d.version = version
	}
}

// Alias adds an earlier name. Tasks with that name reach the same handler, and histories that contain it still
// replay. New calls use the declared name.
func Alias(name string) Option {
	return func(d *declaration) {
		d.recordError(protocol.CheckName("an alias", name))
		d.aliases = append(d.aliases, name)
	}
}

// IgnoreInputOnReplay lets an orchestration replay a call of this declaration with an input, or a child id, that
// differs from the one in its history. The recorded result is used unchanged. By default such a difference
// stalls the run, unless it is in fields that were added to or removed from the input's type.
//
// With this option, calls that are made in map iteration order get each other's results without an error.
func IgnoreInputOnReplay() Option { return func(d *declaration) { d.compareInput = nil } }

// Timeout bounds each attempt of an activity, from its delivery to a worker. The attempt then fails with
// [ErrTimeout], and its context is cancelled. The default is no bound, and timeout must be positive.
func Timeout(timeout time.Duration) Option {
	return func(d *declaration) {
		d.requireThat(d.kind == activityKind, "only an activity has a timeout")
		d.requireThat(timeout > 0, "Timeout must be above zero, got %v", timeout)
		d.timeout = timeout
	}
}
