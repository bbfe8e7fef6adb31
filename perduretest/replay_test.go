package perduretest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/perduretest"
)

// A history of Order, saved by an earlier version. It must stay readable.
const savedOrder = "testdata/order.json"

// errorRecorder is a testing.TB that records the errors instead of failing.
type errorRecorder struct {
	testing.TB
	text string
}

func (v *errorRecorder) Errorf(format string, args ...any) { v.text += fmt.Sprintf(format, args...) }

func assertReplayFails(t *testing.T, app *perdure.App, path, expected string) {
	t.Helper()
	v := &errorRecorder{TB: t}
	perduretest.Replay(v, app, path)
	testbed.AssertContains(t, v.text, expected, path)
}

func writeHistoryFile(t *testing.T, data string) string {
	path := filepath.Join(t.TempDir(), "history.json")
	testbed.Must(t, os.WriteFile(path, []byte(data), 0o600))
	return path
}

func TestReplayRejectsChangedCode(t *testing.T) {
	perduretest.Replay(t, newShopApp(), savedOrder)
	assertReplayFails(t, newShopAppWithOrder(func(ctx *perdure.Context, _ string) (int, error) {
		return Take.Call(ctx, tea, 1)
	}),
		savedOrder, `step 1: the history has a call of the activity "price", but the code makes a call of the operation "take"`)
	assertReplayFails(
		t, newShopAppWithOrder(Price.Call), savedOrder, "step 2: the history has a timer, but the code has returned",
	)
}

func TestReplayAcceptsBOMAndUTF16(t *testing.T) {
	data, err := os.ReadFile(savedOrder)
	testbed.Must(t, err)
	text := "\uFEFF" + strings.ReplaceAll(string(data), "\n", "\r\n")
	perduretest.Replay(t, newShopApp(), writeHistoryFile(t, text))
	var utf16 []byte
	for _, r := range text {
		utf16 = append(utf16, byte(r), byte(r>>8))
	}
	perduretest.Replay(t, newShopApp(), writeHistoryFile(t, string(utf16)))
}

func TestReplayRejectsInvalidHistoryFile(t *testing.T) {
	assertReplayFails(t, newShopApp(), "testdata/absent.json", "open ")
	for data, expected := range map[string]string{
		"":                                "unexpected end",
		"[]":                              "no executionStarted",
		`[{"kind":"party","details":{}}]`: `unknown kind "party"`,
		`[{"kind":"timerFired","details":{"timerId":"x"}}]`: "event 1 of the history",
	} {
		assertReplayFails(t, newShopApp(), writeHistoryFile(t, data), expected)
	}
}
