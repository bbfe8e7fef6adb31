package integration

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// program is a random orchestration, as the input of Interpreter. Which steps it takes does not depend on timing.
type program struct {
	// Owner is in the keys of its entities, which no other run touches.
	Owner string
	Steps []programStep
	// Observations holds the step results of earlier executions.
	Observations []string
}

type programStep struct {
	// Label is unique among all programs.
	Label, Kind string
	N           int
	Children    []program
}

var stepKinds = []string{
	"activity", "retry", "fan-out", "sleep", "timer loses",
	"timer wins", "open race", "event", "event backlog", "children",
	"call", "signal", "lock", "contended lock", "transaction", "status", "id", "continue",
}

func generateProgram(random *rand.Rand, owner string, depth int) program {
	p := program{Owner: owner}
	for i := range 2 + random.IntN(14>>(2*depth)) {
		step := programStep{
			Label: fmt.Sprint(owner, ".", i),
			Kind:  stepKinds[random.IntN(len(stepKinds))],
			N:     random.IntN(4),
		}
		if step.Kind == "children" && depth == 0 {
			for c := range 1 + step.N%3 {
				step.Children = append(step.Children, generateProgram(random, fmt.Sprint(step.Label, "-", c), depth+1))
			}
		}
		p.Steps = append(p.Steps, step)
	}
	if random.IntN(5) == 0 {
		p.Steps = append(p.Steps, programStep{Kind: "fail"})
	}
	return p
}

// flakyInput is the input of the activities.
type flakyInput struct {
	Label, Suffix string
	// Failures is the number of attempts that fail.
	Failures int
}

var (
	Interpreter   = perdure.NewOrchestration[program, []string]("interpreter")
	FlakyActivity = perdure.NewActivity[flakyInput, string]("flaky",
		perdure.Retry(perdure.RetryPolicy{Attempts: 3, First: time.Millisecond}))
	// Held returns once Release has run with the same label.
	BlockingActivity = perdure.NewActivity[string, perdure.None]("held")
	Release          = perdure.NewActivity[string, perdure.None]("release")
	// RaiseFromActivity raises MessageEvent on its own run through a client.
	RaiseFromActivity = perdure.NewActivity[string, perdure.None]("raise")
	// Archive saves the history that a continue-as-new is about to drop.
	Archive       = perdure.NewActivity[perdure.None, perdure.None]("archive")
	UnraisedEvent = perdure.NewEvent[perdure.None]("never")

	// AddToCounter adds its input, and returns the sum as a timing-dependent string of that many dots.
	AddToCounter  = perdure.NewOp[int, string](Counters, "count")
	Counters      = perdure.NewEntity[int]("Counter")
	sharedCounter = Counters.Key("common")
)

// markTimed marks values that depend on timing. They are not compared between engines, but a replay must reproduce
// them.
func markTimed(values ...any) string { return "~" + fmt.Sprint(values...) + "~" }

func interpretProgram(ctx *perdure.Context, p program) ([]string, error) {
	observations := p.Observations
	for i, step := range p.Steps {
		switch step.Kind {
		case "continue":
			_, _ = Archive.Call(ctx, perdure.None{})
			return Interpreter.ContinueAsNew(ctx, program{
				Owner:        p.Owner,
				Steps:        p.Steps[i+1:],
				Observations: observations,
			})
		case "fail":
			return nil, fmt.Errorf("%w after %v", ErrInjected, observations)
		}
		observation := fmt.Sprintln(step.Kind, step.execute(ctx, p.Owner), markTimed(ctx.Now().UnixNano()))
		observations = append(observations, observation)
	}
	return observations, nil
}

