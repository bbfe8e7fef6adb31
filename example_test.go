package perdure_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/engine"
)

// startEngine runs an app on an engine in a temporary directory. The examples share it,
// and Account with its operations.
func startEngine(app *perdure.App) (ctx context.Context, client *perdure.Client, stop func()) {
	ctx = context.Background()
	dir := must(os.MkdirTemp("", "perdure-example"))
	eng := must(engine.Open(dir))
	client = must(perdure.Embed(eng))
	worker := must(perdure.StartWorker(ctx, client, app))
	return ctx, client, func() {
		worker.Stop()
		panicOnError(errors.Join(client.Close(), eng.Close(), os.RemoveAll(dir)))
	}
}

func panicOnError(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	panicOnError(err)
	return value
}

func Example() {
	shout := perdure.NewActivity[string, string]("shout")
	greet := perdure.NewOrchestration[string, string]("greet")

	app := perdure.NewApp()
	perdure.HandleActivity(app, shout, func(_ context.Context, text string) (string, error) {
		return strings.ToUpper(text), nil
	})
	perdure.HandleOrchestration(app, greet, func(ctx *perdure.Context, name string) (string, error) {
		return shout.Call(ctx, "hello, "+name)
	})
	ctx, client, stop := startEngine(app)
	defer stop()

	run := must(perdure.Start(ctx, client, greet, "Ada"))
	fmt.Println(run.Wait(ctx))
	// Output: HELLO, ADA <nil>
}

func ExampleAll() {
	square := perdure.NewActivity[int, int]("square")
	squares := perdure.NewOrchestration[[]int, []int]("squares")

	app := perdure.NewApp()
	perdure.HandleActivity(app, square, func(_ context.Context, n int) (int, error) { return n * n, nil })
	perdure.HandleOrchestration(app, squares, func(ctx *perdure.Context, numbers []int) ([]int, error) {
		var futures []perdure.Future[int]
		for _, n := range numbers {
			futures = append(futures, square.Start(ctx, n))
		}
		return perdure.All(futures...)
	})
	ctx, client, stop := startEngine(app)
	defer stop()

	fmt.Println(must(perdure.Start(ctx, client, squares, []int{1, 2, 3})).Wait(ctx))
	// Output: [1 4 9] <nil>
}

func ExampleContext_Any() {
	approved := perdure.NewEvent[string]("approved")
	review := perdure.NewOrchestration[perdure.None, string]("review")

	app := perdure.NewApp()
	perdure.HandleOrchestration(app, review, func(ctx *perdure.Context, _ perdure.None) (string, error) {
		approval := approved.Next(ctx)
		if ctx.Any(approval, ctx.After(72*time.Hour)) == 1 {
			return "expired", nil
		}
		by, err := approval.Get()
		return "approved by " + by, err
	})
	ctx, client, stop := startEngine(app)
	defer stop()

	run := must(perdure.Start(ctx, client, review, perdure.None{}))
	panicOnError(perdure.Raise(ctx, client, approved, run.ID(), "Grace"))
	fmt.Println(run.Wait(ctx))
	// Output: approved by Grace <nil>
}

func ExampleOrchestration_ContinueAsNew() {
	countdown := perdure.NewOrchestration[int, string]("countdown")

	app := perdure.NewApp()
	perdure.HandleOrchestration(app, countdown, func(ctx *perdure.Context, n int) (string, error) {
		if n == 0 {
			return "lift-off", nil
		}
		ctx.Sleep(time.Millisecond)
		return countdown.ContinueAsNew(ctx, n-1)
	})
	ctx, client, stop := startEngine(app)
	defer stop()

	fmt.Println(must(perdure.Start(ctx, client, countdown, 3)).Wait(ctx))
	// Output: lift-off <nil>
}

