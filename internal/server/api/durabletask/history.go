package durabletask

import (
	"google.golang.org/grpc"

	"github.com/perdure-dev/perdure/internal/protocol"
)

const (
	// historyChunkBytes stays below the 4 MiB that the Python SDK receives in one message.
	historyChunkBytes = 1 << 20
	// Above maxInlineHistoryBytes, a worker that supports history streaming fetches the history itself.
	maxInlineHistoryBytes = 1 << 20
)

func (s *service) StreamInstanceHistory(
	r *protocol.StreamInstanceHistoryRequest, stream grpc.ServerStreamingServer[protocol.HistoryChunk],
) error {
	reply, err := s.execute(stream.Context(), &protocol.Request{Call: &protocol.Request_History{History: r}})
	if err != nil {
		return err
	}
	events, err := protocol.DecodeHistory(reply.GetHistory().Chunks)
	if err != nil {
		return err
	}
	for chunk := range protocol.SplitFrames(events, historyChunkBytes) {
		if err := stream.Send(&protocol.HistoryChunk{Events: chunk}); err != nil {
			return err
		}
	}
	return nil
}

// convertHistory replaces the encoded history of an orchestration task with PastEvents, or with
// RequiresHistoryStreaming. It runs here so that the event loop does not pay for it. task may be nil.
func convertHistory(task *protocol.OrchestratorRequest, supportsStreaming bool) error {
	if task == nil {
		return nil
	}
	chunks := task.History
	task.History = nil
	historyBytes := 0
	for _, chunk := range chunks {
		historyBytes += len(chunk)
	}
	task.RequiresHistoryStreaming = supportsStreaming && historyBytes > maxInlineHistoryBytes
	if task.RequiresHistoryStreaming {
		return nil
	}
	return task.SetEncodedPast(chunks)
}
