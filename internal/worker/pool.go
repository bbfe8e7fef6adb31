package worker

import (
	"slices"
	"sync"
)

const maxIdleGoroutines = 256

// goroutinePool runs jobs concurrently, however long they block, on as few goroutines as that needs.
// Before a goroutine starts a job it wakes another for the remaining jobs. If the job is short, the
// first goroutine returns before the second runs, so a batch costs one or two wake-ups.
type goroutinePool struct {
	mu        sync.Mutex
	jobs      []func()
	nextIndex int // of the first job that has not started
	// wakePending means that a goroutine has been woken or created, and has not yet called takeJob.
	wakePending bool
	// idle goroutines are reused, because a new one spends longer growing its stack than most jobs take.
	idle   []chan struct{}
	closed bool
}

// submitJob does not block.
func (p *goroutinePool) submitJob(job func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jobs = append(p.jobs, job)
	p.wakeGoroutineLocked()
}

func (p *goroutinePool) wakeGoroutineLocked() {
	if p.wakePending {
		return
	}
	p.wakePending = true
	if last := len(p.idle) - 1; last >= 0 {
		p.idle[last] <- struct{}{}
		p.idle = p.idle[:last]
	} else {
		go p.runJobs()
	}
}

func (p *goroutinePool) runJobs() {
	wake := make(chan struct{}, 1)
	wasWoken := true
	for {
		job, isIdle := p.takeJob(wasWoken, wake)
		if job != nil {
			wasWoken = false
			job()
			continue
		}
		if !isIdle {
			return
		}
		if _, wasWoken = <-wake; !wasWoken { // the pool was closed
			return
		}
	}
}

// takeJob returns the next job. If there is none, isIdle tells the goroutine to wait on wake instead of exiting.
func (p *goroutinePool) takeJob(wasWoken bool, wake chan struct{}) (job func(), isIdle bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wasWoken {
		p.wakePending = false
	}
	if len(p.jobs) == 0 {
		if p.closed || len(p.idle) >= maxIdleGoroutines {
			return nil, false
		}
		p.idle = append(p.idle, wake)
		return nil, true
	}
	job = p.jobs[p.nextIndex]
	p.jobs[p.nextIndex] = nil
	p.nextIndex++
	if p.nextIndex > len(p.jobs)/2 {
		p.jobs = slices.Delete(p.jobs, 0, p.nextIndex)
		p.nextIndex = 0
	}
	if len(p.jobs) > 0 {
		p.wakeGoroutineLocked()
	}
	return job, false
}

// close ends the idle goroutines. Pending and later jobs still run.
func (p *goroutinePool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, wake := range p.idle {
		close(wake)
	}
	p.idle = nil
	p.closed = true
}
