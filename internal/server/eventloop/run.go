package eventloop

import "time"

// runLoop is the loop's goroutine. A second one commits, so that this one can continue to apply requests.
func (r *Runner) runLoop() {
	defer close(r.done)
	commits, results := make(chan *Commit, 1), make(chan error, 1)
	defer close(commits)
	go func() {
		for commit := range commits {
			results <- r.runTimedCommit(commit)
		}
	}()
	timer := wakeTimer{Timer: time.NewTimer(0)}
	defer timer.Stop()

	var commands []Command
	l := r.loop
	for open := true; open; {
		requests := r.inbox.Ready()
		if l.IsSaturated() {
			requests = nil
		}
		select {
		case <-requests:
		case err := <-results:
			l.CompleteCommit(err)
		case <-timer.C:
			timer.at = time.Time{}
		}
		if l.IsSaturated() {
			continue
		}
		commands, open = r.inbox.Take(commands)
		now := r.now()
		if commit := l.Step(now, commands); commit != nil {
			commits <- commit
		}
		commands = resetSlice(commands)
		if l.paused && l.machine != nil && l.dispatcher.IsIdle() {
			r.markDrained()
		}
		if at, needed := l.GetNextWakeTime(); needed {
			timer.ensureFiresBy(at, r.now)
		}
	}
	if l.inFlight != nil {
		l.CompleteCommit(<-results)
	}
	l.Finish()
}

func (r *Runner) runTimedCommit(commit *Commit) error {
	startTime := time.Now()
	err := commit.Run()
	r.commitCount.Add(1)
	r.commitNanos.Add(int64(time.Since(startTime)))
	return err
}

// wakeTimer wakes the loop for the time that GetNextWakeTime returned.
type wakeTimer struct {
	*time.Timer
	at time.Time
}

// ensureFiresBy only ever moves the timer to an earlier time, since an early wake-up is harmless.
func (a *wakeTimer) ensureFiresBy(at time.Time, now func() time.Time) {
	if a.at.IsZero() || at.Before(a.at) {
		a.at = at
		a.Reset(at.Sub(now()))
	}
}
