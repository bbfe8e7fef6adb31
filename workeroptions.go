package perdure

import (
	"fmt"
	"math"
	"time"

	"github.com/perdure-dev/perdure/internal/worker"
)

// WorkerOption changes a default of [StartWorker].
type WorkerOption func(*workerConfig)

type workerConfig struct{ worker.Options }

const (
	defaultConcurrency         = 1000
	defaultMaxCachedExecutions = 10_000
	defaultDrainTimeout        = 10 * time.Second
)

func newWorkerConfig(options []WorkerOption) (workerConfig, error) {
	c := workerConfig{
		MaxOrchestrationTasks: defaultConcurrency,
		MaxActivityTasks:      defaultConcurrency,
		MaxEntityBatches:      defaultConcurrency,
		MaxCachedExecutions:   defaultMaxCachedExecutions,
		DrainTimeout:          defaultDrainTimeout,
	}
	for _, option := range options {
		option(&c)
	}
	var err error
	switch {
	case c.MaxActivityTasks < 1:
		err = fmt.Errorf("MaxActivities must be at least 1, got %d", c.MaxActivityTasks)
	case c.MaxEntityBatches < 1:
		err = fmt.Errorf("MaxEntities must be at least 1, got %d", c.MaxEntityBatches)
	case c.MaxOrchestrationTasks < 1:
		err = fmt.Errorf("MaxOrchestrations must be at least 1, got %d", c.MaxOrchestrationTasks)
	case c.MaxCachedExecutions < 0:
		err = fmt.Errorf("MaxKept cannot be negative, got %d", c.MaxCachedExecutions)
	case c.DrainTimeout < 0:
		err = fmt.Errorf("DrainTimeout cannot be negative, got %v", c.DrainTimeout)
	}
	return c, markInvalid(err)
}

func clampToInt32(n int) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }

// MaxActivities limits the activities that the worker runs concurrently. Further ones stay queued in the
// engine. The default is 1,000, and n must be at least 1.
func MaxActivities(n int) WorkerOption {
	return func(c *workerConfig) { c.MaxActivityTasks = clampToInt32(n) }
}

// MaxEntities limits the entities whose operations the worker runs concurrently. The default is 1,000, and
// n must be at least 1.
func MaxEntities(n int) WorkerOption {
	return func(c *workerConfig) { c.MaxEntityBatches = clampToInt32(n) }
}

// MaxOrchestrations limits the orchestration tasks that the worker runs concurrently. An orchestration that
// is waiting does not count. The default is 1,000, and n must be at least 1.
func MaxOrchestrations(n int) WorkerOption {
	return func(c *workerConfig) { c.MaxOrchestrationTasks = clampToInt32(n) }
}

// MaxKept limits the worker's sticky cache: the waiting executions that it holds in memory, each with a
// goroutine. An evicted execution is replayed from its history at its next orchestration task. The default
// is 10,000, and zero disables the cache. Over the Durable Task protocol the cache is always disabled.
func MaxKept(n int) WorkerOption { return func(c *workerConfig) { c.MaxCachedExecutions = n } }

// StrictReplay detects non-determinism in tests. Every orchestration task is replayed from the start, twice,
// and stalls on any difference, even in an input or a timer's due time. It is slow, and off by default.
func StrictReplay() WorkerOption { return func(c *workerConfig) { c.StrictReplay = true } }

// DrainTimeout sets how long [Worker.Stop] waits for running tasks before it cancels their contexts. The
// default is 10 seconds, and zero cancels them immediately.
func DrainTimeout(d time.Duration) WorkerOption { return func(c *workerConfig) { c.DrainTimeout = d } }
