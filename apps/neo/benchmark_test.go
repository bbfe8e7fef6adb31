package main

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/google/uuid"
)

// BenchmarkEvents sends events over HTTP to a neo with an on-disk store, and waits until all are counted. Every second
// event is stored. The count is polled every 2 ms, which affects the smallest size.
func BenchmarkEvents(b *testing.B) {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	for _, size := range []struct{ events, clients int }{{1, 1}, {100, 1}, {10_000, 64}, {100_000, 64}} {
		b.Run(fmt.Sprintf("events=%d/clients=%d", size.events, size.clients), func(b *testing.B) {
			client := startInProcess(b, serveCommand{})
			total := 0
			for b.Loop() {
				var clients sync.WaitGroup
				for sender := range size.clients {
					clients.Go(func() {
						for i := sender; i < size.events; i += size.clients {
							event := []Event{notableEvent, harmlessEvent}[i%2]
							event.ID = uuid.NewString()
							client.assertResponse("POST /api/start", encodeJSON(event), "202")
						}
					})
				}
				clients.Wait()
				total += size.events
				client.waitForCount(total)
			}
			b.ReportMetric(float64(total)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
