package perduretest

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/transport"
)

// recordedTask is an orchestration task with the response of the app that ran it.
type recordedTask struct {
	app      *perdure.App
	request  *protocol.OrchestratorRequest
	response *protocol.OrchestratorResponse
}

// replayAtLaterTime replays the last orchestration task of each execution after advancing the clock. The
// simulated clock does not advance while code runs, so a run without a timer would otherwise get the same value
// from time.Now on every replay.
func (env *Env) replayAtLaterTime() {
	env.Helper()
	time.Sleep(25*time.Hour + time.Minute + time.Second + time.Millisecond)
	for app, tasks := range env.engine.groupLastTasksByApp() {
		client, err := perdure.Embed(&playbackEngine{
			tasks:     tasks,
			onFailure: env.reportFailure,
			replies:   make(chan []*protocol.Reply),
		}, perdure.Logger(slog.New(slog.DiscardHandler)))
		env.failOnError(err)
		worker, err := perdure.StartWorker(context.Background(), client, app, perdure.StrictReplay())
		env.failOnError(err)
		synctest.Wait()
		worker.Stop()
		env.failOnError(client.Close())
	}
}

// playbackEngine is a fake engine that delivers recorded tasks, and compares each response with the recorded
// one.
type playbackEngine struct {
	tasks     map[string]recordedTask // by completion token
	onFailure func(reason string)
	replies   chan []*protocol.Reply
}

func (e *playbackEngine) Link(context.Context, string) (transport.Pipe, error) { return e, nil }

func (e *playbackEngine) Send(requests []*protocol.Request) error {
	for _, request := range requests {
		switch call := request.Call.(type) {
		case *protocol.Request_Subscribe:
			for token, t := range e.tasks {
				item := &protocol.WorkItem{
					CompletionToken: token,
					Request:         &protocol.WorkItem_OrchestratorRequest{OrchestratorRequest: t.request},
				}
				e.replies <- []*protocol.Reply{{Id: request.Id, Answer: &protocol.Reply_Work{Work: item}}}
			}
		case *protocol.Request_AbandonOrchestrationTask:
			e.onFailure("a run would stall if it were replayed later: " + call.AbandonOrchestrationTask.Reason)
		case *protocol.Request_CompleteOrchestrationTask:
			later := call.CompleteOrchestrationTask
			if first := e.tasks[later.CompletionToken].response; !proto.Equal(first, later) {
				e.onFailure(fmt.Sprintf("the code is not deterministic: on the same history it gave\n  %.2000v\nand a day later\n  %.2000v",
					first, later))
			}
		case *protocol.Request_Hello, *protocol.Request_Drain:
			e.replies <- []*protocol.Reply{{
				Id:     request.Id,
				Answer: &protocol.Reply_ServerInfo{ServerInfo: &protocol.ServerInfo{MaxMessageBytes: math.MaxInt32}},
			}}
		}
	}
	return nil
}

func (e *playbackEngine) Recv() ([]*protocol.Reply, error) {
	if replies, open := <-e.replies; open {
		return replies, nil
	}
	return nil, transport.ErrClosed
}

// Close cannot race with Send: it is called after Worker.Stop, which waits for the last reply.
func (e *playbackEngine) Close() { close(e.replies) }
