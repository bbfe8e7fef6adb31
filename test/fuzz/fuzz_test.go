package fuzz_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

const maxActions = 150

// faultyClient is a client and worker whose requests come from a generator.
type faultyClient struct {
	*rawSession
	*generator
}

// runFaultyClient lets a faultyClient choose among actions until data is exhausted, inside checkFaultIsolation.
func runFaultyClient(t *testing.T, data []byte, actions ...func(*faultyClient)) {
	g := newGenerator(data)
	checkFaultIsolation(t, chooseOne(g, 0, 1), func(c *rawClient) {
		client := &faultyClient{rawSession: c.connect(hub), generator: g}
		client.send(newSubscribeCall(g.nextInt(2) == 0))
		for i := 0; i < maxActions && !g.isExhausted(); i++ {
			chooseOne(g, actions...)(client)
		}
		client.Close()
	})
}

func FuzzWorkerResponses(f *testing.F) {
	addRandomSeeds(f, 4000)
	f.Fuzz(func(t *testing.T, data []byte) {
		runFaultyClient(t, data, append(slices.Repeat([]func(*faultyClient){(*faultyClient).completeTask}, 12),
			(*faultyClient).abandonTask, (*faultyClient).resubscribe, (*faultyClient).reconnect,
			(*faultyClient).advanceTime, (*faultyClient).sendControlCommand, (*faultyClient).sendControlCommand)...)
	})
}

func FuzzClientRequests(f *testing.F) {
	addRandomSeeds(f, 3000)
	f.Fuzz(func(t *testing.T, data []byte) {
		runFaultyClient(t, data, append(slices.Repeat([]func(*faultyClient){(*faultyClient).sendRandomRequest}, 8),
			(*faultyClient).completeTask, (*faultyClient).completeTask, (*faultyClient).completeTask,
			(*faultyClient).sendControlCommand, (*faultyClient).advanceTime)...)
	})
}

// FuzzStreamFrames covers what a generator cannot produce: invalid encodings, and repeated and unknown fields.
func FuzzStreamFrames(f *testing.F) {
	for _, calls := range [][]protocol.Call{
		{nil},
		{newStartCall("a", protocol.Optional("1")), newSignalCall("@e@a"), newSubscribeCall(false)},
		{
			&protocol.Request_AwaitEnd{AwaitEnd: &protocol.GetInstanceRequest{InstanceId: "b"}},
			&protocol.Request_Cancel{Cancel: 1},
		},
		{
			&protocol.Request_QueryInstances{}, &protocol.Request_Purge{}, &protocol.Request_Terminate{},
			&protocol.Request_PutEntity{},
		},
	} {
		var frame protocol.Requests
		for i, call := range calls {
			frame.Requests = append(frame.Requests, &protocol.Request{Id: uint64(i + 1), RequestId: "key", Call: call})
		}
		data, err := frame.MarshalVT()
		testbed.Must(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		checkFaultIsolation(t, 0, func(c *rawClient) {
			c.mustCall(newStartCall("b", nil))
			session := c.connect(hub)
			session.sendFrame(frame)
			session.Close()
		})
	})
}

// pickWorkItem returns a delivered item, which it may keep in order to complete it twice. If there is none, it
// starts a run and signals an entity first.
func (client *faultyClient) pickWorkItem() *protocol.WorkItem {
	if len(client.work) == 0 {
		id := chooseOne(client.generator, runIDs...)
		client.send(newStartCall(id, nil))
		client.send(&protocol.Request_Raise{Raise: &protocol.RaiseEventRequest{InstanceId: id, Name: "f"}})
		client.send(newSignalCall(chooseOne(client.generator, entityIDs...)))
	}
	if len(client.work) == 0 {
		return new(protocol.WorkItem)
	}
	i := client.nextInt(len(client.work))
	item := client.work[i]
	if !client.nextIsInvalid() {
		client.work = slices.Delete(client.work, i, i+1)
	}
	return item
}

