package formats

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/test/formats/workload"
)

// openInFlightDirectories runs test under simulated time, with a client of a copy of each sample.
func openInFlightDirectories(t *testing.T, test func(*testing.T, inFlightSample, *perdure.Client)) {
	forEachInFlightSample(t, func(t *testing.T, sample inFlightSample) {
		directory := filepath.Join(t.TempDir(), "store")
		testbed.Must(t, os.CopyFS(directory, os.DirFS(sample.getPath(workload.StoreDirectory))))
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(sample.getOpeningTime()))
			client, err := perdure.Embed(openEngine(t, directory), perdure.Logger(testbed.NewLogger(t)))
			testbed.Must(t, err)
			t.Cleanup(func() { testbed.Must(t, client.Close()) })
			test(t, sample, client)
		})
	})
}

func TestRecursiveCallsReachTheChildrenOfStoredRuns(t *testing.T) {
	childrenByParent := map[string][]string{
		"continued-running": {"continued-running-first-child", "continued-running-second-child"},
		"continued-pending": {"continued-pending-first-child"},
		"failed-parent":     {"failed-parent-child-1", "failed-parent-child-2"},
	}
	openInFlightDirectories(t, func(t *testing.T, _ inFlightSample, client *perdure.Client) {
		for parentID, childIDs := range childrenByParent {
			testbed.Must(t, client.Terminate(t.Context(), parentID, "", perdure.Recursive()))
			synctest.Wait()
			for _, childID := range childIDs {
				child, _, err := client.Instance(t.Context(), childID)
				if err != nil || child.Status != perdure.Terminated {
					t.Errorf("%s: status=%q err=%v, expected terminated", childID, child.Status, err)
				}
			}
			deletedCount, err := client.Purge(t.Context(), parentID, perdure.Recursive())
			if expected := 1 + len(childIDs); err != nil || deletedCount != expected {
				t.Errorf("purge of %s: deleted=%d err=%v, expected %d", parentID, deletedCount, err, expected)
			}
		}
	})
}

func TestRestartOfAStoredRunReplacesItsFixedChild(t *testing.T) {
	openInFlightDirectories(t, func(t *testing.T, sample inFlightSample, client *perdure.Client) {
		testbed.Must(t, client.Restart(t.Context(), "failed-parent"))
		restartedAt := time.Now()
		testbed.StartWorker(t, client, workload.NewWorker(workload.Finishing, sample.listScenarios(t)).App)
		synctest.Wait()
		for _, childID := range []string{"failed-parent-child-1", "failed-parent-child-2"} {
			child, _, err := client.Instance(t.Context(), childID)
			if err != nil || child.Status != perdure.Running || child.Created.Before(restartedAt) {
				t.Errorf(
					"%s: status=%q created=%v err=%v, expected a running child created at %v",
					childID,
					child.Status,
					child.Created,
					err,
					restartedAt,
				)
			}
		}
	})
}
