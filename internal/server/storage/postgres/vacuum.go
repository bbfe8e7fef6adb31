package postgres

import (
	"sync"
	"time"
)

// Autovacuum runs once a minute by default. By then a busy store has millions of dead task and outbox rows, which scans
// must skip. So the store vacuums those two tables itself.
const (
	vacuumThresholdRows = 5000
	minVacuumInterval   = 2 * time.Second
)

type vacuumState struct {
	mu            sync.Mutex
	deadRows      int
	running       bool
	nextAllowedAt time.Time
}

// scheduleVacuum adds deletedCount to the dead row count, and starts a background vacuum if one is due.
func (s *Store) scheduleVacuum(deletedCount int) {
	w := &s.vacuum
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadRows += deletedCount
	if w.deadRows < vacuumThresholdRows || w.running || time.Now().Before(w.nextAllowedAt) {
		return
	}
	w.deadRows, w.running = 0, true
	go func() {
		start := time.Now()
		// After a failure, the next vacuum or autovacuum removes the rows.
		_ = s.execute(s.openCtx, s.writes, roundTrip{
			statements: []statement{newStatement("VACUUM (SKIP_LOCKED, TRUNCATE false) perdure.tasks, perdure.posts")},
			timeout:    10 * time.Minute,
		})
		w.mu.Lock()
		defer w.mu.Unlock()
		// A large backlog makes a vacuum slow, so vacuums are limited to about 5% of the time.
		w.running = false
		w.nextAllowedAt = time.Now().Add(max(minVacuumInterval, 20*time.Since(start)))
	}()
}
