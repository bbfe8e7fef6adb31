package property

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure"
)

// call is one use of an activity, an entity operation or a child. Its exported fields are its input.
type call struct {
	ID string
	// Nonce is the same for the retries and rewinds of one call, and differs between attempts of its run.
	Nonce         string
	Kind          stepKind
	Retries       bool
	FailsInOutage bool
	Seconds       int
	Children      []statement // the program of a child
}

// statement is one part of a program that can fail.
type statement struct {
	ID    string
	Form  string
	Calls []call
	// OnError says what the code does with an error.
	OnError string
	// HandlerFails is call.FailsInOutage for a fallback or a compensation.
	HandlerFails bool
}

var (
	forms = []string{
		"call", "call", "all", "all", "first error", "window", "window", "deadline", "approval", "unread", "check",
		"lock", "transaction",
	}
	errorHandlers = []string{
		"wrap", "wrap", "format", "replace", "ignore", "await event", "sleep", "fallback", "compensate",
	}
)

func generateStatements(random *rand.Rand, prefix string, depth int) (statements []statement) {
	for index := range 1 + random.IntN(3) {
		s := statement{
			ID:      fmt.Sprint(prefix, index),
			Form:    chooseOne(random, forms...),
			OnError: chooseOne(random, errorHandlers...),
		}
		// The test raises events only on the root.
		if depth > 0 && (s.Form == "approval" || s.OnError == "await event") {
			s.Form, s.OnError = "call", "wrap"
		}
		callCount := 1
		if s.Form == "all" || s.Form == "first error" || s.Form == "window" {
			callCount = 3 + 2*random.IntN(2)
		}
		// After a check, a compensation whose failure is ignored leaves the same history as
		// a step whose failure the code replaces with an error of its own, and that is rewound.
		s.HandlerFails = random.IntN(3) == 0 && (s.Form != "check" || s.OnError != "compensate")
		for number := range callCount {
			c := call{
				ID:            fmt.Sprintf("%s%c", s.ID, 'a'+number),
				Kind:          chooseOne(random, activityStep, activityStep, activityStep, operationStep, childStep),
				Retries:       random.IntN(2) == 0,
				FailsInOutage: random.IntN(3) == 0,
				Seconds:       random.IntN(4),
			}
			if c.Kind == childStep && depth < 2 && (callCount > 1 || s.Form == "call" || s.Form == "unread") {
				c.Children = generateStatements(random, c.ID, depth+1)
			}
			s.Calls = append(s.Calls, c)
		}
		statements = append(statements, s)
	}
	return statements
}

var (
	retry    = perdure.Retry(perdure.RetryPolicy{Attempts: 3})
	services = perdure.NewEntity[int]("service")
	// By call.Retries.
	activities = map[bool]perdure.Activity[call, bool]{
		false: perdure.NewActivity[call, bool]("activity"), true: perdure.NewActivity[call, bool]("retried activity",
			retry),
	}
	operations = map[bool]perdure.Op[int, call, bool]{
		false: perdure.NewOp[call, bool](services, "operation"), true: perdure.NewOp[call, bool](services,
			"retried operation", retry),
	}
	programs = map[bool]perdure.Orchestration[[]statement, bool]{
		false: perdure.NewOrchestration[[]statement, bool]("program"), true: perdure.NewOrchestration[[]statement, bool](
			"retried program", retry,
		),
	}
	errOutage = perdure.NewError("Outage")
)

const (
	deadline    = time.Hour
	noncePrefix = "nonce "
)

// backend is the external service that a program calls.
type backend struct {
	outage atomic.Bool
	// runningCount counts the calls in progress, and failingCount those of them that will fail.
	runningCount, failingCount atomic.Int32
	// sameMessage gives all failures the same message, so that only their identity distinguishes them.
	sameMessage bool

	mu           sync.Mutex
	successCount map[string]int // by call.ID, and by call.Nonce
}

