package storagetest

import (
	"slices"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Cluster is a new, empty shared store.
type Cluster struct {
	// Open returns a new handle on the store. The suite closes it.
	Open func() storage.Shared
	// Age moves every lease expiry earlier by the duration, or later if it is negative. The store's clock may also
	// advance in real time.
	Age func(time.Duration)
}

const partitionCount = 8

// RunShared checks the contract of [storage.Shared], and that of [storage.Store] on a leased handle.
func RunShared(t *testing.T, create func(t *testing.T, partitions int) Cluster) {
	start := func(t *testing.T) cluster {
		c := cluster{Cluster: create(t, partitionCount), t: t}
		c.Shared = c.openHandle()
		return c
	}
	t.Run("Leased", func(t *testing.T) {
		Run(t, func(t *testing.T) storage.Store {
			s := start(t).join("a", 0)
			mustCommit(t, s, newDelete(storage.CounterKey))
			return s
		})
	})
	for _, test := range []struct {
		name string
		run  func(*testing.T, cluster)
	}{
		{"HandlesShareTheStore", testHandlesShareTheStore},
		{"ClaimGetsOnlyFreePartitions", testClaimGetsOnlyFreePartitions},
		{"ConcurrentClaimsNeverShareAPartition", testConcurrentClaims},
		{"EpochsFollowTheCounter", testEpochsFollowTheCounter},
		{"StaleIncarnationIsFenced", testStaleIncarnationIsFenced},
		{"RenewReturnsMembers", testRenewReturnsMembers},
		{"StaleEpochIsFenced", testStaleEpochIsFenced},
		{"NoCommitAfterTakeover", testNoCommitAfterTakeover},
		{"LeasesExpire", testLeasesExpire},
		{"UnknownPartitionsAreRejected", testUnknownPartitionsAreRejected},
		{"ScanReturnsOwnedPartitions", testScanReturnsOwnedPartitions},
		{"ScanStopsAtLimit", testScanStopsAtLimit},
		{"Prefetch", testPrefetch},
		{"ClosedViewRejectsCalls", testClosedViewRejectsCalls},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, start(t)) })
	}
}

type cluster struct {
	Cluster
	storage.Shared
	t *testing.T
}

func (c cluster) openHandle() storage.Shared {
	s := c.Open()
	c.t.Cleanup(func() { _ = s.Close() }) // the test may have closed it
	return s
}

func (c cluster) claim(name string, requested ...int) storage.Member {
	c.t.Helper()
	m, err := c.Claim(c.t.Context(), storage.Member{Name: name, Partitions: requested})
	must(c.t, err)
	return m
}

func (c cluster) join(name string, requested ...int) storage.Store {
	c.t.Helper()
	return c.Leased(c.t.Context(), c.claim(name, requested...))
}

func (c cluster) assertClaim(name string, requested, granted []int) {
	c.t.Helper()
	if actual := c.claim(name, requested...).Partitions; !slices.Equal(actual, granted) {
		c.t.Fatalf("%s claimed %v and got %v; expected %v", name, requested, actual, granted)
	}
}

func (c cluster) assertMembers(renewer string, expected ...string) {
	c.t.Helper()
	membership, err := c.Renew(c.t.Context(), renewer)
	must(c.t, err)
	var actual []string
	for _, m := range membership.Members {
		actual = append(actual, m.Name)
	}
	if !slices.Equal(actual, expected) || membership.Now.IsZero() {
		c.t.Fatalf("members = %q at %v; expected %q", actual, membership.Now, expected)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
