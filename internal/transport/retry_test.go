package transport_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport"
)

// failingConn is a Conn that fails with each of its codes in order, and then repeats the last.
type failingConn struct {
	transport.Conn
	codes         []protocol.Code
	attempts      int
	window        time.Duration
	lastAttemptAt time.Time
}

func (s *failingConn) DedupWindow() time.Duration { return s.window }

func (s *failingConn) Do(context.Context, *protocol.Request) (*protocol.Reply, error) {
	s.attempts++
	s.lastAttemptAt = time.Now()
	return nil, protocol.NewError(s.codes[min(s.attempts, len(s.codes))-1], "injected failure")
}

func TestRetryRepeatsOnlyTransientErrors(t *testing.T) {
	for _, last := range []protocol.Code{protocol.CodeOK, protocol.CodeNotFound, protocol.CodeUnauthenticated} {
		synctest.Test(t, func(t *testing.T) {
			conn := &failingConn{codes: []protocol.Code{protocol.CodeUnavailable, protocol.CodeDeadlineExceeded, last}}
			_, err := transport.Retry(t.Context(), conn, protocol.NewHelloRequest())
			if protocol.GetCode(err) != last || conn.attempts != 3 {
				t.Errorf("got %v after %d attempts, expected %v after 3", err, conn.attempts, last)
			}
		})
	}
}

func TestRetryBacksOffAndReportsContextErrorWithLastCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		conn := &failingConn{codes: []protocol.Code{protocol.CodeUnavailable}}
		_, err := transport.Retry(ctx, conn, protocol.NewHelloRequest())
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "injected failure") {
			t.Errorf("got %v", err)
		}
		if conn.attempts < 60 || conn.attempts > 130 {
			t.Errorf("got %d attempts in a minute, expected one or two a second", conn.attempts)
		}
	})
}

func TestRetryStopsBeforeDedupWindowEnds(t *testing.T) {
	const window = time.Hour
	signal := &protocol.Request{Call: &protocol.Request_Signal{Signal: &protocol.SignalEntityRequest{RequestId: "id"}}}
	raise := &protocol.Request{RequestId: "id", Call: &protocol.Request_Raise{Raise: new(protocol.RaiseEventRequest)}}
	for _, test := range []struct {
		request  *protocol.Request
		expected error
	}{
		{signal, transport.ErrOutcomeUnknown},
		{raise, transport.ErrOutcomeUnknown},
		{protocol.NewHelloRequest(), context.DeadlineExceeded}, // a read is idempotent, so no window limits its retries
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*window)
			defer cancel()
			startTime := time.Now()
			conn := &failingConn{codes: []protocol.Code{protocol.CodeUnavailable}, window: window}
			_, err := transport.Retry(ctx, conn, test.request)
			if !errors.Is(err, test.expected) || !strings.Contains(err.Error(), "injected failure") {
				t.Fatalf("got %v, expected %v with the last cause", err, test.expected)
			}
			elapsed := conn.lastAttemptAt.Sub(startTime)
			if test.request.DeduplicationID() != "" && (elapsed < 54*time.Minute || elapsed > 55*time.Minute) {
				t.Errorf("the last attempt came after %v, expected 54m to 55m", elapsed)
			}
		})
	}
}
