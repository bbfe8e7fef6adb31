package protocol

import (
	"fmt"
	"reflect"
)

// Handlers holds the handlers of one [Executor]. Each takes that layer's context E and its own type of call.
type Handlers[E any] struct {
	executor Executor
	byType   map[reflect.Type]func(E, Call) (ReplyBody, error)
}

// NewHandlers returns an empty set for the commands whose row names executor.
func NewHandlers[E any](executor Executor) *Handlers[E] {
	return &Handlers[E]{executor: executor, byType: map[reflect.Type]func(E, Call) (ReplyBody, error){}}
}

// Register adds the handler for the call type C, during initialization. It
// panics if C has no row for this executor, or has a handler already.
func (h *Handlers[E]) Register[C Call](handle func(E, C) (ReplyBody, error)) {
	callType := reflect.TypeFor[C]()
	if command := commandsByType[callType]; command == nil || command.Executor != h.executor || h.byType[callType] != nil {
		panic(fmt.Sprintf("%v must have one handler, and a row in protocol.Commands with executor %d", callType, h.executor))
	}
	h.byType[callType] = func(env E, call Call) (ReplyBody, error) { return handle(env, call.(C)) }
}

// Handle runs the handler of call. Without one, the error has CodeUnimplemented.
func (h *Handlers[E]) Handle(env E, call Call) (ReplyBody, error) {
	handle := h.byType[reflect.TypeOf(call)]
	if handle == nil {
		return nil, NewError(CodeUnimplemented, "this server does not know the call; it may be older than the client")
	}
	return handle(env, call)
}

// Has reports whether call has a handler.
func (h *Handlers[E]) Has(call Call) bool { return h.byType[reflect.TypeOf(call)] != nil }

// ListUnhandled returns the names of the executor's commands that have no handler.
func (h *Handlers[E]) ListUnhandled() (names []string) {
	for _, command := range Commands {
		if command.Executor == h.executor && h.byType[command.callType] == nil {
			names = append(names, command.Name)
		}
	}
	return names
}
