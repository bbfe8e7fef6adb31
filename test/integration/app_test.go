package integration

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestHandleOpAcceptsEveryHandlerSignature(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		counters := perdure.NewEntity[int]("counter")
		bare := perdure.NewOp[perdure.None, perdure.None](counters, "a")
		bareErr := perdure.NewOp[perdure.None, perdure.None](counters, "b")
		out, outErr := perdure.NewOp[perdure.None, int](counters, "c"), perdure.NewOp[perdure.None, int](counters, "d")
		in, inErr := perdure.NewOp[int, perdure.None](counters, "e"), perdure.NewOp[int, perdure.None](counters, "f")
		both, bothErr := perdure.NewOp[int, int](counters, "g"), perdure.NewOp[int, int](counters, "h")
		full := perdure.NewOp[int, string](counters, "i")
		checkBelow := func(newLimit, n int) error {
			if n >= newLimit {
				return ErrInjected
			}
			return nil
		}
		perdure.HandleOp(h.App, bare, func(n *int) { *n++ })
		perdure.HandleOp(h.App, bareErr, func(n *int) error {
			*n++
			return checkBelow(100, *n)
		})
		perdure.HandleOp(h.App, out, func(n *int) int { return *n })
		perdure.HandleOp(h.App, outErr, func(n *int) (int, error) { return *n, checkBelow(100, *n) })
		perdure.HandleOp(h.App, in, func(n *int, by int) { *n += by })
		perdure.HandleOp(h.App, inErr, func(n *int, by int) error {
			*n += by
			return checkBelow(100, *n)
		})
		perdure.HandleOp(h.App, both, func(n *int, by int) int { return *n * by })
		perdure.HandleOp(h.App, bothErr, func(n *int, by int) (int, error) { return *n * by, checkBelow(100, *n) })
		perdure.HandleOp(h.App, full, func(n *int, ctx *perdure.EntityContext, by int) (string, error) {
			return fmt.Sprintf("%s %s %d", ctx.Key(), ctx.Operation(), *n*by), checkBelow(100, *n)
		})
		h.Deploy()
		key := counters.Key("Key")

		h.Call(bare, key, perdure.None{}).Must(h)
		h.Call(bareErr, key, perdure.None{}).Must(h)
		h.Call(out, key, perdure.None{}).AssertValue(h, 2)
		h.Call(in, key, 3).Must(h)
		h.Call(inErr, key, 5).Must(h)
		h.Call(outErr, key, perdure.None{}).AssertValue(h, 10)
		h.Call(both, key, 2).AssertValue(h, 20)
		h.Call(bothErr, key, 3).AssertValue(h, 30)
		h.Call(full, key, 4).AssertValue(h, "Key i 40")

		h.Call(in, key, 100).Must(h)
		for _, err := range []error{
			h.Call(bareErr, key, perdure.None{}).Err, h.Call(outErr, key, perdure.None{}).Err,
			h.Call(inErr, key, 1).Err, h.Call(bothErr, key, 1).Err, h.Call(full, key, 1).Err,
		} {
			testbed.AssertErrorIs(h, err, ErrInjected)
		}
	})
}

