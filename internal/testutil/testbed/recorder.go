package testbed

import (
	"slices"
	"sync"
)

// Recorder collects values from handlers. The zero value is empty, and it is safe for concurrent use.
type Recorder[T any] struct {
	mu     sync.Mutex
	values []T
}

// Add appends value, and returns the new number of values.
func (r *Recorder[T]) Add(value T) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.values = append(r.values, value)
	return len(r.values)
}

// GetAll returns a copy of the values, in the order in which they were added.
func (r *Recorder[T]) GetAll() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.values)
}
