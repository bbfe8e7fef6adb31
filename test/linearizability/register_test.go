//go:build unix

package linearizability_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/perdure-dev/perdure"
)

// request is an operation on a register. Each kind returns the previous value.
type request struct {
	Kind            string
	Value, Expected int // a swap writes Value if the register equals Expected
}

const read, write, swap, add = "read", "write", "swap", "add"

func (r request) apply(value int) int {
	switch {
	case r.Kind == add:
		return value + r.Value
	case r.Kind == write, r.Kind == swap && value == r.Expected:
		return r.Value
	}
	return value
}

var (
	registers = perdure.NewEntity[int]("Register")
	change    = perdure.NewOp[request, int](registers, "change")
)

func newApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, change, func(value *int, r request) (previous int) {
		previous, *value = *value, r.apply(*value)
		return previous
	})
	return app
}

func (r request) send(ctx context.Context, client *perdure.Client, number int) (previous int, err error) {
	key := registers.Key(fmt.Sprint(number))
	if r.Kind == read {
		previous, _, err = perdure.Read(ctx, client, key)
		return previous, err
	}
	return perdure.Call(ctx, client, change, key, r)
}

// neverReturns is the return time of an operation that timed out. It has no output, and may take effect at any later
// time or never.
const neverReturns = math.MaxInt64

var registerModel = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(value, input, output any) (bool, any) {
		return output == nil || output == value, input.(request).apply(value.(int))
	},
}

func TestModelRejectsStaleReadsAndDuplicates(t *testing.T) {
	added := porcupine.Operation{Input: request{Kind: add, Value: 5}, Call: 1, Output: 0, Return: 2}
	open := porcupine.Operation{Input: added.Input, Call: 1, Return: neverReturns}
	for name, c := range map[string]struct {
		first porcupine.Operation
		reads []int
		legal bool
	}{
		"a fresh read":              {added, []int{5}, true},
		"a stale read":              {added, []int{0}, false},
		"a call applied twice":      {added, []int{10}, false},
		"an open call applied late": {open, []int{0, 5}, true},
		"an open call lost":         {open, []int{0, 0}, true},
		"an open call undone":       {open, []int{5, 0}, false},
		"an open call applied anew": {open, []int{5, 10}, false},
	} {
		history := []porcupine.Operation{c.first}
		for i, previous := range c.reads {
			at := int64(10 * (i + 1))
			history = append(
				history,
				porcupine.Operation{Input: request{Kind: read}, Call: at, Output: previous, Return: at + 1},
			)
		}
		if legal := porcupine.CheckOperations(registerModel, history); legal != c.legal {
			t.Errorf("%s: legal is %v", name, legal)
		}
	}
}
