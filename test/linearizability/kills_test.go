//go:build unix

package linearizability_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
)

var kills = flag.Int("kills", 5, "how many times a server is killed, on each store")

// pickSessionCount returns a random count above that of the sessions that a node can have in flight at a fault.
func pickSessionCount() int { return 2*callers + rand.IntN(2*callers) }

func TestLinearizableAcrossKillsOnPebble(t *testing.T) {
	nodes := startNodes(t, t.TempDir(), 1)
	l := startWorkload(t, nodes)
	for range *kills {
		l.waitForSessions(10*pickSessionCount(), nodes...)
		restartNodes(nodes...)
	}
	l.waitForSessions(pickSessionCount(), nodes...)
	l.finish()
}

func TestLinearizableAcrossKillsAndFreezesOnPostgreSQL(t *testing.T) {
	nodes := startNodes(t, pgtest.URL(t), 3)
	l := startWorkload(t, nodes)
	for i := range *kills {
		victim := nodes[i%len(nodes)]
		l.waitForSessions(pickSessionCount(), nodes...)
		switch i % 40 { // the faults that outlast a lease are slow, and so rare
		case 2:
			l.killUntilTakeover(victim)
		case 3:
			l.freezeUntilTakeover(victim)
			restartNodes(victim)
		case 4, 24:
			restartNodes(nodes...)
		default:
			restartNodes(victim)
		}
	}
	l.waitForSessions(pickSessionCount(), nodes...)
	l.finish()
}

func restartNodes(nodes ...*node) {
	var releases []func()
	for _, n := range nodes {
		n.Kill()
		releases = append(releases, n.reservePort())
	}
	for i, n := range nodes {
		releases[i]()
		n.launch()
	}
}

func (l *workload) killUntilTakeover(victim *node) {
	victim.Kill()
	release := victim.reservePort()
	l.waitForTakeover(victim)
	release()
	victim.launch()
}

// freezeUntilTakeover freezes victim until other nodes own its partitions. When it resumes, it receives reads of the
// registers that it had cached.
func (l *workload) freezeUntilTakeover(victim *node) {
	resume := victim.Freeze()
	cached := l.getOldestKey()
	others := l.waitForTakeover(victim)
	l.readRecent(victim, cached)
	l.waitForSessions(callers, others...)
	resume()
	l.waitForSessions(pickSessionCount(), l.nodes...)
}

// waitForTakeover waits for sessions on enough registers that some must have been in victim's partitions.
func (l *workload) waitForTakeover(victim *node) (others []*node) {
	others = slices.DeleteFunc(slices.Clone(l.nodes), func(n *node) bool { return n == victim })
	l.waitForSessions(16*sessionsPerKey, others...)
	return others
}
