//go:build unix

package linearizability_test

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/perdure-dev/perdure"
)

// history records the requests and responses of all clients, by register.
type history struct {
	t     *testing.T
	clock atomic.Int64 // only the order of events matters

	mu         sync.Mutex
	operations map[int][]porcupine.Operation
}

// execute sends r, which the SDK retries until it has a response or timeout expires, and records the operation.
func (h *history) execute(client *perdure.Client, key int, r request, timeout time.Duration) (previous int) {
	ctx, cancel := context.WithTimeout(h.t.Context(), timeout)
	defer cancel()
	op := porcupine.Operation{Input: r, Call: h.clock.Add(1), Return: neverReturns}
	previous, err := r.send(ctx, client, key)
	switch {
	case err == nil:
		op.Output, op.Return = previous, h.clock.Add(1)
	case ctx.Err() == nil || (timeout == longTimeout && h.t.Context().Err() == nil):
		h.t.Errorf("%+v on register %d: %v", r, key, err)
	}
	if err == nil || r.Kind != read {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.operations[key] = append(h.operations[key], op)
	}
	return previous
}

// readAll appends a read to each register's history, so that a lost or duplicated write is detected.
func (h *history) readAll(client *perdure.Client) {
	for keys := range slices.Chunk(slices.Collect(maps.Keys(h.operations)), 256) {
		var readers sync.WaitGroup
		for _, key := range keys {
			readers.Go(func() { h.execute(client, key, request{Kind: read}, longTimeout) })
		}
		readers.Wait()
	}
}

func (h *history) assertLinearizable() {
	total, open := 0, 0
	for key, operations := range h.operations {
		if result := porcupine.CheckOperationsTimeout(
			registerModel,
			operations,
			5*time.Minute,
		); result != porcupine.Ok {
			slices.SortFunc(operations, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
			for _, op := range operations {
				h.t.Logf("from %d to %d: %+v found %v", op.Call, op.Return, op.Input, op.Output)
			}
			h.t.Fatalf("the history of register %d is not shown to be linearizable: %s", key, result)
		}
		for _, op := range operations {
			total++
			if op.Return == neverReturns {
				open++
			}
		}
	}
	h.t.Logf("%d operations on %d registers are linearizable; %d of them stayed open", total, len(h.operations), open)
}
