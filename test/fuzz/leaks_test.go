package fuzz_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// leakTracker holds weak pointers, to detect values that the engine keeps reachable.
type leakTracker []func() (isReachable bool)

func trackValue[T any](w *leakTracker, value *T) *T {
	pointer := weak.Make(value)
	*w = append(*w, func() bool { return pointer.Value() != nil })
	return value
}

func (w *leakTracker) isAnyReachable() bool {
	runtime.GC()
	return slices.ContainsFunc(*w, func(isReachable func() bool) bool { return isReachable() })
}

func (w *leakTracker) newAwaitEndCall() protocol.Call {
	return &protocol.Request_AwaitEnd{AwaitEnd: trackValue(w, &protocol.GetInstanceRequest{InstanceId: "a"})}
}

func TestEngineReleasesCanceledWaits(t *testing.T) {
	const waits = 50
	open := func(c *rawClient, tracker *leakTracker, session *node.Session) {
		for id := range uint64(waits) {
			call := []protocol.Call{
				tracker.newAwaitEndCall(),
				&protocol.Request_AwaitStart{
					AwaitStart: trackValue(tracker, &protocol.GetInstanceRequest{InstanceId: "a"}),
				},
				&protocol.Request_CallEntity{CallEntity: &protocol.SignalEntityRequest{InstanceId: "@e@a", Name: "f"}},
				newFilteredSubscribeCall(&protocol.WorkItemFilters{
					Activities: []*protocol.ActivityFilter{{Name: "f"}},
				}),
			}[id%4]
			testbed.Must(c, session.Send([]*protocol.Request{{Id: id + 1, Call: call}}))
		}
	}
	for name, startWaits := range map[string]func(*rawClient, *leakTracker) (cancelWaits func()){
		"its session closes": func(c *rawClient, tracker *leakTracker) func() {
			session := trackValue(tracker, c.fixture.Node().Open(hub))
			open(c, tracker, session)
			return session.Close
		},
		"it is cancelled": func(c *rawClient, tracker *leakTracker) func() {
			session := c.fixture.Node().Open(hub)
			c.Cleanup(session.Close)
			open(c, tracker, session)
			return func() {
				for id := range uint64(waits) {
					testbed.Must(c, session.Send([]*protocol.Request{{Call: &protocol.Request_Cancel{Cancel: id + 1}}}))
				}
			}
		},
		// As in the HTTP API and the Durable Task protocol.
		"its context ends": func(c *rawClient, tracker *leakTracker) func() {
			ctx, cancel := context.WithCancel(c.Context())
			for range waits {
				request := &protocol.Request{Call: tracker.newAwaitEndCall()}
				go func() { _, _ = c.fixture.Node().Do(ctx, hub, request) }()
			}
			return cancel
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, node.Config{}, func(c *rawClient) {
				c.mustCall(newStartCall("a", nil))
				var tracker leakTracker
				cancelWaits := startWaits(c, &tracker)
				if testbed.AdvanceTime(time.Second); !tracker.isAnyReachable() {
					c.Fatal("no wait is open")
				}
				cancelWaits()
				testbed.AdvanceTime(time.Second)
				if workers := c.countWorkers(); tracker.isAnyReachable() || workers > 0 {
					c.Errorf("the engine still holds a wait, its session, or one of %d workers", workers)
				}
			})
		})
	}
}

func (c *rawClient) countWorkers() int {
	overview, err := c.fixture.Node().Overview(c.Context(), hub)
	testbed.Must(c, err)
	return len(overview.Workers)
}

// rawConn is a gRPC connection whose socket a test can close, as when a process crashes.
type rawConn struct {
	*grpc.ClientConn
	c      *rawClient
	socket net.Conn
}

func (c *rawClient) dial(addr string) *rawConn {
	socket, err := net.Dial("tcp", addr)
	testbed.Must(c, err)
	conn, err := grpc.NewClient("passthrough:///"+addr,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(64<<10), // an unread stream soon blocks the server
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return socket, nil }))
	testbed.Must(c, err)
	return &rawConn{ClientConn: conn, c: c, socket: socket}
}

// open sends one message on a new stream, and reads nothing.
func (conn *rawConn) open(ctx context.Context, service, method string, message any) {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{
		ServerStreams: true, ClientStreams: service == protocol.LinkService,
	}, "/"+service+"/"+method)
	testbed.Must(conn.c, err)
	testbed.Must(conn.c, stream.SendMsg(message))
}

