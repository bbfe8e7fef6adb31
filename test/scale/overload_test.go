//go:build linux

package scale_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

// The server allows maxWaits pending waits in total, and beyond that reservedWaits for each connection.
const maxWaits, reservedWaits = 1 << 17, 256

// floodSignals has clients send signals to the hot entity as fast as the server takes them.
func (s *monitoredServer) floodSignals(clients, signalsEach, bytes int) {
	text := strings.Repeat("x", bytes)
	connected := make([]*perdure.Client, clients)
	for i := range connected {
		connected[i] = s.dial()
	}
	s.runConcurrently(clients*signalsEach, clients*min(signalsEach, 1+(8<<20)/bytes, 200), func(i int) error {
		return perdure.Signal(s.Context(), connected[i%clients], addLength, hotEntity, text)
	})
}

// computeFloodBudget allows for compactions, which read and write each payload several times.
func computeFloodBudget(signalCount, payloadBytes int) budget {
	totalBytes := signalCount * (payloadBytes + 300)
	return budget{
		maxCommits:      min(signalCount, signalCount/4+totalBytes/mib),
		maxBytesRead:    4 * totalBytes,
		maxBytesWritten: 6 * totalBytes,
	}
}

// openWaits opens a connection with waitCount waits for the run id, and returns how many were rejected.
func (s *monitoredServer) openWaits(
	ctx context.Context,
	id string,
	waitCount int,
) (stream grpc.ClientStream, rejected int) {
	conn := must(grpc.NewClient(s.addr, grpc.WithTransportCredentials(insecure.NewCredentials())))(s)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	descriptor := &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}
	stream = must(
		conn.NewStream(
			ctx,
			descriptor,
			"/"+protocol.LinkService+"/"+protocol.LinkMethod,
			grpc.ForceCodecV2(transport.Codec{}),
		),
	)(
		s,
	)
	wait := &protocol.Request_AwaitEnd{AwaitEnd: &protocol.GetInstanceRequest{InstanceId: id}}
	for sent := 0; sent < waitCount; {
		var frame []*protocol.Request
		for ; sent < waitCount && len(frame) < 4096; sent++ {
			frame = append(frame, &protocol.Request{Id: uint64(sent + 2), Call: wait})
		}
		rejected += s.countRejections(stream, frame...)
	}
	return stream, rejected
}

// countRejections sends requests, which stay pending unless they are rejected, and returns the number of rejections.
func (s *monitoredServer) countRejections(stream grpc.ClientStream, requests ...*protocol.Request) (rejected int) {
	last := protocol.NewHelloRequest()
	last.Id = 1
	testbed.Must(s, stream.SendMsg(&protocol.Requests{Requests: append(requests, last)}))
	for {
		var frame protocol.Replies
		testbed.Must(s, stream.RecvMsg(&frame))
		for _, reply := range frame.Replies {
			if reply.Id == last.Id {
				return rejected
			}
			rejected++
			if reply.Code != uint32(protocol.CodeResourceExhausted) {
				s.Fatalf("got %v, expected RESOURCE_EXHAUSTED", reply)
			}
		}
	}
}

func (s *monitoredServer) startRunWithoutWorker() string {
	return must(perdure.Start(s.Context(), s.client, sleeper, none{}))(s).ID()
}

func TestSignalFloodGetsBackpressureAndLosesNothing(t *testing.T) {
	const clients, signalsEach, bytes = 8, 8, 1 << 20 // several times what the server's queues hold
	s := startMonitoredServer(t)
	const signalCount, totalBytes = clients * signalsEach, clients * signalsEach * bytes
	used := s.checkBudget(
		"flood",
		computeFloodBudget(signalCount, bytes),
		func() { s.floodSignals(clients, signalsEach, bytes) },
	)
	s.assertBetween("flood: bytes written", used.bytesWritten, totalBytes, math.MaxInt)
	// The loop stops taking requests at 16 MiB of pending writes, so no commit holds much more.
	s.assertBetween("flood: commits", used.commits, totalBytes/(24*mib)+1, math.MaxInt)
	drainBudget := budget{
		operations:      signalCount + 1,
		maxCommits:      2 * signalCount,
		maxBytesRead:    4 * totalBytes,
		maxBytesWritten: 4 * totalBytes,
	}
	s.checkBudget("drain", drainBudget, func() {
		s.startWorker(getTomorrow())
		s.assertHotCounter(totalBytes)
	})
	s.checkPeakMemory(maxPeakBytes + 2*totalBytes)
}

func TestWaitsOverLimitAreRejected(t *testing.T) {
	s := startMonitoredServer(t)
	id := s.startRunWithoutWorker()
	ctx, disconnect := context.WithCancel(t.Context())
	defer disconnect()
	var saturated grpc.ClientStream
	for i, expected := range []int{0, 0, maxWaits/2 - reservedWaits} {
		var rejected int
		if saturated, rejected = s.openWaits(ctx, id, maxWaits/2); rejected != expected {
			t.Fatalf("connection %d had %d waits rejected, expected %d", i, rejected, expected)
		}
	}
	call := &protocol.SignalEntityRequest{
		InstanceId: hotEntity.ID(),
		Name:       add.Name(),
		Input:      protocol.Optional("1"),
		RequestId:  "rejected",
	}
	if s.countRejections(
		saturated,
		&protocol.Request{Id: maxWaits, Call: &protocol.Request_CallEntity{CallEntity: call}},
	) != 1 {
		t.Fatal("a call past the limit was not rejected")
	}
	s.startWorker(getTomorrow())
	testbed.Must(t, executeSmallRun(t.Context(), s.client))
	s.assertHotCounter(0) // the rejected call has not run

	disconnect()
	testbed.WaitUntil(t, "abandoned waits are released", func() bool {
		_, rejected := s.openWaits(t.Context(), id, 2*reservedWaits)
		return rejected == 0
	})
}

func BenchmarkOverload(b *testing.B) {
	for _, c := range []struct{ signalsEach, bytes int }{{2000, 100}, {10, 1 << 20}} {
		b.Run(fmt.Sprint("100-clients-with-", c.bytes, "-bytes"), func(b *testing.B) {
			runAtBothSizes(b, 100, func(s benchmark, clients int) {
				s.measure(
					"flood",
					computeFloodBudget(clients*c.signalsEach, c.bytes),
					func() { s.floodSignals(clients, c.signalsEach, c.bytes) },
				)
				s.reportPeak(maxPeakBytes + clients*16*c.bytes) // each connection buffers what it has in flight
				s.startWorker(getTomorrow())
				s.assertHotCounter(clients * c.signalsEach * c.bytes)
			})
		})
	}
	for _, c := range []struct{ connections, waitsEach int }{{20, 100_000}, {2000, 10}} {
		b.Run(fmt.Sprint(c.connections, "-connections-with-", c.waitsEach, "-waits"), func(b *testing.B) {
			runAtBothSizes(b, c.connections, func(s benchmark, connections int) {
				id, total := s.startRunWithoutWorker(), 0
				s.startWorker(getTomorrow())
				s.runWithProbes(func() {
					for range connections {
						_, rejected := s.openWaits(s.Context(), id, c.waitsEach)
						total += rejected
					}
				})
				s.b.ReportMetric(float64(total), "rejected")
				// The worker's subscription and the probes hold a few of the waits.
				requested := connections * c.waitsEach
				s.assertBetween(
					"accepted waits",
					requested-total,
					min(requested, maxWaits-reservedWaits),
					maxWaits+connections*reservedWaits,
				)
			})
		})
	}
}
