package counting

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
)

// shardCount is the number of entities for a process's agents, and for each search's listings. A single entity would
// exceed the 4 MiB state limit. Changing shardCount breaks stored processes.
const shardCount = 32

var (
	seenEntity = perdure.NewEntity[seenShard]("CountSeen")
	admitOp    = perdure.NewOp[[]byte, []bool](seenEntity, "admit")

	agentsEntity = perdure.NewEntity[agentShard]("CountAgents")
	creditOp     = perdure.NewOp[[]Agent, perdure.None](agentsEntity, "credit")
)

// Agent is one row of the result.
type Agent struct {
	ID          string `json:"AgentId"`
	Name        string `json:"AgentName"`
	NormalCount int
	GardenCount int
}

// GetCount returns the agent's number of listings in search.
func (a Agent) GetCount(search feed.Search) int {
	return [...]int{a.NormalCount, a.GardenCount}[search]
}

// seenShard stores concatenated fingerprints, which are much cheaper to decode and encode than a JSON set.
type seenShard struct{ Fingerprints []byte }

// addFingerprints adds the concatenated fingerprints to the set, and reports for each whether it was new.
func (s *seenShard) addFingerprints(fingerprints []byte) (isNew []bool) {
	seen := make(map[[feed.FingerprintBytes]byte]bool, len(s.Fingerprints)/feed.FingerprintBytes)
	for fingerprint := range slices.Chunk(s.Fingerprints, feed.FingerprintBytes) {
		seen[[feed.FingerprintBytes]byte(fingerprint)] = true
	}
	for fingerprint := range slices.Chunk(fingerprints, feed.FingerprintBytes) {
		key := [feed.FingerprintBytes]byte(fingerprint)
		isNew = append(isNew, !seen[key])
		if !seen[key] {
			seen[key] = true
			s.Fingerprints = append(s.Fingerprints, fingerprint...)
		}
	}
	return isNew
}

type agentShard struct{ Agents []Agent }

func (s *agentShard) addCounts(increments []Agent) {
	indexByID := make(map[string]int, len(s.Agents))
	for i, agent := range s.Agents {
		indexByID[agent.ID] = i
	}
	for _, increment := range increments {
		i, exists := indexByID[increment.ID]
		if !exists {
			i, indexByID[increment.ID] = len(s.Agents), len(s.Agents)
			s.Agents = append(s.Agents, Agent{ID: increment.ID})
		}
		agent := &s.Agents[i]
		agent.Name = cmp.Or(agent.Name, increment.Name)
		agent.NormalCount += increment.NormalCount
		agent.GardenCount += increment.GardenCount
	}
}

func getAgentShardKey(process string, shard int) perdure.Key[agentShard] {
	return agentsEntity.Key(fmt.Sprintf("%s/%d", process, shard))
}

// deduplicateListings marks listings as seen in search, and returns those that were not seen before.
func deduplicateListings(
	ctx *perdure.Context,
	process string,
	search feed.Search,
	listings []feed.Listing,
) (newListings []feed.Listing, err error) {
	var parts [shardCount][]feed.Listing
	for _, listing := range listings {
		shard := listing.Fingerprint[0] % shardCount
		parts[shard] = append(parts[shard], listing)
	}
	calls := make([]perdure.Future[[]bool], shardCount)
	for shard, part := range parts {
		var fingerprints []byte
		for _, listing := range part {
			fingerprints = append(fingerprints, listing.Fingerprint...)
		}
		if fingerprints != nil {
			calls[shard] = admitOp.Start(ctx, seenEntity.Key(fmt.Sprintf("%s/%s/%d", process, search, shard)),
				fingerprints)
		}
	}
	results, err := perdure.All(calls...)
	for shard, result := range results {
		for i, isNew := range result {
			if isNew {
				newListings = append(newListings, parts[shard][i])
			}
		}
	}
	return newListings, err
}

// addAgentCounts increments the count in search of each listing's agent.
func addAgentCounts(ctx *perdure.Context, process string, search feed.Search, listings []feed.Listing) error {
	increments := make([]Agent, len(listings))
	for i, listing := range listings {
		increments[i] = Agent{ID: listing.AgentID, Name: listing.AgentName, NormalCount: 1}
		if search == feed.Garden {
			increments[i].NormalCount = 0
			increments[i].GardenCount = 1
		}
	}
	var summed agentShard
	summed.addCounts(increments)

	var parts [shardCount][]Agent
	for _, increment := range summed.Agents {
		shard := feed.ComputeFingerprint(increment.ID)[0] % shardCount
		parts[shard] = append(parts[shard], increment)
	}
	var calls []perdure.Future[perdure.None]
	for shard, part := range parts {
		if part != nil {
			calls = append(calls, creditOp.Start(ctx, getAgentShardKey(process, shard), part))
		}
	}
	_, err := perdure.All(calls...)
	return err
}
