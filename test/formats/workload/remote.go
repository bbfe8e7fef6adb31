package workload

import (
	"errors"

	"github.com/perdure-dev/perdure"
)

// The layout of the PostgreSQL sample. The id of the sender below hashes to partition 1,
// and the ids of its targets to RemotePartitions.
const (
	PartitionCount = 4
	// RemotePartitions is a PostgreSQL array.
	RemotePartitions = "{2,3}"
	// RemoteMessageCount is the number of messages that sendRemoteMessages sends.
	RemoteMessageCount = 5
)

const (
	remoteSender   = "remote-sender-1"
	remoteChild    = "remote-child-1"
	remoteListener = "remote-listener"

	sentDescription = "running: child " + remoteChild + ", entity @unserved@remote-4"
)

// listRemoteScenarios covers messages between partitions. No target has a worker in the phase Generating,
// so a store that has delivered the messages has the same descriptions as one that delivers them on opening.
func listRemoteScenarios() []Scenario {
	return []Scenario{{
		Name:          remoteSender,
		Orchestration: sendRemoteMessages,
		Prepare: func(c *Client) {
			c.startRun(unservedListener, remoteListener)
			c.WaitForDescription(remoteSender, awaitingEvent)
		},
		SendRemote: func(c *Client) {
			c.raiseEvent(remoteSender, "go")
			c.WaitForDescription(remoteSender, sentDescription)
		},
		Release: raiseProceed(remoteChild),
		Expectations: []Expectation{
			{ID: remoteSender, Stored: sentDescription, Final: "completed: go 11"},
			{ID: remoteChild, Stored: "pending: turn unserved", Final: "completed: go"},
			{ID: remoteListener, Stored: "pending: turn unserved", Final: "completed: remote"},
			{ID: "@unserved@remote-4", Stored: "0 [] backlog=2", Final: "11 [signal call]"},
			{ID: "@account@remote-scheduled", Stored: absent, Final: "100 [scheduled]", Delayed: true},
		},
	}}
}

func sendRemoteMessages(ctx *perdure.Context, input string) (string, error) {
	if _, err := proceed.Next(ctx).Get(); err != nil {
		return "", err
	}
	key := unservedAccounts.Key("remote-4")
	err := errors.Join(
		proceed.Raise(ctx, remoteListener, "remote"),
		deposit.Signal(
			ctx,
			accounts.Key("remote-scheduled"),
			entry{Label: "scheduled", Amount: 100},
			perdure.Delay(Delay),
		),
		unservedDeposit.Signal(ctx, key, entry{Label: "signal", Amount: 1}),
	)
	if err != nil {
		return "", err
	}
	child := unservedListener.Start(ctx, input, perdure.ID(remoteChild))
	balance, err := formatBalance(unservedDeposit.Call(ctx, key, entry{Label: "call", Amount: 10}))
	if err != nil {
		return "", err
	}
	result, err := child.Get()
	return result + " " + balance, err
}
