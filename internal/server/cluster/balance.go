package cluster

import (
	"slices"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// balancePartitions returns the partitions that each member should claim next. It is deterministic, so
// all nodes agree, and it moves as few partitions as possible. A partition that one member must
// release is assigned to another only once it is free.
func balancePartitions(members []storage.Member, partitionCount int) [][]int {
	isOwned := make([]bool, partitionCount)
	ranking := make([]int, len(members))
	for index, member := range members {
		ranking[index] = index
		for _, partition := range member.Partitions {
			isOwned[partition] = true
		}
	}
	// The members with the most partitions get the remainder of the division.
	slices.SortStableFunc(ranking, func(a, b int) int { return len(members[b].Partitions) - len(members[a].Partitions) })

	assignments := make([][]int, len(members))
	candidate := 0
	for rank, index := range ranking {
		quota := partitionCount / len(members)
		if rank < partitionCount%len(members) {
			quota++
		}
		owned := members[index].Partitions
		assignment := slices.Clone(owned[:min(quota, len(owned))])
		for ; len(assignment) < quota && candidate < partitionCount; candidate++ {
			if !isOwned[candidate] {
				assignment = append(assignment, candidate)
			}
		}
		slices.Sort(assignment)
		assignments[index] = assignment
	}
	return assignments
}
