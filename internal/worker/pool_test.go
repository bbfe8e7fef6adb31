package worker

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
)

// synctest fails the test if a job never starts, or a goroutine outlives the pool.
func TestPoolRunsBlockedJobsConcurrently(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		var pool goroutinePool
		defer pool.close()
		for range 3 { // later rounds reuse idle goroutines
			const jobCount = 3 * maxIdleGoroutines * 2
			var started sync.WaitGroup
			started.Add(jobCount)
			for i := range jobCount {
				pool.submitJob([]func(){
					started.Done,
					func() { started.Done(); started.Wait() },
					func() { started.Done(); runtime.Goexit() },
				}[i%3])
			}
			started.Wait()
			synctest.Wait()
		}
	})
}