func TestStartWorkerRejectsInvalidApp(t *testing.T) {
	type app = *perdure.App
	newEntity := func() perdure.Entity[int] { return perdure.NewEntity[int]("e") }
	addActivity := func(a app, name string, options ...perdure.Option) {
		perdure.HandleActivity(a, perdure.NewActivity[perdure.None, perdure.None](name, options...), nil)
	}
	addOp := func(a app, e perdure.Entity[int], name string, options ...perdure.Option) {
		perdure.HandleOp(a, perdure.NewOp[perdure.None, perdure.None](e, name, options...), func(*int) {})
	}
	newLimit := func(count int) perdure.Option { return perdure.Limit(perdure.NewRateLimit("api", count, time.Second)) }
	for expected, register := range map[string]func(app){
		"the app has no handlers": func(app) {},
		"its handler takes none": func(a app) {
			perdure.HandleOp(a, perdure.NewOp[int, perdure.None](newEntity(), "op"), func(*int) {})
		},
		"its handler returns none": func(a app) {
			perdure.HandleOp(a, perdure.NewOp[perdure.None, int](newEntity(), "op"), func(*int) {})
		},
		`"withdraw" of entity "Account" has no handler`: func(a app) {
			perdure.HandleOp(a, Deposit, (*Account).Deposit)
		},
		`two handlers under the name "OP"`: func(a app) {
			addOp(a, newEntity(), "op")
			addOp(a, newEntity(), "OP")
		},
		`two handlers under the name "old"`: func(a app) {
			addActivity(a, "old")
			addActivity(a, "new", perdure.Alias("old"))
		},
		`two handlers under the name "echo"`: func(a app) {
			perdure.HandleOrchestration(a, Echo, nil)
			perdure.HandleOrchestration(a, Echo, nil)
		},
		`entity "e" has two handlers`: func(a app) {
			perdure.HandleEntity(a, newEntity(), nil)
			perdure.HandleEntity(a, newEntity(), nil)
		},
		"different types of state": func(a app) {
			addOp(a, newEntity(), "op")
			perdure.HandleEntity(a, perdure.NewEntity[string]("E"), nil)
		},
		"cannot hold an @":      func(a app) { addOp(a, perdure.NewEntity[int]("a@b"), "op") },
		`activity "": its name`: func(a app) { addActivity(a, "") },
		"an operation has no version": func(a app) {
			addOp(a, newEntity(), "op", perdure.Version("2"))
		},
		"only an activity has a time": func(a app) {
			addOp(a, newEntity(), "op", perdure.Timeout(time.Second))
		},
		"only an activity has a rate": func(a app) { addOp(a, newEntity(), "op", newLimit(1)) },
		"must be above zero":          func(a app) { addActivity(a, "a", perdure.Timeout(0)) },
		"Factor": func(a app) {
			addActivity(a, "a", perdure.Retry(perdure.RetryPolicy{Factor: 0.5}))
		},
		"cannot be negative": func(a app) {
			addActivity(a, "a", perdure.Retry(perdure.RetryPolicy{First: -1}))
		},
		"not come from NewRateLimit": func(a app) {
			addActivity(a, "a", perdure.Limit(perdure.RateLimit{}))
		},
		`rate limit "api"`: func(a app) { addActivity(a, "a", newLimit(0)) },
		"with different rates": func(a app) {
			addActivity(a, "a", newLimit(1))
			addActivity(a, "b", newLimit(2))
		},
	} {
		t.Run(expected, func(t *testing.T) {
			simulateOneYear(t, func(h *testbed.Harness) {
				a := perdure.NewApp()
				register(a)
				testbed.NewResult(perdure.StartWorker(h.Ctx, h.Client, a)).
					AssertErrorIs(h, perdure.ErrInvalid, expected)
			})
		})
	}
}

func TestStartWorkerRejectsInvalidOption(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		for name, option := range map[string]perdure.WorkerOption{
			"MaxActivities":     perdure.MaxActivities(0),
			"MaxEntities":       perdure.MaxEntities(-1),
			"MaxOrchestrations": perdure.MaxOrchestrations(0),
			"MaxKept":           perdure.MaxKept(-1), "DrainTimeout": perdure.DrainTimeout(-1),
		} {
			testbed.NewResult(perdure.StartWorker(h.Ctx, h.Client, h.App, option)).
				AssertErrorIs(h, perdure.ErrInvalid, name)
		}
	})
}

func TestHandleEntityServesOperationsWithoutOwnHandler(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		cells := perdure.NewEntity[string]("cell")
		swap, size := perdure.NewOp[int, string](cells, "Swap"), perdure.NewOp[perdure.None, int](cells, "size")
		perdure.HandleOp(h.App, size, func(s *string) int { return len(*s) })
		perdure.HandleEntity(h.App, cells,
			func(s *string, ctx *perdure.EntityContext, input json.RawMessage) (json.RawMessage, error) {
				old := *s
				*s = ctx.Operation() + string(input)
				return json.Marshal(old)
			})
		h.Deploy()
		key := cells.Key("k")

		h.Call(swap, key, 1).AssertValue(h, "")
		h.Call(swap, key, 2).AssertValue(h, "Swap1")
		h.Call(size, key, perdure.None{}).AssertValue(h, len("Swap2"))
		h.Call(cells.Delete(), key, perdure.None{}).Must(h)
		testbed.AssertEqual(h, h.EntityExists(key), false)
	})
}
