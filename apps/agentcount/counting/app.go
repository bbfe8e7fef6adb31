// Package counting is the durable part of agentcount.
//
// A process is a Progress entity, which launches one crawl orchestration per search. A crawl fetches pages in
// activities, which have no side effects and may therefore repeat. It deduplicates the listings through the CountSeen
// entities, and adds only new ones to the CountAgents entities. An orchestration's entity call applies exactly once, so
// no retry, crash or repeated page can count a listing twice.
package counting

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/apps/agentcount/feed"
)

// Plan holds the settings that are fixed when a process starts.
type Plan struct {
	// Source is the source's name. Only a worker with the same Source fetches the process's pages.
	Source            string
	HasGarden, Linked bool
	SkipSold          bool
	// Parallel is the maximum number of concurrent page requests per search.
	Parallel int
}

// Config configures the worker's app.
type Config struct {
	Plan
	Fetch func(context.Context, feed.Request) (feed.Page, error)
	// Rate is the request rate limit, shared by all processes.
	Rate perdure.RateLimit
	Log  *slog.Logger
}

// newFetchActivity declares the fetch activity, versioned by source. Its retry backoff adds up to more than the feed's
// one-minute rate limit window.
func (c Config) newFetchActivity(source string) perdure.Activity[feed.Request, feed.Page] {
	return perdure.NewActivity[feed.Request, feed.Page]("agentcount.fetch",
		perdure.Version(source),
		perdure.Limit(c.Rate),
		perdure.Timeout(time.Minute),
		perdure.Retry(perdure.RetryPolicy{Attempts: 7}))
}

// NewApp returns the entities, orchestration and activity for a worker.
func NewApp(c Config) *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, receiveOp, (*Progress).receiveMessage)
	perdure.HandleOp(app, retryOp, (*Progress).retrySearches)
	perdure.HandleOp(app, recordOp, (*Progress).recordUpdate)
	perdure.HandleOp(app, admitOp, (*seenShard).addFingerprints)
	perdure.HandleOp(app, creditOp, (*agentShard).addCounts)
	perdure.HandleActivity(app, c.newFetchActivity(c.Source), c.fetchPage)
	runCrawl := func(ctx *perdure.Context, state crawlState) (perdure.None, error) {
		execution := &crawler{crawlState: state, ctx: ctx, fetchActivity: c.newFetchActivity(state.Plan.Source)}
		return execution.runExecution()
	}
	perdure.HandleOrchestration(app, crawlOrchestration, runCrawl)
	return app
}

func (c Config) fetchPage(ctx context.Context, r feed.Request) (feed.Page, error) {
	page, err := c.Fetch(ctx, r)
	if wait, ok := perdure.ThrottledFor(err); ok {
		c.Log.Info("request throttled by the API", "wait", wait)
	} else if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		c.Log.Warn("request failed", "search", r.Search, "page", r.Number, "cause", err)
	}
	return page, err
}
