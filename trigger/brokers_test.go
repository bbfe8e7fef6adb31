package trigger_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/trigger"
)

// assertDeadLettersCanBeResent checks that a rejected message becomes a dead letter, does not block the next
// message, and starts its run when it is resent to a handler that accepts it.
func assertDeadLettersCanBeResent(t *testing.T, queue trigger.Queue, send func(id, body string)) {
	s := newFixture(t)
	start := trigger.Start(s.client, ship, nil)
	send("m1", "not JSON: <é>")
	send("m2", formatOrder("too new"))
	send("m3", formatOrder("fine"))
	stop := s.consume(queue, func(ctx context.Context, m trigger.Message) (string, error) {
		if strings.Contains(string(m.Body), "too new") {
			return "", trigger.Reject(errors.New("unknown to this version"))
		}
		return start(ctx, m)
	}, trigger.Parallel(1))
	s.waitForShipped("fine")
	stop()

	listed := httptest.NewRecorder()
	trigger.DeadLettersHTTP(queue, start).ServeHTTP(listed, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, part := range []string{`"remaining":2`, "unknown to this version", "not the expected JSON"} {
		if !strings.Contains(listed.Body.String(), part) {
			t.Errorf("the list lacks %q: %s", part, listed.Body)
		}
	}
	s.assertShipped("fine")

	assertPost(t, trigger.DeadLettersHTTP(queue, start), "", "", 200, `"sent":1,"remaining":1`)
	s.assertShipped("fine", "too new")
	if left := listDeadLetters(t, queue); len(left) != 1 || string(left[0].Body) != "not JSON: <é>" {
		t.Errorf("the dead letters are now %q", left)
	}
}

// newBlockingHandler is a handler that makes the start durable, and then never lets the message be acknowledged.
func (s *fixture) newBlockingHandler() trigger.Handler {
	return func(ctx context.Context, m trigger.Message) (string, error) {
		_, _ = trigger.Start(s.client, ship, nil)(ctx, m) // the test waits for the run
		<-ctx.Done()
		return "", ctx.Err()
	}
}