func (client *faultyClient) completeTask() {
	item := client.pickWorkItem()
	token := item.CompletionToken
	if client.nextIsInvalid() { // a result of the wrong kind
		item = client.pickWorkItem()
	}
	switch request := item.Request.(type) {
	case *protocol.WorkItem_ActivityRequest:
		result := generateMessage[protocol.ActivityResponse](client.generator)
		if result.CompletionToken = token; client.nextInt(3) == 0 {
			result.FailureDetails = generateMessage[protocol.TaskFailureDetails](client.generator)
		}
		client.send(&protocol.Request_CompleteActivity{CompleteActivity: result})
	case *protocol.WorkItem_EntityRequestV2:
		result := generateMessage[protocol.EntityBatchResult](client.generator)
		if result.CompletionToken = token; !client.nextIsInvalid() {
			result.Results = nil
			for range request.EntityRequestV2.OperationRequests {
				result.Results = append(result.Results, generateMessage[protocol.OperationResult](client.generator))
			}
		}
		client.send(&protocol.Request_CompleteBatch{CompleteBatch: result})
	default:
		client.completeOrchestrationTask(token)
	}
}

func (client *faultyClient) completeOrchestrationTask(token string) {
	chunks := chooseOne(client.generator, 1, 1, 1, 1, 2, 3)
	for i := range chunks {
		result := generateMessage[protocol.OrchestratorResponse](client.generator)
		if result.CompletionToken = token; chunks > 1 && !client.nextIsInvalid() {
			result.IsPartial, result.ChunkIndex = i < chunks-1, wrapperspb.Int32(int32(i))
		}
		for _, action := range result.Actions {
			if client.nextInt(3) == 0 { // locks and calls have the most state transitions
				action.Action = &protocol.OrchestratorAction_SendEntityMessage{
					SendEntityMessage: generateMessage[protocol.SendEntityMessageAction](client.generator),
				}
			}
		}
		client.send(&protocol.Request_CompleteOrchestrationTask{CompleteOrchestrationTask: result})
	}
}

func (client *faultyClient) abandonTask() {
	request := generateMessage[protocol.AbandonRequest](client.generator)
	request.CompletionToken = client.pickWorkItem().CompletionToken
	client.send(chooseOne[protocol.Call](client.generator,
		&protocol.Request_AbandonOrchestrationTask{AbandonOrchestrationTask: request},
		&protocol.Request_AbandonActivity{AbandonActivity: request},
		&protocol.Request_AbandonBatch{AbandonBatch: request},
		&protocol.Request_Oversized{
			Oversized: &protocol.OversizedResult{
				CompletionToken: request.CompletionToken, Bytes: chooseOne(client.generator, extremeNumbers...),
			},
		}))
}

func (client *faultyClient) resubscribe() {
	client.send(chooseOne[protocol.Call](client.generator, &protocol.Request_Drain{Drain: 1},
		&protocol.Request_Cancel{Cancel: 1}, nil))
	request := generateMessage[protocol.GetWorkItemsRequest](client.generator)
	if client.nextInt(2) == 0 {
		request.WorkItemFilters = generateMessage[protocol.WorkItemFilters](client.generator)
	}
	client.send(&protocol.Request_Subscribe{Subscribe: request})
}

// reconnect opens a new session, and keeps the completion tokens of the old one unless it restarts the engine.
func (client *faultyClient) reconnect() {
	work := client.work
	if client.Close(); client.nextInt(3) == 0 {
		client.c.restartEngine()
		work = nil
	}
	client.rawSession = client.c.connect(hub)
	client.work = work
	client.send(newSubscribeCall(client.nextInt(2) == 0))
}

func (client *faultyClient) advanceTime() {
	testbed.AdvanceTime(chooseOne(client.generator, durations...))
	client.readReplies()
}

// sendControlCommand changes a run's status while a worker may hold its task.
func (client *faultyClient) sendControlCommand() {
	run := &protocol.RunControlRequest{InstanceId: chooseOne(client.generator, runIDs...)}
	client.send(chooseOne[protocol.Call](client.generator,
		&protocol.Request_Rewind{Rewind: run},
		&protocol.Request_Rewind{Rewind: run},
		&protocol.Request_Suspend{Suspend: run},
		&protocol.Request_Resume{Resume: run},
		&protocol.Request_Terminate{Terminate: &protocol.TerminateRequest{InstanceId: run.InstanceId, Recursive: true}},
		&protocol.Request_Restart{Restart: &protocol.RestartInstanceRequest{InstanceId: run.InstanceId}},
		&protocol.Request_Purge{
			Purge: &protocol.PurgeInstancesRequest{
				Request: &protocol.PurgeInstancesRequest_InstanceId{InstanceId: run.InstanceId}, Recursive: true,
			},
		}))
}

// sendRandomRequest sends any call that the protocol has.
func (client *faultyClient) sendRandomRequest() {
	request := generateMessage[protocol.Request](client.generator)
	if !client.nextIsInvalid() {
		client.lastID++
		request.Id = client.lastID
	}
	client.sendRequest(request)
}
