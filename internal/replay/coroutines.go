package replay

import (
	"iter"
	"sync"
)

// coroutine runs the code of one execution at a time, and is then reused for another.
type coroutine struct {
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	body   func()
}

func newCoroutine() *coroutine {
	c := new(coroutine)
	c.resume, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		c.yield = yield
		for more := true; more; more = yield(struct{}{}) {
			c.body()
			c.body = nil
		}
	})
	return c
}

// coroutinePool reuses coroutines, because a new one spends longer growing its stack than most orchestration
// tasks take. A nil pool is valid, and reuses none.
type coroutinePool struct {
	mu     sync.Mutex
	idle   []*coroutine
	closed bool
}

const maxIdleCoroutines = 256

func (p *coroutinePool) acquireCoroutine() *coroutine {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if last := len(p.idle) - 1; last >= 0 {
			c := p.idle[last]
			p.idle = p.idle[:last]
			return c
		}
	}
	return newCoroutine()
}

// releaseCoroutine pools or stops c, whose body must have returned.
func (p *coroutinePool) releaseCoroutine(c *coroutine) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !p.closed && len(p.idle) < maxIdleCoroutines {
			p.idle = append(p.idle, c)
			return
		}
	}
	c.stop()
}

func (p *coroutinePool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.stop()
	}
	p.idle = nil
	p.closed = true
}
