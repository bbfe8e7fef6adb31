// Package durabletask adapts the Durable Task protocol, which Microsoft's SDKs speak, to the engine's commands.
// Behaviour that only those SDKs need belongs here, not in the core.
package durabletask

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
	"github.com/perdure-dev/perdure/internal/server/api/admission"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/transport"
)

// Engine is the part of [node.Node] that the service uses.
type Engine interface {
	Do(ctx context.Context, hub string, request *protocol.Request) (*protocol.Reply, error)
	Open(hub string) *node.Session
	Limits() protocol.Limits
}

type service struct {
	// Opting out of the default implementations makes a declared method without a handler a compile error.
	services.UnsafeTaskHubSidecarServiceServer
	engine Engine
}

// NewService returns the Durable Task service of engine. Its methods need an [admission.Caller],
// so it must be registered through [transport.RequireAuthentication].
func NewService(engine Engine) services.TaskHubSidecarServiceServer { return &service{engine: engine} }

// call executes the command of a unary method.
func (s *service) call(ctx context.Context, call protocol.Call) (*protocol.Reply, error) {
	request := &protocol.Request{RequestId: transport.GetHeader(ctx, protocol.RequestIDHeader), Call: call}
	if request.RequestId == "" { // the Go SDK always sends one
		makePermissive(request)
	}
	return s.execute(ctx, request)
}

// callForEmpty is call for a method whose response is empty.
func (s *service) callForEmpty(ctx context.Context, call protocol.Call) (*emptypb.Empty, error) {
	if _, err := s.call(ctx, call); err != nil {
		return nil, err
	}
	return new(emptypb.Empty), nil
}

func (s *service) execute(ctx context.Context, request *protocol.Request) (*protocol.Reply, error) {
	caller := admission.GetCaller(ctx)
	if err := caller.Admit(request, s.engine.Limits().MessageBytes); err != nil {
		return nil, err
	}
	return s.engine.Do(ctx, caller.Hub, request)
}

// makePermissive lets a request succeed even if it can have no effect, as Microsoft's SDKs expect.
func makePermissive(request *protocol.Request) {
	if raise := request.GetRaise(); raise != nil {
		raise.Permissive = true
	}
	if control := cmp.Or(request.GetSuspend(), request.GetResume(), request.GetRewind()); control != nil {
		control.Permissive = true
	}
}