func TestDisconnectOfBlockedClientLeaksNothing(t *testing.T) {
	for _, disconnect := range []string{"cancel", "socket close"} {
		t.Run(disconnect, func(t *testing.T) {
			c := newRawClient(t, testbed.Stream, node.Config{})
			// Once a call has been answered, the server's own goroutines are running.
			testbed.Must(t, c.fixture.Client().Close())
			addr, finish := c.fixture.Addr, c.startCanary(hub, canaryID, canaryEntity)
			c.mustCall(&protocol.Request_PutEntity{
				PutEntity: &protocol.EntityMetadata{InstanceId: "@e@large", SerializedState: maxPayload},
			})
			ids := []string{"a", "b", "c", "d"}
			for _, id := range ids {
				c.mustCall(newStartCall(id, protocol.Optional(maxPayload.Value[:1<<20])))
			}
			before := goleak.IgnoreCurrent()

			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			conn := c.dial(addr)
			worker := &protocol.GetWorkItemsRequest{
				MaxConcurrentOrchestrationWorkItems: 2, WorkItemFilters: &protocol.WorkItemFilters{
					Orchestrations: []*protocol.OrchestrationFilter{{Name: "f"}},
				},
			}
			wait, read := &protocol.GetInstanceRequest{InstanceId: "a"}, &protocol.Request_GetEntity{
				GetEntity: &protocol.GetEntityRequest{InstanceId: "@e@large", IncludeState: true},
			}
			conn.open(ctx, protocol.DurableTaskService, protocol.WorkMethod, worker)
			conn.open(ctx, protocol.DurableTaskService, "WaitForInstanceCompletion", wait)
			conn.open(ctx, protocol.LinkService, protocol.LinkMethod, &protocol.Requests{Requests: []*protocol.Request{
				{
					Id: 1, Call: &protocol.Request_Subscribe{Subscribe: worker},
				}, {Id: 2, Call: &protocol.Request_AwaitEnd{AwaitEnd: wait}}, {Id: 3, Call: read}, {Id: 4, Call: read},
			}})
			testbed.WaitUntil(t, "the workers hold every orchestration task, and the three calls are open",
				func() bool {
					return c.countOrchestrationTasks() == len(ids) && countHandlerGoroutines() >= 3
				})
			finish()

			if disconnect == "socket close" {
				testbed.Must(t, conn.socket.Close())
			} else {
				cancel()
			}
			testbed.WaitUntil(t, "no goroutine is in a gRPC handler", func() bool {
				return countHandlerGoroutines() == 0
			})
			testbed.WaitUntil(t, "the workers have disconnected", func() bool { return c.countWorkers() == 0 })
			testbed.Must(t, conn.Close())
			waitForNoLeaks(t, before)

			successor := c.fixture.Node().Open(hub)
			defer successor.Close()
			testbed.Must(t, successor.Send([]*protocol.Request{{Id: 1, Call: newSubscribeCall(true)}}))
			testbed.WaitUntil(t, "another worker has their orchestration tasks", func() bool {
				return c.countOrchestrationTasks() == len(ids)
			})
		})
	}
}

func (c *rawClient) countOrchestrationTasks() (taskCount int) {
	overview, err := c.fixture.Node().Overview(c.Context(), hub)
	testbed.Must(c, err)
	for _, worker := range overview.Workers {
		taskCount += worker.InFlight[protocol.Kind_ORCHESTRATION]
	}
	return taskCount
}

// countHandlerGoroutines counts the goroutines in gRPC handlers. goleak would miss those from the server's pool,
// which outlive their call.
func countHandlerGoroutines() (count int) {
	stacks := make([]byte, 8<<20)
	for stack := range bytes.SplitSeq(stacks[:runtime.Stack(stacks, true)], []byte("\n\n")) {
		if bytes.Contains(stack, []byte("grpcapi.(*linkService)")) ||
			bytes.Contains(stack, []byte("durabletask.(*service)")) {
			count++
		}
	}
	return count
}

func waitForNoLeaks(t *testing.T, before goleak.Option) {
	t.Helper()
	var leak error
	defer func() {
		if leak != nil {
			t.Log(leak)
		}
	}()
	testbed.WaitUntil(t, "no new goroutine is left", func() bool {
		leak = goleak.Find(before)
		return leak == nil
	})
}

func TestDisconnectEndsLongPollImmediately(t *testing.T) {
	c := newRawClient(t, testbed.Embedded, node.Config{})
	c.mustCall(newStartCall("a", nil))
	finish, handler := c.startCanary(hub, canaryID, canaryEntity), c.newHTTPHandler()
	var polling atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		polling.Add(1)
		defer polling.Add(-1)
		handler.ServeHTTP(w, request)
	}))
	defer server.Close()
	before := goleak.IgnoreCurrent()

	var sockets []net.Conn
	for _, poll := range slices.Repeat([]string{
		"GET /api/instances/a/output", "POST /api/orchestrations/f", "POST /api/entities/e/a/f",
	}, 10) {
		socket, err := net.Dial("tcp", server.Listener.Addr().String())
		testbed.Must(t, err)
		sockets = append(sockets, socket)
		_, err = fmt.Fprintf(socket, "%s?wait=5m HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n", poll)
		testbed.Must(t, err)
	}
	testbed.WaitUntil(t, "every poll is open", func() bool { return int(polling.Load()) == len(sockets) })
	finish()
	for _, socket := range sockets {
		testbed.Must(t, socket.Close())
	}
	waitForNoLeaks(t, before)
}
