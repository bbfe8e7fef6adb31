//go:build unix

package linearizability_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const (
	callers = 12
	// Callers share a sliding window of registers, so that each history is short enough to check.
	liveKeys, sessionsPerKey = 8, 10

	longTimeout = time.Minute
)

// workload is a set of callers that continuously send requests to registers, through all nodes.
type workload struct {
	history
	nodes        []*node
	sessionCount atomic.Int64
	running      sync.WaitGroup
	cancel       context.CancelFunc
}

func startWorkload(t *testing.T, nodes []*node) *workload {
	l := &workload{t: t, operations: map[int][]porcupine.Operation{}, nodes: nodes}
	ctx, cancel := context.WithCancel(t.Context())
	l.cancel = cancel
	t.Cleanup(l.running.Wait)
	for i := range callers {
		l.running.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(i))); ctx.Err() == nil && !t.Failed(); {
				l.runSession(nodes[i%len(nodes)], random)
			}
		})
	}
	return l
}

func (l *workload) getOldestKey() int { return int(l.sessionCount.Load() / sessionsPerKey) }

// runSession sends four requests to one register. Only the first may have a short timeout, so an outage leaves few
// operations without a response.
func (l *workload) runSession(target *node, random *rand.Rand) {
	key, previous := l.getOldestKey()+random.IntN(liveKeys), 0
	l.sessionCount.Add(1)
	for i := range 4 {
		timeout := longTimeout
		if i == 0 && random.IntN(4) == 0 {
			timeout = time.Duration(random.Int64N(int64(50 * time.Millisecond)))
		}
		kind := []string{read, read, write, swap, add}[random.IntN(5)]
		previous = l.execute(
			target.client,
			key,
			request{Kind: kind, Value: 1 + random.IntN(1e9), Expected: previous},
			timeout,
		)
	}
	target.sessionCount.Add(1)
}

// waitForSessions returns when the callers of each of nodes have completed count more sessions.
func (l *workload) waitForSessions(count int, nodes ...*node) {
	l.t.Helper()
	goals := map[*node]int64{}
	for _, n := range nodes {
		goals[n] = n.sessionCount.Load() + int64(count)
	}
	for n, goal := range goals {
		testbed.WaitUntil(
			l.t,
			"callers get responses through "+n.GRPC,
			func() bool { return n.sessionCount.Load() >= goal },
		)
	}
}

// readRecent starts reads of the registers that were last in use.
func (l *workload) readRecent(target *node, oldestKey int) {
	for key := range liveKeys {
		l.running.Go(func() { l.execute(target.client, oldestKey+key, request{Kind: read}, longTimeout) })
	}
}

func (l *workload) finish() {
	l.cancel()
	l.running.Wait()
	l.readAll(l.nodes[0].client)
	l.assertLinearizable()
}