// serve returns whether the outage was over.
func (b *backend) serve(c call) (bool, error) {
	outage := b.outage.Load()
	b.runningCount.Add(1)
	defer b.runningCount.Add(-1)
	if outage && c.FailsInOutage {
		b.failingCount.Add(1)
		defer b.failingCount.Add(-1)
	}
	time.Sleep(time.Duration(c.Seconds) * time.Second)
	switch {
	case outage && c.FailsInOutage && b.sameMessage:
		return false, errOutage
	case outage && c.FailsInOutage:
		return false, fmt.Errorf("call %s: %w", c.ID, errOutage)
	case outage && c.Seconds < 0:
		time.Sleep(deadline * 3 / 2)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.successCount[c.ID]++
	b.successCount[noncePrefix+c.ID+" "+c.Nonce]++
	return !outage, nil
}

func (b *backend) buildApp() *perdure.App {
	app := perdure.NewApp()
	for _, retries := range []bool{false, true} {
		perdure.HandleActivity(app, activities[retries],
			func(_ context.Context, c call) (bool, error) { return b.serve(c) })
		perdure.HandleOp(app, operations[retries], func(_ *int, c call) (bool, error) { return b.serve(c) })
		perdure.HandleOrchestration(app, programs[retries], runProgram)
	}
	return app
}

func runProgram(ctx *perdure.Context, statements []statement) (bool, error) {
	var unread []perdure.Future[bool]
	for _, s := range statements {
		if s.Form == "unread" {
			unread = append(unread, startCall(ctx, s.Calls[0]))
		} else if err := handleError(ctx, s, runStatement(ctx, s)); err != nil {
			return false, err
		}
	}
	_, err := perdure.All(unread...)
	return true, err
}

func startCall(ctx *perdure.Context, c call) perdure.Future[bool] {
	c.Nonce = ctx.NewID()
	switch {
	case c.Children != nil:
		return programs[c.Retries].Start(ctx, c.Children, perdure.ID(c.ID))
	case c.Kind == operationStep:
		return operations[c.Retries].Start(ctx, services.Key(c.ID), c)
	default:
		return activities[c.Retries].Start(ctx, c)
	}
}

func runStatement(ctx *perdure.Context, s statement) (err error) {
	first := s.Calls[0]
	var futures []perdure.Future[bool]
	startAll := func(calls []call) {
		for _, c := range calls {
			futures = append(futures, startCall(ctx, c))
		}
	}
	switch s.Form {
	case "all":
		startAll(s.Calls)
		_, err = perdure.All(futures...)
	case "first error":
		startAll(s.Calls)
		for index := 0; index < len(futures) && err == nil; index++ {
			_, err = futures[index].Get()
		}
	case "window": // three at a time; after an error the others are awaited, and no more are started
		startAll(s.Calls[:3])
		for waiting := s.Calls[3:]; len(futures) > 0; {
			index := perdure.First(ctx, futures...)
			_, callErr := futures[index].Get()
			futures = append(futures[:index], futures[index+1:]...)
			if err = errors.Join(err, callErr); err == nil {
				startAll(waiting)
				waiting = nil
			}
		}
	case "deadline":
		// Below zero, it misses the deadline during the outage.
		slow := call{ID: first.ID, FailsInOutage: first.FailsInOutage, Seconds: first.Seconds - 2}
		result := startCall(ctx, slow)
		if ctx.Any(result, ctx.After(deadline)) == 1 {
			return errors.New("deadline exceeded")
		}
		_, err = result.Get()
	case "approval":
		if ctx.Any(perdure.NewEvent[bool]("approve "+s.ID).Next(ctx), ctx.After(deadline)) == 1 {
			return errors.New("no approval in time")
		}
	case "check": // the code fails by itself, on a result
		if healthy, _ := startCall(ctx, call{ID: first.ID}).Get(); !healthy {
			return errors.New("the check failed")
		}
	case "lock", "transaction":
		return runLocked(ctx, s.Form == "transaction", call{
			ID:            first.ID,
			Kind:          operationStep,
			FailsInOutage: first.FailsInOutage,
			Retries:       first.Retries,
		})
	default:
		_, err = startCall(ctx, first).Get()
	}
	return err
}

func runLocked(ctx *perdure.Context, atomic bool, c call) error {
	body := func() error {
		_, err := startCall(ctx, c).Get()
		return err
	}
	if atomic {
		return ctx.Atomically(body, services.Key(c.ID))
	}
	unlock, err := ctx.Lock(services.Key(c.ID))
	if err != nil {
		return err
	}
	defer unlock()
	return body()
}

func handleError(ctx *perdure.Context, s statement, err error) error {
	if err == nil {
		return nil
	}
	switch s.OnError {
	case "wrap":
		return fmt.Errorf("statement %s: %w", s.ID, err)
	case "format":
		return errors.New("statement failed: " + err.Error())
	case "replace":
		return errors.New("another error")
	case "await event":
		_, err = perdure.NewEvent[bool]("continue " + s.ID).Next(ctx).Get()
		return err
	case "sleep":
		ctx.Sleep(time.Minute)
	case "fallback":
		_, err = startCall(ctx, call{ID: s.ID + "fallback", FailsInOutage: s.HandlerFails}).Get()
		return err
	case "compensate":
		_, _ = startCall(ctx, call{ID: s.ID + "compensation", FailsInOutage: s.HandlerFails}).Get()
		return err
	}
	return nil
}