func (step programStep) execute(ctx *perdure.Context, owner string) any {
	a, b := Accounts.Key(owner+"/a"), Accounts.Key(owner+"/b")
	startActivity := func(part, failures int) perdure.Future[string] {
		return FlakyActivity.Start(ctx, flakyInput{
			Label:    fmt.Sprint(step.Label, "/", part),
			Suffix:   markTimed(ctx.Now().UnixNano()),
			Failures: failures,
		})
	}
	switch step.Kind {
	case "activity":
		return fmt.Sprint(startActivity(0, 0).Get())
	case "retry":
		return fmt.Sprint(startActivity(0, step.N).Get())
	case "fan-out": // only one part retries, or the step numbers would depend on timing
		parts := []perdure.Future[string]{startActivity(0, step.N)}
		for i := range 2 + 3*step.N {
			parts = append(parts, startActivity(i+1, 0))
		}
		return fmt.Sprint(perdure.All(parts...))
	case "sleep":
		ctx.Sleep(time.Duration(step.N) * time.Millisecond)
		return nil
	case "timer loses":
		return ctx.Any(ctx.After(day), UnraisedEvent.Next(ctx), startActivity(0, step.N))
	case "timer wins":
		slow := BlockingActivity.Start(ctx, step.Label)
		winner := ctx.Any(slow, UnraisedEvent.Next(ctx), ctx.After(time.Millisecond))
		return fmt.Sprint(winner, ignoreValue(Release.Call(ctx, step.Label)), ignoreValue(slow.Get()))
	case "open race":
		return recordCompletionOrder(ctx, startActivity(0, 0), startActivity(1, 0), Deposit.Start(ctx, a, 1),
			Echo.Start(ctx, "x"), ctx.After(time.Duration(step.N)*time.Millisecond))
	case "event":
		raised := RaiseFromActivity.Start(ctx, step.Label)
		return fmt.Sprint(MessageEvent.Next(ctx).Get()) + fmt.Sprint(raised.Get())
	case "event backlog": // a later step reads them, possibly after a continue-as-new
		return errors.Join(ignoreValue(RaiseFromActivity.Call(ctx, step.Label)),
			MessageEvent.Raise(ctx, ctx.InstanceID(), "self"), ignoreValue(startActivity(0, 0).Get()))
	case "children":
		var children []perdure.Future[[]string]
		for _, child := range step.Children {
			children = append(children, Interpreter.Start(ctx, child))
		}
		return fmt.Sprint(perdure.All(children...))
	case "call":
		return fmt.Sprint(perdure.All(Deposit.Start(ctx, a, step.N), Withdraw.Start(ctx, a, 2),
			Deposit.Start(ctx, b, 1)))
	case "signal":
		return errors.Join(Deposit.Signal(ctx, a, step.N), Withdraw.Signal(ctx, a, 2),
			AppendLine.Signal(ctx, Journals.Key(owner), step.Label))
	case "lock":
		unlock, err := ctx.Lock(b, a)
		defer unlock()
		return fmt.Sprint(err) + fmt.Sprint(Deposit.Call(ctx, a, step.N)) + fmt.Sprint(startActivity(0, step.N).Get())
	case "contended lock":
		unlock, err := ctx.Lock(sharedCounter, a)
		defer unlock()
		before, _ := AddToCounter.Call(ctx, sharedCounter, 0)
		after, _ := AddToCounter.Call(ctx, sharedCounter, step.N)
		return fmt.Sprint(err, len(after)-len(before), before)
	case "transaction": // aborts when N is 1, or on insufficient funds
		return ctx.Atomically(func() error {
			if _, err := perdure.All(Deposit.Start(ctx, b, 5), Withdraw.Start(ctx, a, step.N/2)); err != nil ||
				step.N != 1 {
				return err
			}
			return ErrInjected
		}, a, b)
	case "status":
		return ctx.SetStatus(step.Label + markTimed(ctx.Now().UnixNano()))
	default:
		return fmt.Sprint(FlakyActivity.Call(ctx, flakyInput{Label: step.Label, Suffix: ctx.NewID()})) + ctx.NewID()
	}
}

// recordCompletionOrder waits for all of racers, and returns the order and the times in which they completed.
func recordCompletionOrder(ctx *perdure.Context, racers ...perdure.Awaitable) string {
	var order []int64
	for len(racers) > 0 {
		first := ctx.Any(racers...)
		order = append(order, int64(first), ctx.Now().UnixNano())
		racers = slices.Delete(racers, first, first+1)
	}
	return markTimed(order)
}

// activityState holds the state of the activities that programs call.
type activityState struct {
	mu              sync.Mutex
	attempts        map[string]int
	releaseChannels sync.Map
}

func (c *activityState) attempt(_ context.Context, in flakyInput) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.attempts[in.Label]++; c.attempts[in.Label] <= in.Failures {
		return "", fmt.Errorf("attempt %d: %w", c.attempts[in.Label], ErrInjected)
	}
	return in.Label + in.Suffix, nil
}

func (c *activityState) getReleaseChannel(label string) chan perdure.None {
	channel, _ := c.releaseChannels.LoadOrStore(label, make(chan perdure.None, 1))
	return channel.(chan perdure.None)
}

func registerInterpreter(h *testbed.Harness, archive func(id string) error) *activityState {
	c := &activityState{attempts: map[string]int{}}
	perdure.HandleOrchestration(h.App, Interpreter, interpretProgram)
	perdure.HandleOp(h.App, AddToCounter, func(sum *int, n int) string {
		*sum += n
		return markTimed(strings.Repeat(".", *sum))
	})
	perdure.HandleActivity(h.App, FlakyActivity, c.attempt)
	perdure.HandleActivity(h.App, BlockingActivity, func(ctx context.Context, label string) (perdure.None, error) {
		select {
		case <-c.getReleaseChannel(label):
		case <-ctx.Done():
		}
		return perdure.None{}, ctx.Err()
	})
	perdure.HandleActivity(h.App, Release, func(_ context.Context, label string) (perdure.None, error) {
		close(c.getReleaseChannel(label))
		return perdure.None{}, nil
	})
	perdure.HandleActivity(h.App, RaiseFromActivity, func(ctx context.Context, message string) (perdure.None, error) {
		return perdure.None{}, perdure.Raise(ctx, h.Client, MessageEvent, perdure.CurrentActivity(ctx).InstanceID,
			message)
	})
	perdure.HandleActivity(h.App, Archive, func(ctx context.Context, _ perdure.None) (perdure.None, error) {
		return perdure.None{}, archive(perdure.CurrentActivity(ctx).InstanceID)
	})
	return c
}
