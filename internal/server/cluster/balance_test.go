package cluster

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// rebalanceUntilStable lets members claim their assignments in random order until none changes.
func rebalanceUntilStable(t *testing.T, random *rand.Rand, members []storage.Member, partitions int) (releasedCount int) {
	t.Helper()
	for range 10 {
		changed := false
		for _, i := range random.Perm(len(members)) {
			assignment, previous := balancePartitions(members, partitions)[i], members[i].Partitions
			isKept := func(partition int) bool { return slices.Contains(assignment, partition) }
			releasedCount += len(slices.DeleteFunc(slices.Clone(previous), isKept))
			changed = changed || !slices.Equal(assignment, previous)
			members[i].Partitions = assignment
			if all := getOwnedPartitions(members); len(slices.Compact(all)) != len(all) {
				t.Fatalf("a partition has two owners: %v", members)
			}
		}
		if !changed {
			return releasedCount
		}
	}
	t.Fatalf("the assignments do not converge: %v", members)
	return 0
}

func getOwnedPartitions(members []storage.Member) (all []int) {
	for _, m := range members {
		all = append(all, m.Partitions...)
	}
	slices.Sort(all)
	return all
}

func TestBalancePartitionsIsEvenAndMinimal(t *testing.T) {
	for _, partitions := range []int{1, 2, 7, 64, storage.MaxPartitions} {
		random := rand.New(rand.NewPCG(uint64(partitions), 0))
		var members []storage.Member
		for range 60 {
			maxMoved := 0 // a departure takes nothing from those that stay
			if len(members) < 2 || (len(members) < 12 && random.IntN(2) == 0) {
				members = slices.Insert(members, random.IntN(len(members)+1), storage.Member{})
				maxMoved = partitions / len(members)
			} else {
				removed := random.IntN(len(members))
				members = slices.Delete(members, removed, removed+1)
			}
			if moved := rebalanceUntilStable(t, random, members, partitions); moved > maxMoved {
				t.Fatalf("%d of %d partitions moved among %d members, expected at most %d",
					moved, partitions, len(members), maxMoved)
			}
			isUnbalanced := func(m storage.Member) bool {
				extra := len(m.Partitions) - partitions/len(members)
				return extra != 0 && extra != 1
			}
			if len(getOwnedPartitions(members)) != partitions || slices.ContainsFunc(members, isUnbalanced) {
				t.Fatalf("%d partitions are unbalanced: %v", partitions, members)
			}
		}
	}
}
