package fuzz_test

import (
	"math"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
)

// These regression tests hold inputs that the fuzzers take long to find.

// completeFirstTask starts the run "a", and completes its first orchestration task with actions.
func (c *rawClient) completeFirstTask(actions ...protocol.ActionBody) {
	worker := c.connect(hub)
	defer worker.Close()
	worker.send(newSubscribeCall(true))
	worker.send(newStartCall("a", nil))
	worker.send(newOrchestrationResult(worker.work[0].CompletionToken, actions...))
}

func TestRecursivePurgeKeepsEntityWhoseIDWasUsedForChild(t *testing.T) {
	for _, id := range []string{"@e@a", "@"} {
		simulate(t, node.Config{}, func(c *rawClient) {
			c.mustCall(&protocol.Request_PutEntity{
				PutEntity: &protocol.EntityMetadata{InstanceId: "@e@a", SerializedState: protocol.Optional("100")},
			})
			c.completeFirstTask(&protocol.OrchestratorAction_CreateSubOrchestration{
				CreateSubOrchestration: &protocol.CreateSubOrchestrationAction{InstanceId: id, Name: "f"},
			}, completeAction)
			c.mustCall(&protocol.Request_Purge{
				Purge: &protocol.PurgeInstancesRequest{
					Request: &protocol.PurgeInstancesRequest_InstanceId{InstanceId: "a"}, Recursive: true,
				},
			})
			if runs, entities := c.listRuns(), c.listEntities(); len(runs) != 0 || len(entities) != 1 {
				c.Errorf("with the child %s, the purge leaves the runs %v and the entities %v", id, runs, entities)
			}
		})
	}
}

func TestFailureWithNonJSONValuesCanBeDisplayed(t *testing.T) {
	checkFaultIsolation(t, 0, func(c *rawClient) {
		failure := &protocol.TaskFailureDetails{Properties: map[string]*structpb.Value{
			"nan": structpb.NewNumberValue(math.NaN()), "infinite": structpb.NewNumberValue(math.Inf(1)), "unset": {},
		}}
		c.completeFirstTask(&protocol.OrchestratorAction_CompleteOrchestration{CompleteOrchestration: &protocol.CompleteOrchestrationAction{
			OrchestrationStatus: protocol.OrchestrationStatus_FAILED,
			FailureDetails:      &protocol.TaskFailureDetails{InnerFailure: failure},
		}})
	})
}

func TestInvalidUTF8NeverReachesOtherClients(t *testing.T) {
	checkFaultIsolation(t, 0, func(c *rawClient) {
		c.completeFirstTask(&protocol.OrchestratorAction_CompleteOrchestration{CompleteOrchestration: &protocol.CompleteOrchestrationAction{
			OrchestrationStatus: protocol.OrchestrationStatus_FAILED,
			FailureDetails:      &protocol.TaskFailureDetails{ErrorMessage: "\xff"},
		}})
	})
}
