package durabletask

import (
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Each method in this file carries one command: the row of protocol.Commands whose DurableTaskMethod names it.

func (s *service) Hello(ctx context.Context, r *emptypb.Empty) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_Hello{Hello: r})
}

func (s *service) StartInstance(
	ctx context.Context, r *protocol.CreateInstanceRequest,
) (*protocol.CreateInstanceResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_Start{Start: r})
	return reply.GetStarted(), err
}

func (s *service) RaiseEvent(ctx context.Context, r *protocol.RaiseEventRequest) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_Raise{Raise: r})
}

func (s *service) GetInstance(
	ctx context.Context, r *protocol.GetInstanceRequest,
) (*protocol.GetInstanceResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_GetInstance{GetInstance: r})
	return reply.GetInstance(), err
}

func (s *service) WaitForInstanceStart(
	ctx context.Context, r *protocol.GetInstanceRequest,
) (*protocol.GetInstanceResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_AwaitStart{AwaitStart: r})
	return reply.GetInstance(), err
}

func (s *service) WaitForInstanceCompletion(
	ctx context.Context, r *protocol.GetInstanceRequest,
) (*protocol.GetInstanceResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_AwaitEnd{AwaitEnd: r})
	return reply.GetInstance(), err
}

func (s *service) QueryInstances(
	ctx context.Context, r *protocol.QueryInstancesRequest,
) (*protocol.QueryInstancesResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_QueryInstances{QueryInstances: r})
	return reply.GetInstances(), err
}

func (s *service) ListInstanceIds( //nolint:revive // the protocol fixes this name
	ctx context.Context, r *protocol.ListInstanceIdsRequest,
) (*protocol.ListInstanceIdsResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_ListIds{ListIds: r})
	return reply.GetIds(), err
}

func (s *service) SignalEntity(ctx context.Context, r *protocol.SignalEntityRequest) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_Signal{Signal: r})
}

func (s *service) GetEntity(ctx context.Context, r *protocol.GetEntityRequest) (*protocol.GetEntityResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_GetEntity{GetEntity: r})
	return reply.GetEntity(), err
}

func (s *service) QueryEntities(
	ctx context.Context, r *protocol.QueryEntitiesRequest,
) (*protocol.QueryEntitiesResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_QueryEntities{QueryEntities: r})
	return reply.GetEntities(), err
}

func (s *service) TerminateInstance(ctx context.Context, r *protocol.TerminateRequest) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_Terminate{Terminate: r})
}

func (s *service) SkipGracefulOrchestrationTerminations(
	ctx context.Context, r *protocol.SkipGracefulOrchestrationTerminationsRequest,
) (*protocol.SkipGracefulOrchestrationTerminationsResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_ForceTerminate{ForceTerminate: r})
	return reply.GetSkipped(), err
}

func (s *service) SuspendInstance(ctx context.Context, r *protocol.RunControlRequest) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_Suspend{Suspend: r})
}

func (s *service) ResumeInstance(ctx context.Context, r *protocol.RunControlRequest) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_Resume{Resume: r})
}

func (s *service) RewindInstance(ctx context.Context, r *protocol.RunControlRequest) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_Rewind{Rewind: r})
}

func (s *service) RestartInstance(
	ctx context.Context, r *protocol.RestartInstanceRequest,
) (*protocol.RestartInstanceResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_Restart{Restart: r})
	return reply.GetRestarted(), err
}

func (s *service) PurgeInstances(
	ctx context.Context, r *protocol.PurgeInstancesRequest,
) (*protocol.PurgeInstancesResponse, error) {
	reply, err := s.call(ctx, &protocol.Request_Purge{Purge: r})
	return reply.GetPurged(), err
}

func (s *service) CompleteOrchestratorTask(
	ctx context.Context, r *protocol.OrchestratorResponse,
) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_CompleteOrchestrationTask{CompleteOrchestrationTask: r})
}

func (s *service) CompleteActivityTask(ctx context.Context, r *protocol.ActivityResponse) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_CompleteActivity{CompleteActivity: r})
}

func (s *service) CompleteEntityTask(ctx context.Context, r *protocol.EntityBatchResult) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_CompleteBatch{CompleteBatch: r})
}

func (s *service) AbandonTaskOrchestratorWorkItem(
	ctx context.Context, r *protocol.AbandonRequest,
) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_AbandonOrchestrationTask{AbandonOrchestrationTask: r})
}

func (s *service) AbandonTaskActivityWorkItem(ctx context.Context, r *protocol.AbandonRequest) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_AbandonActivity{AbandonActivity: r})
}

func (s *service) AbandonTaskEntityWorkItem(ctx context.Context, r *protocol.AbandonRequest) (*emptypb.Empty, error) {
	return s.callForEmpty(ctx, &protocol.Request_AbandonBatch{AbandonBatch: r})
}
