package cluster

import (
	"sync/atomic"
	"time"
)

// storeClock follows the store's time, so that timers, rate limits and histories do
// not depend on the nodes' clocks agreeing. Only the time since the last sample is measured locally.
type storeClock struct {
	sample atomic.Pointer[clockSample]
}

// clockSample is the store's time at one local time.
type clockSample struct{ localTime, storeTime time.Time }

func (s *clockSample) toStoreTime(localTime time.Time) time.Time {
	return s.storeTime.Add(localTime.Sub(s.localTime))
}

func (c *storeClock) now() time.Time { return c.sample.Load().toStoreTime(time.Now()) }

// synchronize takes storeTime, which the store read between the local times sentAt and receivedAt. The
// clock moves by the least amount that is consistent with that, so a slow round trip does not move it.
func (c *storeClock) synchronize(sentAt, storeTime, receivedAt time.Time) {
	sample := c.sample.Load()
	if sample == nil {
		sample = &clockSample{localTime: sentAt, storeTime: sentAt.Round(0)}
	}
	if sample.toStoreTime(sentAt).After(storeTime) {
		sample = &clockSample{localTime: sentAt, storeTime: storeTime}
	} else if sample.toStoreTime(receivedAt).Before(storeTime) {
		sample = &clockSample{localTime: receivedAt, storeTime: storeTime}
	}
	c.sample.Store(sample)
}
