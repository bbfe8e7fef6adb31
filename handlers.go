package perdure

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
)

type orchestrationFunc = func(*Context, protocol.Payload) (protocol.Payload, error)

// handlerMap holds the handlers of one kind, each under its declared name and under every alias.
type handlerMap[F any] map[handlerKey]handler[F]

type handlerKey struct{ name, version string } // name is in lower case

type handler[F any] struct {
	decl *declaration
	run  F
}

func (h handlerMap[F]) findHandler(name, version string) (handler[F], bool) {
	found, ok := h[handlerKey{name: strings.ToLower(name), version: version}]
	return found, ok
}

func (h handlerMap[F]) listSortedKeys() []handlerKey {
	return slices.SortedFunc(maps.Keys(h), func(a, b handlerKey) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.version, b.version))
	})
}

// getDeclaredName returns the name of key in its declared case, since other servers may compare it
// case-sensitively.
func (h handlerMap[F]) getDeclaredName(key handlerKey) string {
	names := h[key].decl.listNames()
	return names[slices.IndexFunc(names, func(name string) bool { return strings.ToLower(name) == key.name })]
}

func registerHandler[F any](app *App, handlers handlerMap[F], d *declaration, run F) {
	app.recordError(d.err)
	for _, name := range d.listNames() {
		key := handlerKey{name: strings.ToLower(name), version: d.version}
		if _, exists := handlers[key]; exists {
			app.recordErrorf("%s has two handlers under the name %q", d, name)
		}
		handlers[key] = handler[F]{decl: d, run: run}
	}
}
