package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestOversizedPayloadFailsOnceAndNamesLimit(t *testing.T) {
	const payloadLimit, messageLimit = 2000, 20_000
	for _, transportKind := range testbed.Transports {
		for limit, size := range map[int]int{payloadLimit: 3000, messageLimit: 30_000} {
			t.Run(fmt.Sprint(transportKind, " ", limit), func(t *testing.T) {
				config := node.Config{Limits: protocol.Limits{PayloadBytes: payloadLimit, MessageBytes: messageLimit}}
				checkOversizedPayloads(newHarness(t, testbed.New(t, transportKind, config), time.Minute),
					strings.Repeat("x", size), strconv.Itoa(limit))
			})
		}
	}
}

func checkOversizedPayloads(h *testbed.Harness, oversized, limit string) {
	var attempts testbed.Recorder[perdure.None]
	produce := h.RegisterActivity("produce", func(context.Context, string) (string, error) {
		attempts.Add(perdure.None{})
		return oversized, nil
	})
	blobs := perdure.NewEntity[string]("bag")
	fill := perdure.NewOp[perdure.None, perdure.None](blobs, "fill")
	readBlob := perdure.NewOp[perdure.None, string](blobs, "spill")
	perdure.HandleOp(h.App, fill, func(s *string) { *s = oversized })
	perdure.HandleOp(h.App, readBlob, func(*string) string { return oversized })
	receives := h.RegisterOrchestration("receives", produce.Call)
	sends := h.RegisterOrchestration("sends", func(ctx *perdure.Context, _ string) (string, error) {
		return produce.Call(ctx, oversized)
	})
	returns := h.RegisterOrchestration("returns",
		func(*perdure.Context, string) (string, error) { return oversized, nil })
	h.Deploy()

	for source, err := range map[string]error{
		"a start":  ignoreValue(perdure.Start(h.Ctx, h.Client, Echo, oversized)),
		"a signal": perdure.Signal(h.Ctx, h.Client, AppendLine, journalKey, oversized),
		"a call":   h.Call(AppendLine, journalKey, oversized).Err,
		"an event": perdure.Raise(h.Ctx, h.Client, MessageEvent,
			h.StartRun(AwaitMessage, perdure.None{}).ID(), oversized),
		"an activity's result": h.WaitForResult(h.StartRun(receives, "")).Err,
		"an activity's input":  h.WaitForResult(h.StartRun(sends, "")).Err,
		"a run's result":       h.WaitForResult(h.StartRun(returns, "")).Err,
	} {
		if !errors.Is(err, perdure.ErrInvalid) || !strings.Contains(err.Error(), limit) {
			h.Errorf("%s returned %v, expected ErrInvalid with the limit %s", source, err, limit)
		}
	}
	// The worker checks an operation's output itself, so that never reaches the message limit.
	h.Call(fill, blobs.Key("k"), perdure.None{}).
		AssertErrorIs(h, perdure.ErrInvalid, "entity state", "the limit is 2000")
	h.Call(readBlob, blobs.Key("k"), perdure.None{}).
		AssertErrorIs(h, perdure.ErrInvalid, "operation result", "the limit is 2000")
	testbed.AssertEqual(h, len(attempts.GetAll()), 1)
	testbed.AssertEqual(h, h.EntityExists(blobs.Key("k")), false)
	testbed.AssertEqual(h, readJournal(h), nil)
}

func TestIDsAndKeysAcceptPrintableTextWithoutCollisions(t *testing.T) {
	texts := []string{"a", "A", "a/b", "a@b", "a#b?c", "a b", " a", "a%2Fb", "\u00e9", "e\u0301", "注文", "🙂", "שלום"}
	forEachTransport(t, func(h *testbed.Harness) {
		h.Deploy()
		for i, text := range texts {
			h.WaitForResult(h.StartRun(Echo, text, perdure.ID(text))).AssertValue(h, text)
			h.Call(Deposit, Accounts.Key(text), i).AssertValue(h, i)
		}
		testbed.AssertEqual(h, listKeys(h, perdure.EntityFilter{}), slices.Sorted(slices.Values(texts)))
		testbed.AssertEqual(h, listIDs(h, perdure.InstanceFilter{IDPrefix: "a/"}), []string{"a/b"})
	})
}

func TestMalformedIDsAndKeysAreRejected(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		for _, id := range []string{"", "@account@alice", "a\x00b", "a\xff", strings.Repeat("é", 257)} {
			testbed.NewResult(perdure.Start(h.Ctx, h.Client, Echo, "", perdure.ID(id))).
				AssertErrorIs(h, perdure.ErrInvalid)
		}
		h.StartRun(Echo, "", perdure.ID(strings.Repeat("é", 256)))
		for _, key := range []string{"a\nb", "a\xff", strings.Repeat("é", 100)} {
			h.Call(Deposit, Accounts.Key(key), 1).AssertErrorIs(h, perdure.ErrInvalid)
		}
	})
}
