package counting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
	"github.com/perdure-dev/perdure/trigger"
)

// Service sends messages to processes and queries their state.
type Service struct {
	Client *perdure.Client
	// Plan applies to the processes that this Service starts.
	Plan Plan
}

// SendMessage validates m and returns once it is durable. BeginProcess is a no-op for an existing process.
func (s Service) SendMessage(ctx context.Context, m Message) error {
	if err := m.validate(); err != nil {
		return trigger.Reject(err)
	}
	_, err := perdure.Call(ctx, s.Client, receiveOp, progressEntity.Key(getEntityKey(m.ProcessID)),
		receiveInput{Message: m, Plan: s.Plan})
	if errors.Is(err, ErrNoProcess) {
		return trigger.Reject(newNoProcessError(m.ProcessID))
	}
	return err
}

// NewHandler adapts [Service.SendMessage] to a queue or HTTP trigger.
func (s Service) NewHandler() trigger.Handler {
	return trigger.JSON(func(ctx context.Context, _ trigger.Message, m Message) (string, error) {
		// No idempotency key: a duplicate is harmless, and a rejected message must be able to succeed on redelivery.
		return m.ProcessID, s.SendMessage(ctx, m)
	})
}

// RetrySearches crawls the failed or incomplete searches of the process id again. Existing counts are kept.
func (s Service) RetrySearches(ctx context.Context, id string) error {
	_, err := perdure.Call(ctx, s.Client, retryOp, progressEntity.Key(getEntityKey(id)), perdure.None{})
	return err
}

// GetProgress returns the state of the process id, or [ErrNoProcess].
func (s Service) GetProgress(ctx context.Context, id string) (Progress, error) {
	progress, found, err := perdure.Read(ctx, s.Client, progressEntity.Key(getEntityKey(id)))
	if err == nil && !found {
		err = newNoProcessError(id)
	}
	return progress, err
}

func newNoProcessError(id string) error {
	return fmt.Errorf("%w: %.80q does not exist", ErrNoProcess, id)
}

// ListProcesses returns items processes, newest first.
func (s Service) ListProcesses(ctx context.Context) ([]Progress, error) {
	items := []Progress{}
	for process, err := range perdure.List(ctx, s.Client, progressEntity, perdure.EntityFilter{}) {
		if err != nil {
			return nil, err
		}
		items = append(items, process.State)
	}
	slices.SortStableFunc(items, func(a, b Progress) int { return b.Started.Compare(a.Started) })
	return items, nil
}

// Report is a process's progress with items of its agents.
type Report struct {
	Progress Progress `json:"progress"`
	// Agents is sorted by NormalCount, descending.
	Agents []Agent `json:"agents"`
}

// GetReport returns the report of the process id. While the process is running, the agents' counts can include listings
// that Progress does not include yet.
func (s Service) GetReport(ctx context.Context, id string) (Report, error) {
	progress, err := s.GetProgress(ctx, id)
	if err != nil {
		return Report{}, err
	}
	items := []Agent{}
	for shard := range shardCount {
		part, _, err := perdure.Read(ctx, s.Client, getAgentShardKey(getEntityKey(id), shard))
		if err != nil {
			return Report{}, err
		}
		items = append(items, part.Agents...)
	}
	return Report{Progress: progress, Agents: rankAgents(items, feed.Normal)}, nil
}

// GetTopAgents returns up to n agents with the most listings in search. Agents with a count of 0 are omitted.
func (r Report) GetTopAgents(search feed.Search, n int) []Agent {
	listed := slices.DeleteFunc(slices.Clone(r.Agents), func(a Agent) bool { return a.GetCount(search) == 0 })
	return rankAgents(listed, search)[:min(n, len(listed))]
}

func rankAgents(agents []Agent, search feed.Search) []Agent {
	slices.SortFunc(agents, func(a, b Agent) int {
		if difference := b.GetCount(search) - a.GetCount(search); difference != 0 {
			return difference
		}
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	return agents
}
