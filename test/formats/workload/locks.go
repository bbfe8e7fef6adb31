package workload

import "github.com/perdure-dev/perdure"

// listLockScenarios covers locks and transactions, held and awaited.
func listLockScenarios() []Scenario {
	lockWaiter := declareOrchestration("lock-waiter")
	transactionWaiter := declareOrchestration("commit-waiter")
	return []Scenario{
		{
			// The waiter holds lock-a, the first of its set, and waits for lock-b.
			Name:          "lock",
			Orchestration: holdLock,
			Register:      func(w *Worker) { w.handleOrchestration(lockWaiter, depositUnderLock) },
			Prepare: func(c *Client) {
				c.WaitForDescription("lock", awaitingEvent)
				c.startRun(lockWaiter, "lock-waiter")
				c.WaitForDescription("lock-waiter", "running: lock @account@lock-b locked-by=lock")
				c.signalDeposit("lock-b", entry{Label: "signal", Amount: 100})
			},
			Release: raiseProceed("lock"),
			Expectations: []Expectation{
				{ID: "lock", Stored: awaitingEvent, Final: "completed: 3"},
				{ID: "lock-waiter", Stored: "running: lock @account@lock-b locked-by=lock", Final: "completed: 13"},
				{ID: "@account@lock-a", Stored: "0 [] locked-by=lock-waiter", Final: absent},
				{
					ID:     "@account@lock-b",
					Stored: "1 [first] backlog=2 locked-by=lock",
					Final:  "113 [first second waiter signal]",
				},
			},
		},
		{
			Name:          "commit",
			Orchestration: transferFunds,
			Register:      func(w *Worker) { w.handleOrchestration(transactionWaiter, depositAtomically) },
			Scripts:       map[string]Script{"commit-source-launched": succeedsAfter},
			Enqueue:       enqueueTransfer("commit"),
			Prepare: func(c *Client) {
				c.WaitForDescription("commit", awaitingEvent)
				c.startRun(transactionWaiter, "commit-waiter")
			},
			Release: raiseProceed("commit"),
			Expectations: []Expectation{
				{ID: "commit", Stored: awaitingEvent, Final: "completed: 30"},
				{
					ID:     "commit-waiter",
					Stored: "running: lock @account@commit-source locked-by=commit",
					Final:  "completed: 75",
				},
				{
					ID:     "@account@commit-source",
					Stored: "100 [opening] backlog=1 locked-by=commit",
					Final:  "75 [opening debit waiter]",
				},
				{ID: "@account@commit-target", Stored: "0 [] locked-by=commit", Final: "30 [credit]"},
				{ID: "@account@commit-source-signaled", Stored: absent, Final: "-30 [debit]"},
				{ID: "@account@commit-source-scheduled", Stored: absent, Final: "-30 [debit]", Delayed: true},
				{ID: "commit-source-launched", Stored: absent, Final: "completed: commit-source-launched:new"},
			},
		},
		{
			// The operation of a lock holder is in a queue of its own.
			Name:          "transaction-call",
			Orchestration: callAtomically,
			Scripts:       map[string]Script{"transaction-call": runsAcross},
			Expectations: []Expectation{
				{
					ID:     "transaction-call",
					Stored: "running: entity @account@transaction-call locked-by=transaction-call",
					Final:  "completed: transaction-call:new",
				},
				{
					ID:     "@account@transaction-call",
					Stored: "0 [] backlog=1 locked-by=transaction-call",
					Final:  "1 [transaction-call:new]",
				},
			},
		},
		{
			Name:          "abort",
			Orchestration: transferFunds,
			Enqueue:       enqueueTransfer("abort"),
			Release:       func(c *Client) { c.raiseEvent("abort", "abort") },
			Expectations: []Expectation{
				{ID: "abort", Stored: awaitingEvent, Final: "failed: Scripted"},
				{ID: "@account@abort-source", Stored: "100 [opening] locked-by=abort", Final: "100 [opening]"},
				{ID: "@account@abort-target", Stored: "0 [] locked-by=abort", Final: absent},
				{ID: "@account@abort-source-signaled", Stored: absent, Final: absent},
				{ID: "@account@abort-source-scheduled", Stored: absent, Final: absent},
				{ID: "abort-source-launched", Stored: absent, Final: absent},
			},
		},
	}
}

func holdLock(ctx *perdure.Context, _ string) (string, error) {
	key := accounts.Key("lock-b")
	unlock, err := ctx.Lock(key)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := deposit.Call(ctx, key, entry{Label: "first", Amount: 1}); err != nil {
		return "", err
	}
	if _, err := proceed.Next(ctx).Get(); err != nil {
		return "", err
	}
	return formatBalance(deposit.Call(ctx, key, entry{Label: "second", Amount: 2}))
}

func depositUnderLock(ctx *perdure.Context, _ string) (string, error) {
	unlock, err := ctx.Lock(accounts.Key("lock-a"), accounts.Key("lock-b"))
	if err != nil {
		return "", err
	}
	defer unlock()
	return formatBalance(deposit.Call(ctx, accounts.Key("lock-b"), entry{Label: "waiter", Amount: 10}))
}

func enqueueTransfer(id string) func(*Client) {
	return func(c *Client) {
		c.signalDeposit(id+"-source", entry{Label: "opening", Amount: 100})
		c.startRun(declareOrchestration(id), id)
	}
}

// transferFunds stages a debit and its messages, and waits for an event. The value "abort" aborts the transaction.
func transferFunds(ctx *perdure.Context, id string) (string, error) {
	source, target := accounts.Key(id+"-source"), accounts.Key(id+"-target")
	var targetBalance int
	err := ctx.Atomically(func() error {
		if _, err := depositAndSend.Call(ctx, source, entry{Label: "debit", Amount: -30}); err != nil {
			return err
		}
		decision, err := proceed.Next(ctx).Get()
		if err != nil {
			return err
		}
		if decision == "abort" {
			return errScripted
		}
		targetBalance, err = deposit.Call(ctx, target, entry{Label: "credit", Amount: 30})
		return err
	}, source, target)
	return formatBalance(targetBalance, err)
}

func depositAtomically(ctx *perdure.Context, _ string) (string, error) {
	key := accounts.Key("commit-source")
	var balance int
	err := ctx.Atomically(func() (err error) {
		balance, err = deposit.Call(ctx, key, entry{Label: "waiter", Amount: 5})
		return err
	}, key)
	return formatBalance(balance, err)
}

func callAtomically(ctx *perdure.Context, id string) (result string, err error) {
	err = ctx.Atomically(func() error {
		result, err = scriptedDeposit.Call(ctx, accounts.Key(id), id)
		return err
	}, accounts.Key(id))
	return result, err
}
