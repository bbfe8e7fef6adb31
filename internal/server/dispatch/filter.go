package dispatch

import (
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
)

// filter holds the queues that a worker accepts, without their hub.
type filter map[statemachine.Queue]bool

// No version can hold a NUL, so this cannot be mistaken for one.
const anyVersion = "\x00"

// newFilter returns nil if all lists are empty, which is how the .NET SDK encodes the absence of a filter.
func newFilter(filters *protocol.WorkItemFilters) filter {
	f := filter{}
	add := func(kind protocol.Kind, name string, versions []string) {
		if len(versions) == 0 {
			versions = []string{anyVersion}
		}
		for _, version := range versions {
			f[statemachine.Queue{Kind: kind, Name: strings.ToLower(name), Version: version}] = true
		}
	}
	for _, o := range filters.GetOrchestrations() {
		add(protocol.Kind_ORCHESTRATION, o.Name, o.Versions)
	}
	for _, a := range filters.GetActivities() {
		add(protocol.Kind_ACTIVITY, a.Name, a.Versions)
	}
	for _, e := range filters.GetEntities() {
		var operations []string // the version of an entity's queue is an operation
		for _, operation := range e.Operations {
			operations = append(operations, strings.ToLower(operation))
		}
		if len(operations) > 0 {
			operations = append(operations, "")
		}
		add(protocol.Kind_ENTITY, e.Name, operations)
	}
	if len(f) == 0 {
		return nil
	}
	return f
}

// Matches reports whether the worker accepts the tasks of q, whatever its hub.
func (f filter) Matches(q statemachine.Queue) bool {
	return f[statemachine.Queue{Kind: q.Kind, Name: q.Name, Version: q.Version}] ||
		f[statemachine.Queue{Kind: q.Kind, Name: q.Name, Version: anyVersion}]
}
