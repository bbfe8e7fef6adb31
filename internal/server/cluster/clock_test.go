package cluster

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestStoreClockFollowsStoreTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c storeClock
		for _, step := range []struct {
			name                                  string
			storeOffset, requestDelay, replyDelay time.Duration
			expectedOffset                        time.Duration
		}{
			{"local clock is a day behind", 24 * time.Hour, 0, 0, 24 * time.Hour},
			{"slow request", 24 * time.Hour, 3 * time.Second, 0, 24 * time.Hour},
			{"slow reply", 24 * time.Hour, 0, 3 * time.Second, 24 * time.Hour},
			{"store clock jumps backward", -time.Hour, time.Millisecond, time.Millisecond, -time.Hour + time.Millisecond},
			{"local machine was suspended", time.Hour, time.Millisecond, time.Millisecond, time.Hour - time.Millisecond},
		} {
			sentAt := time.Now()
			time.Sleep(step.requestDelay)
			storeTime := time.Now().Round(0).Add(step.storeOffset)
			time.Sleep(step.replyDelay)
			c.synchronize(sentAt, storeTime, time.Now())
			time.Sleep(time.Minute)
			if actual := c.now().Round(0).Sub(time.Now().Round(0)); actual != step.expectedOffset {
				t.Errorf("%s: offset from local time is %v, expected %v", step.name, actual, step.expectedOffset)
			}
		}
	})
}
