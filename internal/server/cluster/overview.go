package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/dispatch"
	"github.com/perdure-dev/perdure/internal/server/eventloop"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Node is a member of the cluster, as the overview shows it.
type Node struct {
	Address    string
	Partitions int
	// Self marks the node that served the request.
	Self bool
	// Silent is true if the node did not reply in time, so the overview lacks its stats.
	Silent bool
}

// Overview merges the overviews of all nodes that reply within two seconds.
func (c *Cluster) Overview(ctx context.Context, hub string) (eventloop.Overview, []Node, error) {
	const timeout = 2 * time.Second
	peerCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	v := c.view.Load()
	members := append([]storage.Member{v.self}, v.others...)
	parts, nodes := make([]eventloop.Overview, len(members)), make([]Node, len(members))
	var callers sync.WaitGroup
	for i, m := range members {
		nodes[i] = Node{Address: m.Address, Partitions: len(m.Partitions), Self: i == 0}
		if i > 0 {
			callers.Go(func() {
				var encoded wrapperspb.BytesValue
				conn := v.peers[m.Incarnation].conn
				err := conn.Call(peerCtx, overviewMethod, protocol.DefaultHub, wrapperspb.String(hub), &encoded)
				nodes[i].Silent = err != nil || json.Unmarshal(encoded.Value, &parts[i]) != nil
			})
		}
	}
	var err error
	parts[0], err = c.eventLoop.Overview(ctx, hub)
	callers.Wait()
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Address, b.Address) })
	return mergeOverviews(parts), nodes, err
}

func mergeOverviews(parts []eventloop.Overview) (total eventloop.Overview) {
	workers, queues := map[string]int{}, map[statemachine.Queue]int{}
	for _, part := range parts {
		total.Counters.Add(part.Counters)
		for _, w := range part.Workers {
			if i, found := workers[w.SharedID]; found {
				mergeWorkerStats(&total.Workers[i], w)
			} else {
				workers[w.SharedID] = len(total.Workers)
				total.Workers = append(total.Workers, w)
			}
		}
		for _, q := range part.Queues {
			if i, found := queues[q.Queue]; found {
				mergeQueueStats(&total.Queues[i], q)
			} else {
				queues[q.Queue] = len(total.Queues)
				total.Queues = append(total.Queues, q)
			}
		}
	}
	return total
}

func mergeWorkerStats(total *dispatch.WorkerStats, part dispatch.WorkerStats) {
	for kind, count := range part.InFlight {
		total.InFlight[kind] += count
	}
	if part.Since.Before(total.Since) {
		total.Since = part.Since
	}
}

func mergeQueueStats(total *dispatch.QueueStats, part dispatch.QueueStats) {
	total.Ready += part.Ready
	total.Running += part.Running
	total.Workers = max(total.Workers, part.Workers)
	total.Spilled = total.Spilled || part.Spilled
	if part.RateLimit != "" {
		total.RateLimit, total.Until = part.RateLimit, part.Until
	}
}
