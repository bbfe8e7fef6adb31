package trigger_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/trigger"
)

type order struct {
	Number string `json:"number"`
}

func (o order) Validate() error {
	if o.Number == "" {
		return errors.New("number is missing")
	}
	return nil
}

func getOrderNumber(o order) string { return o.Number }

func formatOrder(number string) string { return `{"number":"` + number + `"}` }

var (
	ship    = perdure.NewOrchestration[order, perdure.None]("ship")
	ledgers = perdure.NewEntity[[]string]("ledger")
	record  = perdure.NewOp[order, perdure.None](ledgers, "record")
	entries = perdure.NewOp[perdure.None, []string](ledgers, "entries")
	ledger  = ledgers.Key("all")
)

func newLedgerApp() *perdure.App {
	app := perdure.NewApp()
	perdure.HandleOp(app, record, func(all *[]string, o order) { *all = append(*all, o.Number) })
	perdure.HandleOp(app, entries, func(all *[]string) []string { return *all })
	return app
}

// fixture is a testbed engine with a worker, on which each run of ship adds its number to the ledger.
type fixture struct {
	t      *testing.T
	client *perdure.Client
	logs   testbed.Buffer
}

func newFixture(t *testing.T) *fixture {
	app := newLedgerApp()
	perdure.HandleOrchestration(app, ship, func(ctx *perdure.Context, o order) (perdure.None, error) {
		_, err := record.Call(ctx, ledger, o)
		return perdure.None{}, err
	})
	s := &fixture{t: t, client: testbed.New(t, testbed.Embedded, node.Config{}).Client()}
	testbed.StartWorker(t, s.client, app)
	return s
}

// assertShipped lets every run that has been started finish, and then compares the ledger in any order.
func (s *fixture) assertShipped(numbers ...string) {
	s.t.Helper()
	for run, err := range s.client.Instances(s.t.Context(), perdure.InstanceFilter{}) {
		testbed.Must(s.t, err)
		_, err = s.client.WaitEnded(s.t.Context(), run.ID)
		testbed.Must(s.t, err)
	}
	actual, err := perdure.Call(s.t.Context(), s.client, entries, ledger, perdure.None{})
	testbed.Must(s.t, err)
	if slices.Sort(actual); !slices.Equal(actual, slices.Sorted(slices.Values(numbers))) {
		s.t.Errorf("shipped %q, expected %q", actual, numbers)
	}
}

func (s *fixture) waitForShipped(number string) {
	s.t.Helper()
	testbed.WaitUntil(s.t, number+" is shipped", func() bool {
		all, _, err := perdure.Read(s.t.Context(), s.client, ledger)
		return err == nil && slices.Contains(all, number)
	})
}

func (s *fixture) waitForLog(text string) {
	s.t.Helper()
	testbed.WaitUntil(s.t, "the log has "+text, func() bool { return strings.Contains(s.logs.String(), text) })
}

// consume runs a trigger until stop is called, or the test ends.
func (s *fixture) consume(queue trigger.Queue, handle trigger.Handler, options ...trigger.Option) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	ended := make(chan error, 1)
	options = append(options, trigger.Logger(slog.New(slog.NewTextHandler(&s.logs, nil))))
	go func() { ended <- trigger.Consume(ctx, "orders", queue, handle, options...) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			s.t.Error(err)
		}
		if _ = queue.Close(); s.t.Failed() {
			s.t.Log(s.logs.String())
		}
	})
	s.t.Cleanup(stop)
	return stop
}

func listDeadLetters(t *testing.T, queue trigger.Queue) (letters []trigger.DeadLetter) {
	t.Helper()
	testbed.Must(t, queue.DeadLetters(t.Context(), func(l trigger.DeadLetter) bool { letters = append(letters, l); return false }))
	return letters
}

func withSetting(name, value string) trigger.Option {
	return trigger.Settings(func(asked string) string { return map[string]string{name: value}[asked] })
}

func assertErrorContains(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("actual the error %v, expected one with %q", err, part)
	}
}
