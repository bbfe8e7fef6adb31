package main

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
)

// machinePeer is not an engine: it measures the hardware limits that all engines share.
type machinePeer struct{ *env }

//nolint:unparam // every peer starts this transport
func startMachine(_ context.Context, e *env) (peer, error) { return machinePeer{e}, nil }

// syncedAppend appends 4 KiB to a file and syncs it.
func syncedAppend(dataOnly bool) func(peer) (workload, error) {
	sync := syscall.Fsync
	if dataOnly {
		sync = syscall.Fdatasync
	}
	return func(p peer) (workload, error) {
		m, ok := p.(machinePeer)
		if !ok {
			return workload{}, errUnsupported
		}
		f, err := os.OpenFile(filepath.Join(m.data, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		block := make([]byte, 4096)
		return workload{op: func(context.Context) error {
			if _, err := f.Write(block); err != nil {
				return err
			}
			return sync(int(f.Fd()))
		}}, err
	}
}

// grpcRoundTrip makes empty unary calls to a second process over one connection.
func grpcRoundTrip(p peer) (workload, error) {
	m, ok := p.(machinePeer)
	if !ok {
		return workload{}, errUnsupported
	}
	self, err := os.Executable()
	if err != nil {
		return workload{}, err
	}
	addrs, err := findFreeAddresses(1)
	if err != nil {
		return workload{}, err
	}
	if err := m.startServer(m.command(self, "-serve-grpc", addrs[0])); err != nil {
		return workload{}, err
	}
	conn, err := grpc.NewClient(addrs[0], grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return workload{}, err
	}
	client := health.NewHealthClient(conn)
	call := func(ctx context.Context) error {
		_, err := client.Check(ctx, &health.HealthCheckRequest{})
		return err
	}
	return workload{op: call, setup: func(ctx context.Context) error {
		return poll(ctx, 10*time.Millisecond, func() error { return call(ctx) })
	}}, nil
}

type noopService struct {
	health.UnimplementedHealthServer
}

func (noopService) Check(context.Context, *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	return &health.HealthCheckResponse{}, nil
}

func serveGRPC(addr string) error {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	s := grpc.NewServer()
	health.RegisterHealthServer(s, noopService{})
	return s.Serve(l)
}
