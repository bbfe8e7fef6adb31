package worker

import (
	"context"
	"strings"
	"sync"
)

// inFlightTasks lets a cluster revoke individual tasks. It redelivers them when their partition moves,
// and the first attempt would otherwise keep running concurrently with the second.
type inFlightTasks struct {
	mu      sync.Mutex
	cancels map[string]context.CancelFunc // by completion token
}

// addTask returns the context for a task's handler. Call cancelTasks with token once the handler has returned.
func (t *inFlightTasks) addTask(ctx context.Context, token string) context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cancels == nil {
		t.cancels = map[string]context.CancelFunc{}
	}
	ctx, t.cancels[token] = context.WithCancel(ctx)
	return ctx
}

// cancelTasks cancels and removes the task with this token. A token that ends in "." is the prefix of
// all tokens that one node has issued, and selects all of those tasks.
func (t *inFlightTasks) cancelTasks(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !strings.HasSuffix(token, ".") {
		t.cancelTaskLocked(token)
		return
	}
	for candidate := range t.cancels {
		if strings.HasPrefix(candidate, token) {
			t.cancelTaskLocked(candidate)
		}
	}
}

func (t *inFlightTasks) cancelTaskLocked(token string) {
	if cancel := t.cancels[token]; cancel != nil {
		delete(t.cancels, token)
		cancel()
	}
}
