package grpcapi

import (
	"context"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/perdure-dev/perdure/internal/protocol/services"
	"github.com/perdure-dev/perdure/internal/server/node"
)

// healthService serves health probes, which carry no token.
type healthService struct {
	healthpb.UnimplementedHealthServer
	node *node.Node
}

func (h healthService) Check(_ context.Context, r *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	switch r.Service {
	case "", services.TaskHubSidecarService_ServiceDesc.ServiceName, services.Link_ServiceDesc.ServiceName:
	default:
		return nil, status.Errorf(codes.NotFound, "unknown service %.60q", r.Service)
	}
	servingStatus := healthpb.HealthCheckResponse_SERVING
	if h.node.Err() != nil {
		servingStatus = healthpb.HealthCheckResponse_NOT_SERVING
	}
	return &healthpb.HealthCheckResponse{Status: servingStatus}, nil
}
