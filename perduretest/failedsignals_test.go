package perduretest_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/perduretest"
)

func sendFailingSignal(env *perduretest.Env, amount int) {
	env.Helper()
	if err := perdure.Signal(env.Context(), env.Client, Take, tea, amount); err != nil {
		env.Fatal(err)
	}
}

func TestExpectedFailedSignalPassesTheTest(t *testing.T) {
	perduretest.Run(t, newShopApp(), func(env *perduretest.Env) {
		sendFailingSignal(env, 3)
		env.Advance(30 * day)
		failed := perduretest.FailedSignals(env)
		testbed.AssertEqual(env, len(failed), 1)
		testbed.AssertEqual(env, string(failed[0].Input), "3")
		testbed.AssertEqual(env, errors.Is(failed[0].Failure, ErrSoldOut), true)
	})
}

// The tests that must fail run in a subprocess.
func TestUnexpectedFailedSignalFailsTheTest(t *testing.T) {
	const caseVariable = "PERDURETEST_FAILED_SIGNAL"
	cases := map[string]func(*perduretest.Env){
		"never listed": func(env *perduretest.Env) { sendFailingSignal(env, 1) },
		"failed after the listing": func(env *perduretest.Env) {
			sendFailingSignal(env, 1)
			perduretest.FailedSignals(env)
			sendFailingSignal(env, 2)
		},
	}
	if name := os.Getenv(caseVariable); name != "" {
		perduretest.Run(t, newShopApp(), cases[name])
		return
	}
	for name := range cases {
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		command.Env = append(os.Environ(), caseVariable+"="+name)
		output, _ := command.CombinedOutput()
		const expected = `the signal "take" to @stock@thé failed: SoldOut`
		if command.ProcessState.ExitCode() != 1 || strings.Count(string(output), expected) != 1 {
			t.Errorf("%s: expected exit code 1 and one %q, got %v:\n%s", name, expected, command.ProcessState, output)
		}
	}
}

func TestSignalThatIsStillRetryingFailsTheTest(t *testing.T) {
	const caseVariable = "PERDURETEST_RETRYING_SIGNAL"
	if os.Getenv(caseVariable) != "" {
		counters := perdure.NewEntity[int]("counter")
		add := perdure.NewOp[none, none](counters, "add", perdure.Retry(perdure.RetryPolicy{}))
		app := perdure.NewApp()
		perdure.HandleOp(app, add, func(*int) error { return ErrSoldOut })
		perduretest.Run(t, app, func(env *perduretest.Env) {
			testbed.AssertEqual(env, perdure.Signal(env.Context(), env.Client, add, counters.Key("a"), none{}), nil)
		})
		return
	}
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	command.Env = append(os.Environ(), caseVariable+"=1")
	if output, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != 1 {
		t.Errorf("expected exit code 1, got %v:\n%s", command.ProcessState, output)
	}
}
