package perduretest_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/perduretest"
)

const faultVariable = "PERDURETEST_FAULT"

var faultyOrchestrations = map[string]struct {
	order    func(*perdure.Context, string) (int, error)
	expected string
}{
	"a random input": {expected: "not deterministic", order: func(ctx *perdure.Context, _ string) (int, error) {
		return Price.Call(ctx, strconv.FormatUint(rand.Uint64(), 10))
	}},
	"the clock before a timer": {
		expected: "not deterministic: step 1, a timer",
		order: func(ctx *perdure.Context, _ string) (int, error) {
			ctx.Sleep(time.Until(ctx.Now().Add(day)))
			return 0, nil
		},
	},
	"the clock in an input": {
		expected: `not deterministic: step 1, a call of the activity "price"`,
		order: func(ctx *perdure.Context, _ string) (int, error) {
			return Price.Call(ctx, time.Now().Format(time.DateOnly))
		},
	},
	"the clock in a result": {expected: "not deterministic", order: func(*perdure.Context, string) (int, error) {
		return time.Now().Second(), nil
	}},
	"map iteration order": {expected: "not deterministic", order: func(ctx *perdure.Context, _ string) (int, error) {
		items := map[int]bool{}
		for i := range 100 {
			items[i] = true
		}
		for item := range items {
			Price.Start(ctx, strconv.Itoa(item))
		}
		return 0, nil
	}},
	"a panic": {expected: "panicked: oops", order: func(*perdure.Context, string) (int, error) { panic("oops") }},
	"an event that is never raised": {
		expected: `an event "approve"`,
		order: func(ctx *perdure.Context, item string) (int, error) {
			if item != "child" {
				return Order.Call(ctx, "child")
			}
			return ctx.Any(Approve.Next(ctx)), nil
		},
	},
	"a missing handler": {
		expected: `the activity "absent", which no connected worker takes`,
		order: func(ctx *perdure.Context, _ string) (int, error) {
			return perdure.NewActivity[none, int]("absent").Call(ctx, none{})
		},
	},
}

// The tests that must fail run in a subprocess.
func TestFaultyOrchestrationFailsTestWithDiagnostic(t *testing.T) {
	if name := os.Getenv(faultVariable); name != "" {
		perduretest.Run(t, newShopAppWithOrder(faultyOrchestrations[name].order), func(env *perduretest.Env) {
			_, _ = perduretest.Execute(env, Order, "tea")
		})
		return
	}
	self := "-test.run=^" + t.Name() + "$"
	for name, fault := range faultyOrchestrations {
		t.Run(name, func(t *testing.T) {
			child := exec.CommandContext(t.Context(), os.Args[0], self, "-test.timeout=1m")
			child.Env = append(os.Environ(), faultVariable+"="+name)
			output, _ := child.CombinedOutput()
			// A crash or a timeout would exit with 2.
			_, report, _ := strings.Cut(string(output), "perduretest: ")
			if child.ProcessState.ExitCode() != 1 || !strings.Contains(report, fault.expected) {
				t.Errorf("expected exit code 1 and %q, got %v:\n%s", fault.expected, child.ProcessState, output)
			}
		})
	}
}
