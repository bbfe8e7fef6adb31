package integration

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func listIDs(h *testbed.Harness, f perdure.InstanceFilter) []string {
	h.Helper()
	return testbed.Collect(h, h.Client.Instances(h.Ctx, f), func(run perdure.Instance) string { return run.ID })
}

func listEndedIDs(h *testbed.Harness, f perdure.EndedFilter) []string {
	h.Helper()
	return testbed.Collect(h, h.Client.EndedIDs(h.Ctx, f), func(id string) string { return id })
}

func listKeys(h *testbed.Harness, f perdure.EntityFilter) []string {
	h.Helper()
	return testbed.Collect(h, perdure.List(h.Ctx, h.Client, Accounts, f),
		func(e perdure.EntityInfo[Account]) string { return e.Key.Key() })
}

func TestListingsApplyFilters(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		h.Deploy()
		startTime := time.Now()
		for _, id := range []string{"b2", "fail", "b1"} {
			h.WaitForResult(h.StartRun(Echo, id, perdure.ID(id)))
			h.Signal(Deposit, Accounts.Key(id), 1)
			testbed.AdvanceTime(time.Hour)
		}
		h.StartRun(AwaitMessage, perdure.None{}, perdure.ID("live"))
		from, to, failed := startTime.Add(time.Minute), startTime.Add(90*time.Minute), []perdure.Status{perdure.Failed}

		testbed.AssertEqual(h, listIDs(h, perdure.InstanceFilter{}), []string{"live", "b1", "fail", "b2"})
		testbed.AssertEqual(h, listIDs(h, perdure.InstanceFilter{IDPrefix: "b"}), []string{"b1", "b2"})
		testbed.AssertEqual(h, listIDs(h, perdure.InstanceFilter{Statuses: failed}), []string{"fail"})
		testbed.AssertEqual(h, listIDs(h, perdure.InstanceFilter{CreatedFrom: from, CreatedTo: to}), []string{"fail"})
		testbed.AssertEqual(h, listEndedIDs(h, perdure.EndedFilter{}), []string{"b1", "fail", "b2"})
		testbed.AssertEqual(h, listEndedIDs(h, perdure.EndedFilter{Statuses: failed}), []string{"fail"})
		testbed.AssertEqual(h, listEndedIDs(h, perdure.EndedFilter{From: from, To: to}), []string{"fail"})
		testbed.AssertEqual(h, listKeys(h, perdure.EntityFilter{}), []string{"b1", "b2", "fail"})
		testbed.AssertEqual(h, listKeys(h, perdure.EntityFilter{KeyPrefix: "b"}), []string{"b1", "b2"})
		testbed.AssertEqual(h, listKeys(h, perdure.EntityFilter{ModifiedFrom: from, ModifiedTo: to}), []string{"fail"})

		for payloads, expected := range map[bool]string{false: "", true: `"b1"`} {
			runs := h.Client.Instances(h.Ctx, perdure.InstanceFilter{IDPrefix: "b1", Payloads: payloads})
			testbed.AssertEqual(h, testbed.Collect(h, runs, func(run perdure.Instance) string {
				return string(run.Output)
			}), []string{expected})
		}
	})
}

func TestListingsAndBatchCallsSpanPages(t *testing.T) {
	forEachTransport(t, func(h *testbed.Harness) {
		ids := generateNames("n", 510)
		parent := h.StartMain(func(ctx *perdure.Context) (perdure.None, error) {
			for _, id := range ids {
				perdure.NewOrchestration[perdure.None, perdure.None]("unserved").
					Start(ctx, perdure.None{}, perdure.ID(id))
			}
			return perdure.None{}, nil
		})
		h.WaitForResult(parent).Must(h)
		// In a cluster, a query waits at most one heartbeat interval for the starts in other nodes' outboxes.
		testbed.WaitUntil(h, "all children are listed", func() bool {
			return len(listIDs(h, perdure.InstanceFilter{IDPrefix: "n"})) >= len(ids)
		})
		testbed.AssertEqual(h, listIDs(h, perdure.InstanceFilter{IDPrefix: "n"}), ids)
		for _, err := range h.Client.Instances(h.Ctx, perdure.InstanceFilter{}) {
			if err != nil {
				h.Fatal(err)
			}
			break // the runtime panics if the iterator goes on
		}
		testbed.NewResult(h.Client.TerminateAll(h.Ctx, ids, "")).AssertValue(h, nil)
		testbed.AssertEqual(h, slices.Sorted(slices.Values(listEndedIDs(h, perdure.EndedFilter{
			Statuses: []perdure.Status{perdure.Terminated},
		}))), ids)
		testbed.NewResult(h.Client.PurgeAll(h.Ctx, ids)).AssertValue(h, len(ids))
	})
}

func TestEntityListingSpansPages(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		keys := generateNames("k", 510)
		h.RunMain(func(ctx *perdure.Context) (_ perdure.None, err error) {
			for _, key := range keys {
				err = errors.Join(err, Deposit.Signal(ctx, Accounts.Key(key), 1))
			}
			return perdure.None{}, err
		}).Must(h)
		synctest.Wait()
		testbed.AssertEqual(h, listKeys(h, perdure.EntityFilter{}), keys)
	})
}

func TestListingYieldsErrors(t *testing.T) {
	simulateOneYear(t, func(h *testbed.Harness) {
		h.Deploy()
		h.Call(Deposit, alice, 1).Must(h)
		h.Call(Deposit, bob, 1).Must(h)
		var errs []error
		for _, err := range perdure.List(h.Ctx, h.Client, perdure.NewEntity[string]("account"),
			perdure.EntityFilter{}) {
			errs = append(errs, err)
		}
		for _, err := range h.Client.Instances(h.Ctx, perdure.InstanceFilter{Statuses: []perdure.Status{"asleep"}}) {
			errs = append(errs, err)
		}
		testbed.AssertEqual(h, len(errs), 3)
		for i, value := range []string{"@account@alice", "@account@bob", `"asleep"`} {
			testbed.AssertErrorIs(h, errs[i], perdure.ErrInvalid, value)
		}
	})
}
