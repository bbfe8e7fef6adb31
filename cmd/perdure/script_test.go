package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

var (
	approved = perdure.NewEvent[string]("approved")
	// approval returns the event's text.
	approval = perdure.NewOrchestration[perdure.None, string]("approval")
	// lockHolder locks the counter until it is approved.
	lockHolder = perdure.NewOrchestration[perdure.None, string]("hold")
	// approvalParent has an approval as its child, with the id child.
	approvalParent = perdure.NewOrchestration[perdure.None, string]("family")
	// flaky fails the first time that it runs on a worker.
	flaky     = perdure.NewOrchestration[perdure.None, string]("flaky")
	flakyStep = perdure.NewActivity[perdure.None, string]("step")
	// flakyParent has a flaky child, and fails if the child fails.
	flakyParent = perdure.NewOrchestration[perdure.None, string]("heir")
	// failWithInput fails with its input as the message.
	failWithInput = perdure.NewOp[string, perdure.None](notes, "shout")
	notes         = perdure.NewEntity[string]("Note")
	write         = perdure.NewOp[string, perdure.None](notes, "write")
)

func newScriptApp() *perdure.App {
	app := newBankApp()
	awaitApproval := func(ctx *perdure.Context, _ perdure.None) (string, error) { return approved.Next(ctx).Get() }
	perdure.HandleOrchestration(app, approval, awaitApproval)
	perdure.HandleOrchestration(app, lockHolder, func(ctx *perdure.Context, none perdure.None) (string, error) {
		unlock, err := ctx.Lock(counter)
		if err != nil {
			return "", err
		}
		defer unlock()
		return awaitApproval(ctx, none)
	})
	perdure.HandleOrchestration(app, approvalParent, func(ctx *perdure.Context, none perdure.None) (string, error) {
		return approval.Call(ctx, none, perdure.ID("child"))
	})
	perdure.HandleOrchestration(app, flakyParent, func(ctx *perdure.Context, none perdure.None) (string, error) {
		return flaky.Call(ctx, none, perdure.ID("flaky-child"))
	})
	var hasFailed atomic.Bool
	perdure.HandleOrchestration(app, flaky, flakyStep.Call)
	perdure.HandleActivity(app, flakyStep, func(context.Context, perdure.None) (string, error) {
		if !hasFailed.Swap(true) {
			return "", errors.New("out of order")
		}
		return "recovered", nil
	})
	perdure.HandleOp(app, write, func(note *string, text string) { *note = text })
	perdure.HandleOp(app, failWithInput, func(_ *string, text string) error { return errors.New(text) })
	return app
}

// Each script gets a server of its own, with a worker for newScriptApp.
func TestScripts(t *testing.T) {
	t.Parallel()
	binary := testbed.Build(t, "cmd/perdure")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			t := env.T().(testing.TB)
			server := testbed.StartServer(t)
			testbed.StartWorker(t, testbed.Dial(t, server.GRPC), newScriptApp())
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("PERDURE_ENDPOINT", server.GRPC)
			env.Setenv("SERVER_STORE", server.Store)
			env.Values["t"] = t
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"perdure": runScriptCommand,
			"until":   runUntilMatch,
		},
	})
}

// runScriptCommand implements "perdure [CODE] ARGS": the command must exit with the code, by default 0.
func runScriptCommand(ts *testscript.TestScript, _ bool, args []string) {
	expected, err := strconv.Atoi(args[0])
	if err == nil {
		args = args[1:]
	}
	actual := 0
	if err := ts.Exec("perdure", args...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		actual = exit.ExitCode()
	}
	if actual != expected {
		ts.Fatalf("the exit code is %d, expected %d", actual, expected)
	}
}

// runUntilMatch implements "until PATTERN ARGS": it repeats the command until its output matches.
func runUntilMatch(ts *testscript.TestScript, _ bool, args []string) {
	testbed.WaitUntil(ts.Value("t").(testing.TB), "the output matches "+args[0], func() bool {
		return ts.Exec("perdure", args[1:]...) == nil && regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout"))
	})
}
