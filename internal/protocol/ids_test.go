package protocol_test

import (
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// FuzzIDs checks the invariants of store keys: an id is a run's or an entity's, never both,
// and has no NUL and one normal form.
func FuzzIDs(f *testing.F) {
	for _, id := range []string{"", "run", "a\x00", "@", "@@key", "@Name@", "@Name@Key@more", "@İ@İ", "@n\xff@k", "@n@\x00"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		normal, err := protocol.NormalizeEntityID(id)
		isRun, isEntity := protocol.CheckInstanceID(id) == nil, err == nil
		if isRun && isEntity || (isRun || isEntity) && strings.Contains(id+normal, "\x00") {
			t.Fatalf("%q is accepted for a run: %v, and for an entity: %v", id, isRun, isEntity)
		}
		if !isEntity {
			return
		}
		name, key, _ := protocol.SplitEntityID(id)
		_, normalKey, _ := protocol.SplitEntityID(normal)
		if again, _ := protocol.NormalizeEntityID(normal); again != normal || normalKey != key || protocol.EntityID(name, key) != normal {
			t.Errorf("%q becomes %q, and then %q", id, normal, again)
		}
	})
}
