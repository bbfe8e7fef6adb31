package durabletask

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/admission"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/transport"
)

const (
	// Microsoft's workers treat a stream that is idle for two minutes as broken.
	pingInterval = 20 * time.Second
	// workerIDHeader is the metadata in which some of those workers send their name.
	workerIDHeader = "workerid"
)

var pingReply = &protocol.Reply{Answer: &protocol.Reply_Work{
	Work: &protocol.WorkItem{Request: &protocol.WorkItem_HealthPing{HealthPing: &protocol.HealthPing{}}},
}}

type workItemStream = grpc.ServerStreamingServer[protocol.WorkItem]

// GetWorkItems serves one worker. The stream ends with UNAVAILABLE, since older Python workers exit on CANCELLED.
func (s *service) GetWorkItems(worker *protocol.GetWorkItemsRequest, stream workItemStream) error {
	ctx := stream.Context()
	worker.Sticky = false
	worker.WorkerName = cmp.Or(worker.WorkerName, transport.GetHeader(ctx, workerIDHeader), getRemoteAddress(ctx))
	subscribe := &protocol.Request{Id: 1, Call: &protocol.Request_Subscribe{Subscribe: worker}}
	caller := admission.GetCaller(ctx)
	if err := caller.Admit(subscribe, s.engine.Limits().MessageBytes); err != nil {
		return err
	}
	supportsStreaming := slices.Contains(worker.Capabilities, protocol.WorkerCapability_HISTORY_STREAMING)

	session := s.engine.Open(caller.Hub)
	defer session.Close()
	defer context.AfterFunc(ctx, session.Close)()
	if err := session.Send([]*protocol.Request{subscribe}); err != nil {
		return err
	}
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	return forwardWorkItems(session, stream, supportsStreaming)
}

// forwardWorkItems sends the session's work items, and a ping whenever it is idle, until either side fails.
func forwardWorkItems(session *node.Session, stream workItemStream, supportsStreaming bool) error {
	idleTimer := time.AfterFunc(pingInterval, func() { session.Deliver(pingReply) })
	defer idleTimer.Stop()
	for {
		replies, err := session.Recv()
		if err != nil {
			return err
		}
		idleTimer.Reset(pingInterval)
		for _, reply := range replies {
			if err := reply.Err(); err != nil {
				return err
			}
			if err := convertHistory(reply.GetWork().GetOrchestratorRequest(), supportsStreaming); err != nil {
				return err
			}
			if err := stream.Send(reply.GetWork()); err != nil {
				return err
			}
		}
	}
}

func getRemoteAddress(ctx context.Context) string {
	if remote, ok := peer.FromContext(ctx); ok {
		return remote.Addr.String()
	}
	return ""
}
