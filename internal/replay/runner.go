package replay

import (
	"container/list"
	"sync"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// maxCacheBytes bounds the total size of the requests that the cached executions have received, which
// approximates their memory use.
const maxCacheBytes = 256 << 20

// Runner runs orchestration tasks, and holds their executions in an LRU cache. It is safe for concurrent use.
type Runner struct {
	// OnMisuse, if not nil, is called on the offending goroutine when a program causes ErrWrongGoroutine.
	OnMisuse func(instanceID string, err error)

	findProgram   Finder
	maxCached     int
	strict        bool
	coroutinePool coroutinePool

	mu         sync.Mutex
	cache      map[string]*list.Element
	lru        list.List // of *cachedExecution, most recently used first
	cacheBytes int
	misused    map[executionKey]error

	speculating     map[string]int // the number of running speculative tasks, by instance id
	speculationDone sync.Cond
}

type cachedExecution struct {
	*Execution
	lastTaskToken string
	bytes         int
}

// NewRunner caches up to maxCached executions. With zero, every orchestration task replays the full history.
func NewRunner(find Finder, maxCached int) *Runner {
	r := &Runner{
		findProgram: find,
		maxCached:   maxCached,
		cache:       map[string]*list.Element{},
		speculating: map[string]int{},
	}
	r.speculationDone.L = &r.mu
	return r
}

// RunTask runs the orchestration task with the completion token token. It resumes a cached execution only if
// request.PreviousTaskToken is the token of that execution's last task. Otherwise it replays the history or, if
// request lacks it, returns a response with RequiresHistory.
func (r *Runner) RunTask(token string, request *protocol.OrchestratorRequest) (*protocol.OrchestratorResponse, error) {
	if err := r.GetMisuse(request); err != nil {
		return nil, err
	}
	if r.strict && request.PreviousTaskToken == "" {
		return r.runStrictTask(token, request)
	}
	cached := r.takeExecution(request.InstanceId, request.PreviousTaskToken)
	if cached == nil {
		if request.PreviousTaskToken != "" {
			return &protocol.OrchestratorResponse{
				InstanceId:      request.InstanceId,
				CompletionToken: token,
				RequiresHistory: true,
			}, nil
		}
		cached = &cachedExecution{Execution: r.newExecution(request)}
		cached.coroutinePool = &r.coroutinePool
	}
	return r.resumeExecution(cached, token, request)
}

// RunSpeculativeTask runs a speculative task and passes its response to report, if the cached execution is still
// at request.PreviousTaskToken. It ignores a stall, which the regular task reports. A regular task that arrives
// meanwhile waits until report has returned, so that the engine revokes that task and no replay is needed.
func (r *Runner) RunSpeculativeTask(
	token string, request *protocol.OrchestratorRequest, report func(*protocol.OrchestratorResponse),
) {
	id := request.InstanceId
	r.mu.Lock()
	cached := r.removeIfTokenMatches(id, request.PreviousTaskToken)
	if cached == nil {
		r.mu.Unlock()
		return
	}
	r.speculating[id]++
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.speculating[id]--
		if r.speculating[id] == 0 {
			delete(r.speculating, id)
		}
		r.speculationDone.Broadcast()
	}()
	if response, err := r.resumeExecution(cached, token, request); err == nil {
		report(response)
	}
}

func (r *Runner) resumeExecution(
	cached *cachedExecution, token string, request *protocol.OrchestratorRequest,
) (*protocol.OrchestratorResponse, error) {
	response, err := cached.RunTask(request)
	if err != nil || cached.HasEnded() {
		cached.Close()
	} else {
		cached.lastTaskToken = token
		cached.bytes += request.SizeVT()
		r.cacheExecution(cached)
	}
	if err != nil {
		return nil, err
	}
	response.CompletionToken = token
	return response, nil
}

// takeExecution removes the execution from the cache, so that two tasks never share it. An execution whose last
// token is not previousToken stays cached, unless previousToken is empty: a replay then replaces it.
func (r *Runner) takeExecution(instanceID, previousToken string) *cachedExecution {
	r.mu.Lock()
	defer r.mu.Unlock()
	if previousToken != "" {
		for r.speculating[instanceID] > 0 {
			r.speculationDone.Wait()
		}
		return r.removeIfTokenMatches(instanceID, previousToken)
	}
	if old := r.removeElement(r.cache[instanceID]); old != nil {
		old.Close()
	}
	return nil
}

func (r *Runner) removeIfTokenMatches(instanceID, token string) *cachedExecution {
	if element := r.cache[instanceID]; element != nil && element.Value.(*cachedExecution).lastTaskToken == token {
		return r.removeElement(element)
	}
	return nil
}

func (r *Runner) removeElement(element *list.Element) *cachedExecution {
	if element == nil {
		return nil
	}
	cached := r.lru.Remove(element).(*cachedExecution)
	delete(r.cache, cached.instanceID)
	r.cacheBytes -= cached.bytes
	return cached
}

func (r *Runner) cacheExecution(cached *cachedExecution) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if other := r.removeElement(r.cache[cached.instanceID]); other != nil {
		other.Close()
	}
	r.cache[cached.instanceID] = r.lru.PushFront(cached)
	r.cacheBytes += cached.bytes
	r.evictExcess()
}

func (r *Runner) evictExcess() {
	for len(r.cache) > r.maxCached || r.cacheBytes > maxCacheBytes {
		r.removeElement(r.lru.Back()).Close()
	}
}

// Close evicts every execution, and disables the cache.
func (r *Runner) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.maxCached = 0
	r.coroutinePool.close()
	r.evictExcess()
}
