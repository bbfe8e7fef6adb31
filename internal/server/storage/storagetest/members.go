package storagetest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

func testHandlesShareTheStore(t *testing.T, c cluster) {
	other := c.openHandle()
	mustCommit(t, c.join("a"), newPut("a", "1"))
	must(t, c.Close())
	assertGet(t, other, "a", "1", true)
	if other.Partitions() != partitionCount || len(other.Secret()) < 16 || !bytes.Equal(other.Secret(), c.Secret()) ||
		net.ParseIP(other.LocalHost()) == nil {
		t.Errorf(
			"another handle has %d partitions, secret %x and host %q",
			other.Partitions(),
			other.Secret(),
			other.LocalHost(),
		)
	}
	if _, err := c.Renew(t.Context(), "a"); err == nil {
		t.Error("Renew succeeded after Close")
	}
}

func testClaimGetsOnlyFreePartitions(t *testing.T, c cluster) {
	c.assertClaim("a", []int{0, 1, 2}, []int{0, 1, 2})
	c.assertClaim("b", []int{4, 2, 3, 3}, []int{3, 4})
	c.assertClaim("a", []int{0, 3}, []int{0})
	c.assertClaim("b", []int{0, 1, 2, 3}, []int{1, 2, 3})
	must(t, c.RemoveMember(t.Context(), "b"))
	must(t, c.RemoveMember(t.Context(), "nobody"))
	c.assertClaim("c", []int{0, 1}, []int{1})
	c.assertClaim("c", nil, nil)
}

func testConcurrentClaims(t *testing.T, c cluster) {
	all := []int{0, 1, 2, 3, 4, 5, 6, 7}
	nodes := []storage.Shared{c.openHandle(), c.openHandle(), c.openHandle(), c.openHandle()}
	for range 10 {
		members, errs := make([]storage.Member, len(nodes)), make([]error, len(nodes))
		var wg sync.WaitGroup
		for i, node := range nodes {
			wg.Go(func() {
				members[i], errs[i] = node.Claim(t.Context(), storage.Member{Name: fmt.Sprint(i), Partitions: all})
			})
		}
		wg.Wait()
		must(t, errors.Join(errs...))
		var granted []int
		epochs := map[uint64]bool{}
		for _, m := range members {
			granted = append(granted, m.Partitions...)
			epochs[m.Epoch] = true
			must(t, c.RemoveMember(t.Context(), m.Name))
		}
		if !slices.Equal(granted, all) || len(epochs) != len(nodes) {
			t.Fatalf("concurrent claims returned %+v", members)
		}
	}
}

func testEpochsFollowTheCounter(t *testing.T, c cluster) {
	counter := func(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }
	first := c.claim("a")
	assertGet(t, c, storage.CounterKey, counter(2<<storage.EpochShift-1), true)
	mustCommit(t, c.Leased(t.Context(), first), newPut(storage.CounterKey, counter(6<<storage.EpochShift+5)))
	second, err := c.Claim(t.Context(), first)
	must(t, err)
	assertGet(t, c, storage.CounterKey, counter(8<<storage.EpochShift-1), true)
	third := c.claim("a")
	actual := []uint64{first.Incarnation, first.Epoch, second.Incarnation, second.Epoch, third.Incarnation, third.Epoch}
	if expected := []uint64{1, 1, 1, 7, 8, 8}; !slices.Equal(actual, expected) {
		t.Errorf("incarnations and epochs = %v; expected %v", actual, expected)
	}
}

func testStaleIncarnationIsFenced(t *testing.T, c cluster) {
	removed, replaced := c.claim("a"), c.claim("b")
	must(t, c.RemoveMember(t.Context(), "a"))
	c.claim("b")
	for _, m := range []storage.Member{removed, replaced} {
		if _, err := c.Claim(t.Context(), m); !errors.Is(err, storage.ErrFenced) {
			t.Errorf("the claim of %s with a stale incarnation returned %v", m.Name, err)
		}
	}
}