func ExampleRetry() {
	fetch := perdure.NewActivity[string, string]("fetch",
		perdure.Retry(perdure.RetryPolicy{Attempts: 5, First: time.Millisecond}), perdure.Timeout(time.Minute))
	download := perdure.NewOrchestration[string, string]("download")

	var attempts atomic.Int32
	app := perdure.NewApp()
	perdure.HandleOrchestration(app, download, fetch.Call)
	perdure.HandleActivity(app, fetch, func(_ context.Context, page string) (string, error) {
		if attempts.Add(1) < 3 {
			return "", errors.New("connection reset")
		}
		return fmt.Sprintf("%s, at attempt %d", page, attempts.Load()), nil
	})
	ctx, client, stop := startEngine(app)
	defer stop()

	fmt.Println(must(perdure.Start(ctx, client, download, "index")).Wait(ctx))
	// Output: index, at attempt 3 <nil>
}

func ExampleLimit() {
	mailer := perdure.NewRateLimit("mailer", 2, time.Hour)
	send := perdure.NewActivity[string, string]("send", perdure.Limit(mailer))
	notify := perdure.NewOrchestration[string, string]("notify")

	app := perdure.NewApp()
	perdure.HandleOrchestration(app, notify, send.Call)
	perdure.HandleActivity(app, send, func(_ context.Context, to string) (string, error) { return "sent to " + to, nil })
	ctx, client, stop := startEngine(app)
	defer stop()

	for _, to := range []string{"Ada", "Grace"} {
		fmt.Println(must(must(perdure.Start(ctx, client, notify, to)).Wait(ctx)))
	}
	third := must(perdure.Start(ctx, client, notify, "Edsger"))
	must(client.WaitStarted(ctx, third.ID()))
	waits, _, err := client.Waits(ctx, third.ID())
	panicOnError(err)
	fmt.Println(waits[0].Name, "waits for a permit from", waits[0].RateLimit)
	// Output:
	// sent to Ada
	// sent to Grace
	// send waits for a permit from mailer
}

func ExampleVersion() {
	first := perdure.NewOrchestration[int, int]("price")
	second := perdure.NewOrchestration[int, int]("price", perdure.Version("2"))

	app := perdure.NewApp()
	perdure.HandleOrchestration(app, first, func(_ *perdure.Context, net int) (int, error) { return net, nil })
	perdure.HandleOrchestration(app, second, func(_ *perdure.Context, net int) (int, error) { return net + net/5, nil })
	ctx, client, stop := startEngine(app)
	defer stop()

	fmt.Println(must(perdure.Start(ctx, client, first, 100)).Wait(ctx))
	fmt.Println(must(perdure.Start(ctx, client, second, 100)).Wait(ctx))
	// Output:
	// 100 <nil>
	// 120 <nil>
}

func ExampleClient_Instances() {
	nap := perdure.NewOrchestration[time.Duration, perdure.None]("nap")

	app := perdure.NewApp()
	perdure.HandleOrchestration(app, nap, func(ctx *perdure.Context, d time.Duration) (perdure.None, error) {
		ctx.Sleep(d)
		return perdure.None{}, nil
	})
	ctx, client, stop := startEngine(app)
	defer stop()

	must(must(perdure.Start(ctx, client, nap, 0, perdure.ID("nap-1"))).Wait(ctx))
	must(perdure.Start(ctx, client, nap, time.Hour, perdure.ID("nap-2")))
	panicOnError(client.Terminate(ctx, "nap-2", "wake up"))
	for run, err := range client.Instances(ctx, perdure.InstanceFilter{IDPrefix: "nap-"}) {
		panicOnError(err)
		fmt.Println(run.ID, run.Status)
	}
	// Output:
	// nap-1 completed
	// nap-2 terminated
}

func ExampleMark() {
	errKey := perdure.NewError("WrongKey")
	err := perdure.Permanent(perdure.Mark(errors.New("the service rejected the key"), errKey))
	fmt.Println(err, errors.Is(err, errKey), perdure.IsPermanent(err))
	// Output: the service rejected the key true true
}
