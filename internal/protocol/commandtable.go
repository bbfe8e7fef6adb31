package protocol

// Commands is the command table, with a row for each field of Request.call. A new command needs that
// field, a row here, and a handler in the layer that the row names. Tests fail if either is missing.
var Commands = []*Command{
	// Clients: runs.
	defineCommand[*Request_Start](Command{
		Name: "start", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 's',
		DurableTaskMethod: "StartInstance", replyField: "started",
	}, getStartID),
	defineCommand[*Request_Raise](Command{
		Name: "raise", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'e',
		DurableTaskMethod: "RaiseEvent",
	}, keyByID((*Request).GetRaise)),
	defineCommand[*Request_GetInstance](Command{
		Name: "get_instance", Access: AccessRead, Routing: RouteByID, Executor: ExecuteInStateMachine,
		DurableTaskMethod: "GetInstance", replyField: "instance",
	}, keyByID((*Request).GetGetInstance)),
	defineCommand[*Request_AwaitStart](Command{
		Name: "await_start", Access: AccessRead, Routing: RouteByID, Executor: ExecuteInEventLoop,
		DurableTaskMethod: "WaitForInstanceStart", replyField: "instance",
	}, keyByID((*Request).GetAwaitStart)),
	defineCommand[*Request_AwaitEnd](Command{
		Name: "await_end", Access: AccessRead, Routing: RouteByID, Executor: ExecuteInEventLoop,
		DurableTaskMethod: "WaitForInstanceCompletion", replyField: "instance",
	}, keyByID((*Request).GetAwaitEnd)),
	defineCommand[*Request_History](Command{
		Name: "history", Access: AccessRead, Routing: RouteByID, Executor: ExecuteInStateMachine,
	}, keyByID((*Request).GetHistory)),
	defineCommand[*Request_GetWaits](Command{
		Name: "get_waits", Access: AccessRead, Routing: RouteToAnyNode, Executor: ExecuteInNode,
	}, nil),
	defineCommand[*Request_QueryInstances](Command{
		Name: "query_instances", Access: AccessRead, Routing: RouteToAnyNode, Executor: ExecuteInNode,
		DurableTaskMethod: "QueryInstances", replyField: "instances",
	}, nil),
	defineCommand[*Request_ListIds](Command{
		Name: "list_ids", Access: AccessRead, Routing: RouteToAnyNode, Executor: ExecuteInNode,
		DurableTaskMethod: "ListInstanceIds", replyField: "ids",
	}, nil),

	// Clients: entities.
	defineCommand[*Request_Signal](Command{
		Name: "signal", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'g',
		DurableTaskMethod: "SignalEntity",
	}, keyByID((*Request).GetSignal)),
	defineCommand[*Request_CallEntity](Command{
		Name: "call_entity", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInEventLoop, Deduplication: 'c',
	}, keyByID((*Request).GetCallEntity)),
	defineCommand[*Request_GetEntity](Command{
		Name: "get_entity", Access: AccessRead, Routing: RouteByID, Executor: ExecuteInStateMachine,
		DurableTaskMethod: "GetEntity", replyField: "entity",
	}, keyByID((*Request).GetGetEntity)),
	defineCommand[*Request_PutEntity](Command{
		Name: "put_entity", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'u',
	}, keyByID((*Request).GetPutEntity)),
	defineCommand[*Request_QueryEntities](Command{
		Name: "query_entities", Access: AccessRead, Routing: RouteToAnyNode, Executor: ExecuteInNode,
		DurableTaskMethod: "QueryEntities", replyField: "entities",
	}, nil),

	// Management.
	defineCommand[*Request_Terminate](Command{
		Name: "terminate", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 't',
		DurableTaskMethod: "TerminateInstance",
	}, keyByID((*Request).GetTerminate)),
	defineCommand[*Request_ForceTerminate](Command{
		Name: "force_terminate", Access: AccessWrite, Routing: RouteToAnyNode, Executor: ExecuteInNode,
		DurableTaskMethod: "SkipGracefulOrchestrationTerminations", replyField: "skipped",
	}, nil),
	defineCommand[*Request_ForceTerminateOne](Command{
		Name: "force_terminate_one", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine,
	}, keyByID((*Request).GetForceTerminateOne)),
	defineCommand[*Request_Suspend](Command{
		Name: "suspend", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'p',
		DurableTaskMethod: "SuspendInstance",
	}, keyByID((*Request).GetSuspend)),
	defineCommand[*Request_Resume](Command{
		Name: "resume", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'r',
		DurableTaskMethod: "ResumeInstance",
	}, keyByID((*Request).GetResume)),
	defineCommand[*Request_Rewind](Command{
		Name: "rewind", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'w',
		DurableTaskMethod: "RewindInstance",
	}, keyByID((*Request).GetRewind)),
	defineCommand[*Request_Restart](Command{
		Name: "restart", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'a',
		DurableTaskMethod: "RestartInstance", replyField: "restarted",
	}, keyByID((*Request).GetRestart)),
	defineCommand[*Request_Purge](Command{
		Name: "purge", Access: AccessWrite, Routing: RouteToAnyNode, Executor: ExecuteInNode,
		DurableTaskMethod: "PurgeInstances", replyField: "purged",
	}, nil),
	defineCommand[*Request_PurgeStep](Command{
		Name: "purge_step", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'x',
	}, keyByID((*Request).GetPurgeStep)),
	defineCommand[*Request_ListParked](Command{
		Name: "list_parked", Access: AccessRead, Routing: RouteToAnyNode, Executor: ExecuteInNode,
	}, nil),
	defineCommand[*Request_RetryParked](Command{
		Name: "retry_parked", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine,
	}, keyByID((*Request).GetRetryParked)),
	defineCommand[*Request_ListFailedSignals](Command{
		Name: "list_failed_signals", Access: AccessRead, Routing: RouteToAnyNode, Executor: ExecuteInNode,
	}, nil),
	defineCommand[*Request_RetrySignal](Command{
		Name: "retry_signal", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'y',
	}, keyByID((*Request).GetRetrySignal)),
	defineCommand[*Request_DiscardSignal](Command{
		Name: "discard_signal", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'd',
	}, keyByID((*Request).GetDiscardSignal)),
	defineCommand[*Request_SkipOperation](Command{
		Name: "skip_operation", Access: AccessWrite, Routing: RouteByID, Executor: ExecuteInStateMachine, Deduplication: 'k',
	}, keyByID((*Request).GetSkipOperation)),

	// Workers.
	defineCommand[*Request_Subscribe](Command{
		Name: "subscribe", Access: AccessWorker, Routing: RouteToSession, Executor: ExecuteInEventLoop,
	}, nil),
	defineCommand[*Request_Drain](Command{
		Name: "drain", Access: AccessWorker, Routing: RouteToSession, Executor: ExecuteInEventLoop,
	}, nil),
	defineCommand[*Request_CompleteOrchestrationTask](Command{
		Name: "complete_orchestration_task", Access: AccessWorker, Routing: RouteByToken, Executor: ExecuteInEventLoop,
		DurableTaskMethod: "CompleteOrchestratorTask", IsTaskResult: true,
	}, keyByToken((*Request).GetCompleteOrchestrationTask)),
	defineCommand[*Request_CompleteActivity](Command{
		Name: "complete_activity", Access: AccessWorker, Routing: RouteByToken, Executor: ExecuteInEventLoop,
		DurableTaskMethod: "CompleteActivityTask", IsTaskResult: true,
	}, keyByToken((*Request).GetCompleteActivity)),
	defineCommand[*Request_CompleteBatch](Command{
		Name: "complete_batch", Access: AccessWorker, Routing: RouteByToken, Executor: ExecuteInEventLoop,
		DurableTaskMethod: "CompleteEntityTask", IsTaskResult: true,
	}, keyByToken((*Request).GetCompleteBatch)),
	defineCommand[*Request_AbandonOrchestrationTask](Command{
		Name: "abandon_orchestration_task", Access: AccessWorker, Routing: RouteByToken, Executor: ExecuteInEventLoop,
		DurableTaskMethod: "AbandonTaskOrchestratorWorkItem",
	}, keyByToken((*Request).GetAbandonOrchestrationTask)),
	defineCommand[*Request_AbandonActivity](Command{
		Name: "abandon_activity", Access: AccessWorker, Routing: RouteByToken, Executor: ExecuteInEventLoop,
		DurableTaskMethod: "AbandonTaskActivityWorkItem",
	}, keyByToken((*Request).GetAbandonActivity)),
	defineCommand[*Request_AbandonBatch](Command{
		Name: "abandon_batch", Access: AccessWorker, Routing: RouteByToken, Executor: ExecuteInEventLoop,
		DurableTaskMethod: "AbandonTaskEntityWorkItem",
	}, keyByToken((*Request).GetAbandonBatch)),
	defineCommand[*Request_Oversized](Command{
		Name: "oversized", Access: AccessWorker, Routing: RouteByToken, Executor: ExecuteInEventLoop,
	}, keyByToken((*Request).GetOversized)),
	defineCommand[*Request_Recheck](Command{
		Name: "recheck", Access: AccessWorker, Routing: RouteByID, Executor: ExecuteInStateMachine,
	}, keyByID((*Request).GetRecheck)),

	// Sessions and nodes.
	defineCommand[*Request_Hello](Command{
		Name: "hello", Access: AccessRead, Routing: RouteToSession, Executor: ExecuteInEventLoop,
		DurableTaskMethod: "Hello",
	}, nil),
	defineCommand[*Request_Cancel](Command{
		Name: "cancel", Access: AccessRead, Routing: RouteToSession, Executor: ExecuteInEventLoop,
	}, nil),
	defineCommand[*Request_GrantCredits](Command{
		Name: "grant_credits", Access: AccessPeer, Routing: RouteToSession, Executor: ExecuteInEventLoop,
	}, nil),
}

func keyByID[M interface{ GetInstanceId() string }](getMessage func(*Request) M) func(*Request) string {
	return func(r *Request) string { return getMessage(r).GetInstanceId() }
}

func keyByToken[M interface{ GetCompletionToken() string }](getMessage func(*Request) M) func(*Request) string {
	return func(r *Request) string { return getMessage(r).GetCompletionToken() }
}

// getStartID derives a missing instance id from the request id, as the state machine will.
func getStartID(r *Request) string {
	id := r.GetStart().GetInstanceId()
	if id == "" && r.RequestId != "" {
		return ToRequestUUID(r.RequestId).String()
	}
	return id
}
