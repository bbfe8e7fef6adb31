package storagetest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// model is the reference implementation of a store.
type model map[string]string

func (m model) apply(writes []storage.Write) {
	for _, w := range writes {
		if w.Delete {
			delete(m, w.Key)
		} else {
			m[w.Key] = string(w.Value)
		}
	}
}

func (m model) scan(r storage.Range, limit int) (pairs []pair) {
	keys := slices.Sorted(maps.Keys(m))
	if r.Reverse {
		slices.Reverse(keys)
	}
	for _, key := range keys {
		if r.Contains(key) && len(pairs) != limit {
			pairs = append(pairs, pair{key, m[key]})
		}
	}
	return pairs
}

func testAgreesWithModel(t *testing.T, s storage.Store) {
	const seed, steps = 1, 300
	rng := rand.New(rand.NewPCG(seed, seed))
	m := model{}
	for range steps {
		writes := generateWrites(rng)
		mustCommit(t, s, writes...)
		m.apply(writes)

		key := generateString(rng)
		expected, found := m[key]
		assertGet(t, s, key, expected, found)

		r := storage.Range{Start: generateString(rng), End: generateString(rng), Reverse: rng.IntN(2) == 0}
		limit := []int{noLimit, 1, 5}[rng.IntN(3)]
		assertScan(t, s, r, limit, m.scan(r, limit))
	}
	assertScan(t, s, fullRange, noLimit, m.scan(fullRange, noLimit))
}

func generateWrites(rng *rand.Rand) (writes []storage.Write) {
	for range rng.IntN(8) {
		w := newPut(generateString(rng), generateString(rng))
		w.Delete = rng.IntN(3) == 0
		if w.Key != "" && !slices.ContainsFunc(writes, func(other storage.Write) bool { return other.Key == w.Key }) {
			writes = append(writes, w)
		}
	}
	return writes
}

// generateString draws from a small set of strings, so that keys collide and are prefixes of each other.
func generateString(rng *rand.Rand) string {
	const alphabet = "\x00at\xff" // a shared store has a separate table for the prefix t
	text := make([]byte, rng.IntN(4))
	for i := range text {
		text[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return string(text)
}
