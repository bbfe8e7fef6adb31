package engine_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/engine"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	counters = perdure.NewEntity[int]("Counter")
	add      = perdure.NewOp[int, int](counters, "add")
	counter  = counters.Key("c")
	verdict  = perdure.NewEvent[bool]("verdict")
	// review increments counter, and then completes if verdict is true, or else fails.
	review = perdure.NewOrchestration[string, int]("review")
)

// openEngine returns a client of an engine with a worker, and the function that closes all three.
func openEngine(t *testing.T, dir string, options ...engine.Option) (*perdure.Client, func()) {
	t.Helper()
	app := perdure.NewApp()
	perdure.HandleOp(app, add, func(n *int, by int) int { *n += by; return *n })
	perdure.HandleOrchestration(app, review, func(ctx *perdure.Context, _ string) (int, error) {
		count, err := add.Call(ctx, counter, 1)
		if approved, _ := verdict.Next(ctx).Get(); !approved {
			return 0, errors.New("rejected")
		}
		return count, err
	})
	eng, err := engine.Open(dir, append(options, engine.Logger(testbed.NewLogger(t)))...)
	testbed.Must(t, err)
	client, err := perdure.Embed(eng)
	testbed.Must(t, err)
	worker := testbed.StartWorker(t, client, app)
	closeAll := func() {
		worker.Stop()
		testbed.Must(t, errors.Join(client.Close(), eng.Close()))
	}
	t.Cleanup(closeAll)
	return client, closeAll
}

func startReview(t *testing.T, client *perdure.Client, id string) {
	t.Helper()
	_, err := perdure.Start(t.Context(), client, review, "", perdure.ID(id))
	testbed.Must(t, err)
}

func finishReview(t *testing.T, client *perdure.Client, id string, approved bool) (int, error) {
	t.Helper()
	testbed.Must(t, perdure.Raise(t.Context(), client, verdict, id, approved))
	return review.Run(client, id).Wait(t.Context())
}

func TestRunResumesAfterReopen(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "there", "yet")
	client, closeAll := openEngine(t, dir)
	startReview(t, client, "r")
	testbed.WaitUntil(t, "the run has incremented the counter", func() bool {
		count, _, _ := perdure.Read(t.Context(), client, counter)
		return count == 1
	})
	closeAll()

	client, _ = openEngine(t, dir)
	if count, err := finishReview(t, client, "r", true); count != 1 || err != nil {
		t.Errorf("got %d, %v; expected 1", count, err)
	}
}

func TestOpenRejectsDirectoryInUse(t *testing.T) {
	dir := t.TempDir()
	client, _ := openEngine(t, dir)
	if _, err := engine.Open(dir); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("got %v, expected an in-use error", err)
	}
	_, err := perdure.Call(t.Context(), client, add, counter, 1)
	testbed.Must(t, err)
}

func TestOpenRejectsDirectoryWithOtherFiles(t *testing.T) {
	dir := t.TempDir()
	testbed.Must(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
	if _, err := engine.Open(dir); err == nil || !strings.Contains(err.Error(), "notes.txt") {
		t.Errorf("got %v, expected an error that names the file", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the directory now contains %v", entries)
	}
}

func TestInvalidOptionCreatesNoDirectory(t *testing.T) {
	for expected, option := range map[string]engine.Option{
		"dedup window":            engine.DedupWindow(-time.Second),
		"retention":               engine.Retain(engine.Retention{Failed: -time.Second}),
		"cannot be negative":      engine.Limit(engine.Limits{EntityIDChars: -1}),
		"above the message limit": engine.Limit(engine.Limits{MessageBytes: 1024}),
	} {
		dir := filepath.Join(t.TempDir(), "store")
		if _, err := engine.Open(dir, option); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
		if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("%s: the directory was created", expected)
		}
	}
}

func TestZeroLimitFieldsKeepDefaults(t *testing.T) {
	client, _ := openEngine(t, t.TempDir(), engine.Limit(engine.Limits{PayloadBytes: 100}))
	_, err := perdure.Start(t.Context(), client, review, strings.Repeat("x", 99)) // 101 bytes of JSON
	testbed.AssertErrorIs(t, err, perdure.ErrInvalid)
	startReview(t, client, strings.Repeat("x", 256))
}

func TestZeroRetentionDisablesPurgeForStatus(t *testing.T) {
	client, _ := openEngine(t, t.TempDir(), engine.Retain(engine.Retention{Completed: time.Millisecond}))
	startReview(t, client, "failed")
	if _, err := finishReview(t, client, "failed", false); err == nil {
		t.Fatal("the rejected review completed")
	}
	startReview(t, client, "completed")
	testbed.Must(t, perdure.Raise(t.Context(), client, verdict, "completed", true))

	exists := func(id string) bool {
		_, found, err := client.Instance(t.Context(), id)
		testbed.Must(t, err)
		return found
	}
	testbed.WaitUntil(t, "the completed run is purged", func() bool { return !exists("completed") })
	if !exists("failed") {
		t.Error("the failed run was purged")
	}
}

func TestIdempotencyKeyExpiresAfterDedupWindow(t *testing.T) {
	client, _ := openEngine(t, t.TempDir(), engine.DedupWindow(time.Millisecond))
	testbed.WaitUntil(t, "the key applies a second time", func() bool {
		count, err := perdure.Call(t.Context(), client, add, counter, 1, perdure.IdempotencyKey("k"))
		testbed.Must(t, err)
		return count > 1
	})
}

func TestClosedEngineReturnsErrClosed(t *testing.T) {
	eng, err := engine.Open(t.TempDir())
	testbed.Must(t, err)
	client, err := perdure.Embed(eng)
	testbed.Must(t, err)
	defer client.Close()
	testbed.Must(t, eng.Close())

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	testbed.AssertErrorIs(t, perdure.Signal(ctx, client, add, counter, 1), perdure.ErrClosed)
	_, err = perdure.Embed(eng)
	testbed.AssertErrorIs(t, err, perdure.ErrClosed)
}