func testRenewReturnsMembers(t *testing.T, c cluster) {
	c.assertMembers("nobody")
	expected := storage.Member{
		Name:        "a'",
		Address:     "[::1]:4001",
		Host:        "büro",
		Certificate: []byte{0, 255},
		Incarnation: 1,
		Epoch:       1,
		Partitions:  []int{1, 7},
	}
	fresh := expected
	fresh.Incarnation = 0
	claimed, err := c.Claim(t.Context(), fresh)
	must(t, err)
	membership, err := c.openHandle().Renew(t.Context(), expected.Name)
	if err != nil || !reflect.DeepEqual(claimed, expected) ||
		!reflect.DeepEqual(membership.Members, []storage.Member{expected}) {
		t.Fatalf("claimed %+v, and the membership is %+v, %v; expected %+v", claimed, membership, err, expected)
	}
	c.claim("B")
	c.Age(-time.Hour) // so that no lease expires on a slow machine
	c.assertMembers("B", "B", "a'")
}

func assertFenced(t *testing.T, s storage.Store) {
	t.Helper()
	for _, writes := range [][]storage.Write{nil, {newPut("stale", "1")}} {
		if err := s.Commit(writes); !errors.Is(err, storage.ErrFenced) {
			t.Fatalf("Commit of %d writes = %v; expected ErrFenced", len(writes), err)
		}
	}
	assertGet(t, s, "stale", "", false)
}

func testStaleEpochIsFenced(t *testing.T, c cluster) {
	old, current := c.join("a", 0), c.join("a", 0)
	assertFenced(t, old)
	c.claim("b", 1)
	c.Age(-time.Hour) // so that no lease expires on a slow machine
	c.assertMembers("a", "a", "b")
	mustCommit(t, current, newPut("a", "1"))
	must(t, c.RemoveMember(t.Context(), "a"))
	assertFenced(t, current)
	c.assertMembers("a", "b")
}

func testNoCommitAfterTakeover(t *testing.T, c cluster) {
	for round := range 10 {
		old := c.join("a", 0)
		mustCommit(t, old, newPut("a", formatSequence(0)))
		ended := make(chan error)
		go func() {
			var err error
			for n := int64(1); err == nil; n++ {
				err = old.Commit([]storage.Write{newPut("a", formatSequence(n))})
			}
			ended <- err
		}()
		if round%2 == 0 {
			must(t, c.RemoveMember(t.Context(), "a"))
		} else {
			c.claim("a")
		}
		last, _, err := c.Get("a")
		must(t, err)
		if err := <-ended; !errors.Is(err, storage.ErrFenced) {
			t.Fatalf("commits ended with %v; expected ErrFenced", err)
		}
		assertGet(t, c, "a", string(last), true)
	}
}

func testLeasesExpire(t *testing.T, c cluster) {
	silent, late := c.join("silent", 0), c.join("late", 1)
	c.Age(storage.LeaseTime)
	c.assertClaim("late", []int{0, 1}, []int{1}) // only Renew removes expired members
	mustCommit(t, silent)
	assertFenced(t, late)

	c.Age(storage.LeaseTime)
	c.assertMembers("late", "late")
	assertFenced(t, silent)
	c.assertMembers("silent", "late")
	c.assertClaim("late", []int{0, 1}, []int{0, 1})
}

func testUnknownPartitionsAreRejected(t *testing.T, c cluster) {
	s := c.join("a", 0)
	for _, p := range []int{-1, partitionCount} {
		if _, err := c.Claim(t.Context(), storage.Member{Name: "a", Partitions: []int{p}}); err == nil {
			t.Errorf("Claim accepted partition %d", p)
		}
		if s.Commit([]storage.Write{newPartitionedPut(p, "w", "1")}) == nil {
			t.Errorf("Commit accepted partition %d", p)
		}
		mustCommit(t, s, newPartitionedPut(p, "a", "not partitioned"))
	}
}
