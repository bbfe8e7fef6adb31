// Package fifo implements the queue between Perdure's goroutines. Its consumer takes
// all items at once, so batches form under load without any timer.
package fifo

import (
	"context"
	"errors"
	"sync"
)

// ErrClosed is returned by a queue that has been closed.
var ErrClosed = errors.New("the queue is closed")

// Queue has many producers and one consumer. Put never blocks; a producer that
// may block calls WaitForCapacity first, which bounds the queue.
type Queue[T any] struct {
	limit int
	ready chan struct{}

	mu            sync.Mutex
	items         []T
	weight        int
	capacityFreed chan struct{} // closed by the next Take; nil while nobody waits
	closed        bool
}

// New returns a queue that has capacity while the total weight of its items is below limit.
func New[T any](limit int) *Queue[T] {
	return &Queue[T]{limit: limit, ready: make(chan struct{}, 1)}
}

// Put appends items with their total weight.
func (q *Queue[T]) Put(weight int, items ...T) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return ErrClosed
	}
	if len(q.items) == 0 {
		q.signalReady()
	}
	q.items = append(q.items, items...)
	q.weight += weight
	return nil
}

func (q *Queue[T]) signalReady() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// WaitForCapacity returns once the queue is below its limit or closed, or ctx ends.
func (q *Queue[T]) WaitForCapacity(ctx context.Context) error {
	for {
		q.mu.Lock()
		if q.closed || q.weight < q.limit {
			q.mu.Unlock()
			return nil
		}
		if q.capacityFreed == nil {
			q.capacityFreed = make(chan struct{})
		}
		capacityFreed := q.capacityFreed
		q.mu.Unlock()
		select {
		case <-capacityFreed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Ready receives when there may be something to take, or the queue has closed.
func (q *Queue[T]) Ready() <-chan struct{} { return q.ready }

// Take empties the queue, and reports whether more can follow. It reuses spare,
// the slice that it returned last time.
func (q *Queue[T]) Take(spare []T) (items []T, open bool) {
	clear(spare)
	q.mu.Lock()
	defer q.mu.Unlock()
	items = q.items
	q.items = spare[:0]
	q.weight = 0
	q.wakeProducers()
	return items, !q.closed
}

func (q *Queue[T]) wakeProducers() {
	if q.capacityFreed != nil {
		close(q.capacityFreed)
		q.capacityFreed = nil
	}
}

// Close rejects further items. Those in the queue can still be taken.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.wakeProducers()
	q.signalReady()
}
