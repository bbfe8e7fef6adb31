package trigger_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/trigger"
)

// scriptedQueue delivers its messages once, and notes the outcome of each.
type scriptedQueue struct {
	trigger.Queue
	waiting  []string
	outcomes testbed.Buffer
}

func (q *scriptedQueue) Close() error { return nil }

func (q *scriptedQueue) Receive(ctx context.Context) (trigger.Delivery, error) {
	if len(q.waiting) == 0 {
		<-ctx.Done()
		return trigger.Delivery{}, ctx.Err()
	}
	id := q.waiting[0]
	q.waiting = q.waiting[1:]
	note := func(_ context.Context, how string) error {
		_, err := q.outcomes.Write([]byte(id + ": " + how + "\n"))
		return err
	}
	return trigger.Delivery{
		ID: id, Body: []byte(formatOrder(id)),
		Ack:        func(ctx context.Context) error { return note(ctx, "ack") },
		DeadLetter: note,
	}, nil
}

func TestConsumeDoesNotAckDuringEngineOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := &scriptedQueue{}
		for i := range 10 {
			queue.waiting = append(queue.waiting, strconv.Itoa(i))
		}
		var handling atomic.Int32
		stop := newFixture(t).consume(queue, func(ctx context.Context, _ trigger.Message) (string, error) {
			handling.Add(1)
			<-ctx.Done()
			return "", ctx.Err()
		}, trigger.Parallel(3))

		time.Sleep(24 * time.Hour)
		stop()

		if queue.outcomes.String() != "" || handling.Load() != 3 {
			t.Errorf("began %d messages, expected 3, and outcomes:\n%s", handling.Load(), &queue.outcomes)
		}
	})
}

func TestConsumeRetriesHandlerFiveTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := &scriptedQueue{waiting: []string{"recovers", "fails", "panics"}}
		var attempts atomic.Int32
		newFixture(t).consume(queue, func(_ context.Context, m trigger.Message) (string, error) {
			if m.ID == "panics" {
				panic("a bug")
			} else if attempts.Add(1) == 5 {
				return "", nil
			}
			return "", errors.New("no luck")
		}, trigger.Parallel(1))

		time.Sleep(time.Hour)

		if actual := queue.outcomes.String(); attempts.Load() != 10 || !strings.HasPrefix(actual, "recovers: ack\nfails: no luck\npanics: the handler panicked: a bug") {
			t.Errorf("after %d attempts, outcomes:\n%s", attempts.Load(), actual)
		}
	})
}

func TestClosedClientStopsConsumeWithoutDeadLetters(t *testing.T) {
	s, queue := newFixture(t), &scriptedQueue{waiting: []string{"a", "b"}}
	_ = s.client.Close()

	err := trigger.Consume(t.Context(), "orders", queue, trigger.Start(s.client, ship, nil))

	if !errors.Is(err, perdure.ErrClosed) || queue.outcomes.String() != "" {
		t.Errorf("actual %v, and outcomes:\n%s", err, &queue.outcomes)
	}
}

func TestUnknownOutcomeAndPurgedRunAreNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := &scriptedQueue{waiting: []string{"purged", "unknown"}}
		errorsByID := map[string]error{"purged": perdure.ErrPurged, "unknown": perdure.ErrOutcomeUnknown}
		var attemptCount atomic.Int32
		newFixture(t).consume(queue, func(_ context.Context, m trigger.Message) (string, error) {
			attemptCount.Add(1)
			return "", errorsByID[m.ID]
		}, trigger.Parallel(1))
		synctest.Wait()

		if outcomes := queue.outcomes.String(); attemptCount.Load() != 2 || !strings.HasPrefix(outcomes, "purged: ack\nunknown: the outcome is unknown") {
			t.Errorf("after %d attempts, outcomes:\n%s", attemptCount.Load(), outcomes)
		}
	})
}
