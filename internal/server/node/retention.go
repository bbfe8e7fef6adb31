package node

import (
	"context"
	"log/slog"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/query"
)

const (
	// Sweeps are at least this far apart, so that each finds enough runs to be worth a commit.
	minSweepInterval   = time.Second
	sweepRetryInterval = 10 * time.Second
	// After this long a sweep starts from the beginning of the index again, in case the
	// clock has moved backwards. Other sweeps skip the range that is already deleted.
	fullSweepInterval = time.Hour
)

// retentionSweeper purges the runs that ended with status longer ago than retention.
// Its only durable state is the index of finished runs, so it needs no recovery after a restart.
type retentionSweeper struct {
	status    protocol.OrchestrationStatus
	retention time.Duration
	reader    storeReader
	purger    purger
	log       *slog.Logger
}

// sweepUntilDone sweeps whenever a run can have expired, until ctx ends.
func (s retentionSweeper) sweepUntilDone(ctx context.Context) {
	var from, lastFullSweep time.Time
	for s.waitForLeadership(ctx) {
		now := s.reader.loop.Now()
		if now.Sub(lastFullSweep) > fullSweepInterval {
			from = time.Unix(0, 0)
			lastFullSweep = now
		}
		cutoff := now.Add(-s.retention)
		oldestKept, err := s.sweepAllHubs(ctx, from, cutoff)
		delay := oldestKept.Sub(cutoff)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.log.Warn("finished runs could not be purged; trying again", "cause", err)
			delay = sweepRetryInterval
		case cutoff.Add(-minSweepInterval).After(from): // the margin covers runs that had ended but were not committed
			from = cutoff.Add(-minSweepInterval)
		}
		if !sleepUnlessDone(ctx, max(delay, minSweepInterval)) {
			return
		}
	}
}

// waitForLeadership restricts sweeping to one node of a cluster. It reports false if ctx ends first.
func (s retentionSweeper) waitForLeadership(ctx context.Context) bool {
	for s.reader.cluster != nil && !s.reader.cluster.IsLeader() {
		if !sleepUnlessDone(ctx, minSweepInterval) {
			return false
		}
	}
	return true
}

// sleepUnlessDone reports false if ctx ends before delay has passed.
func sleepUnlessDone(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}

// sweepAllHubs purges the runs that ended between from and cutoff. It returns
// the end time of the oldest remaining run, or the current time if there is none.
func (s retentionSweeper) sweepAllHubs(ctx context.Context, from, cutoff time.Time) (oldestKept time.Time, err error) {
	oldestKept = s.reader.loop.Now()
	hubs, err := s.reader.listHubs(ctx)
	if err != nil {
		return oldestKept, err
	}
	for _, hub := range hubs {
		oldestInHub, err := s.sweepHub(ctx, hub, from, cutoff)
		if err != nil {
			return oldestKept, err
		}
		if !oldestInHub.IsZero() && oldestInHub.Before(oldestKept) {
			oldestKept = oldestInHub
		}
	}
	return oldestKept, nil
}

// sweepHub is sweepAllHubs for one hub. It returns the zero time if it finds no remaining run.
func (s retentionSweeper) sweepHub(ctx context.Context, hub string, from, cutoff time.Time) (time.Time, error) {
	var oldestKept time.Time
	for {
		var runs []query.EndedRun
		err := s.reader.loop.Read(ctx, func(view query.View) error {
			runs = view.ListOldestEnded(hub, s.status, from)
			return nil
		})
		if err != nil {
			return oldestKept, err
		}
		var expiredIDs []string
		for _, run := range runs {
			if run.At.After(cutoff) {
				oldestKept = run.At
				break
			}
			expiredIDs = append(expiredIDs, run.ID)
			from = run.At
		}
		deleted, err := s.purger.purgeAll(ctx, hub, newPurgeSteps(expiredIDs, false, cutoff.UnixNano()))
		if err != nil || deleted == 0 || !oldestKept.IsZero() {
			return oldestKept, err
		}
	}
}
