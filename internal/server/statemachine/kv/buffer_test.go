package kv

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/memory"
)

func TestBufferMatchesMapModel(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		store, model := memory.New(), map[string]string{}
		b := NewBuffer(store)
		getRandomKey := func() string { return string(rune('a' + random.IntN(12))) }
		var inFlight []storage.Write

		for step := range 400 {
			key, value := getRandomKey(), fmt.Sprint(step)
			switch _, exists := model[key]; random.IntN(8) {
			case 0, 1:
				if model[key] = value; exists {
					b.Put(key, []byte(value))
				} else {
					b.Insert(key, []byte(value))
				}
			case 2, 3:
				delete(model, key)
				b.Delete(key)
			case 4:
				Must(store.Commit(inFlight))
				inFlight = b.Seal()
			case 5:
				Must(store.Commit(inFlight))
				inFlight = nil
			}

			if actual, found := b.Get(key); string(actual) != model[key] || found != (model[key] != "") {
				t.Fatalf("seed %d, step %d: %s is %q, expected %q", seed, step, key, actual, model[key])
			}
			r, limit := storage.Range{
				Start:   getRandomKey(),
				End:     getRandomKey(),
				Reverse: random.IntN(2) == 0,
			}, 1+random.IntN(
				6,
			)
			var expected, actual []Row
			for _, key := range slices.Sorted(maps.Keys(model)) {
				if r.Contains(key) {
					expected = append(expected, Row{Key: key, Value: []byte(model[key])})
				}
			}
			if r.Reverse {
				slices.Reverse(expected)
			}
			actual, complete := b.Scan(r, Limit{Rows: limit, Bytes: 1 << 20})
			if fmt.Sprint(actual) != fmt.Sprint(expected[:min(limit, len(expected))]) ||
				complete != (len(expected) <= limit) {
				t.Fatalf(
					"seed %d, step %d: %d of %+v are %v, complete %v; all are %v",
					seed,
					step,
					limit,
					r,
					actual,
					complete,
					expected,
				)
			}
		}
	}
}
