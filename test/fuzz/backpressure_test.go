package fuzz_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const (
	// largeReplyCount replies are twice the size that the engine queues for a client that does not read.
	largeReplyCount = 48
	maxClientBytes  = 96 << 20
	// A worker may also hold 128 MiB of one kind of work.
	maxWorkerBytes = 136 << 20
)

var maxPayload = protocol.Optional(strings.Repeat("x", protocol.DefaultLimits.PayloadBytes))

// readQueuedReplies returns the replies that are queued for session. There are none if the engine closed it for
// not reading.
func readQueuedReplies(session *node.Session) (replies []*protocol.Reply, bytes int) {
	replies, _ = session.Recv()
	for _, reply := range replies {
		bytes += reply.SizeVT()
	}
	return replies, bytes
}

func TestReplyQueueOfSlowClientIsBoundedInBytes(t *testing.T) {
	for name, call := range map[string]protocol.Call{
		"reads": &protocol.Request_GetEntity{
			GetEntity: &protocol.GetEntityRequest{InstanceId: "@e@large", IncludeState: true},
		},
		"queries": &protocol.Request_QueryEntities{
			QueryEntities: &protocol.QueryEntitiesRequest{
				Query: &protocol.EntityQuery{InstanceIdStartsWith: protocol.Optional("@e@"), IncludeState: true},
			},
		},
	} {
		for framing, perFrame := range map[string]int{"one by one": 1, "in one frame": largeReplyCount} {
			t.Run(name+" "+framing, func(t *testing.T) {
				simulate(t, node.Config{}, func(c *rawClient) {
					finish := c.startCanary(hub, canaryID, canaryEntity)
					c.mustCall(&protocol.Request_PutEntity{
						PutEntity: &protocol.EntityMetadata{InstanceId: "@e@large", SerializedState: maxPayload},
					})
					stalled := c.fixture.Node().Open(hub)
					go sendCopies(stalled, call, perFrame)
					testbed.AdvanceTime(time.Second)
					finish()

					replies, bytes := readQueuedReplies(stalled)
					if bytes > maxClientBytes {
						c.Errorf("%d replies of %d MiB are queued for the client", len(replies), bytes>>20)
					}
					for answered := 0; len(replies) > 0; replies, _ = readQueuedReplies(stalled) {
						for _, reply := range replies {
							if protocol.Code(reply.Code) != protocol.CodeUnavailable &&
								reply.SizeVT() < len(maxPayload.Value) {
								c.Fatalf("got the reply %v, expected the large payload or UNAVAILABLE", reply)
							}
						}
						if answered += len(replies); answered == largeReplyCount {
							break
						}
					}
					testbed.AdvanceTime(time.Second)
				})
			})
		}
	}
}

func sendCopies(session *node.Session, call protocol.Call, perFrame int) {
	var frame []*protocol.Request
	for id := range uint64(largeReplyCount) {
		if frame = append(frame, &protocol.Request{Id: id + 1, Call: call}); len(frame) == perFrame {
			if session.Send(frame) != nil {
				return
			}
			frame = nil
			time.Sleep(5 * time.Millisecond) // simulated, so the replies are there before the next frame
		}
	}
}

func TestWorkQueueOfSlowWorkerIsBoundedInBytes(t *testing.T) {
	// A task that times out frees the worker's capacity, although the worker has not read it.
	for name, timeout := range map[string]*durationpb.Duration{
		"it keeps its work": nil, "its work times out": durationpb.New(time.Second),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, node.Config{}, func(c *rawClient) {
				finish := c.startCanary(hub, canaryID, canaryEntity)
				orchestrator, stalled := c.connect(hub), c.fixture.Node().Open(hub)
				orchestrator.send(newFilteredSubscribeCall(&protocol.WorkItemFilters{
					Orchestrations: []*protocol.OrchestrationFilter{{Name: "f"}},
				}))
				_ = stalled.Send([]*protocol.Request{
					{
						Id: 1,
						Call: newFilteredSubscribeCall(&protocol.WorkItemFilters{
							Activities: []*protocol.ActivityFilter{{Name: "f"}},
						}),
					},
				})
				task := &protocol.OrchestratorAction_ScheduleTask{
					ScheduleTask: &protocol.ScheduleTaskAction{Name: "f", Input: maxPayload, Timeout: timeout},
				}
				for i := range maxWorkerBytes/len(maxPayload.Value) + 2 {
					orchestrator.send(newStartCall(fmt.Sprint("run", i), nil))
					c.mustCall(newOrchestrationResult(orchestrator.work[i].CompletionToken, task))
				}
				orchestrator.Close()
				testbed.AdvanceTime(time.Minute)
				finish()
				if replies, bytes := readQueuedReplies(stalled); bytes > maxWorkerBytes {
					c.Errorf("%d work items of %d MiB are queued for the worker", len(replies), bytes>>20)
				}
			})
		})
	}
}
