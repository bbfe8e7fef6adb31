package formats

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/test/formats/workload"
)

func TestInFlightDirectoryFinishes(t *testing.T) {
	forEachInFlightSample(t, func(t *testing.T, sample inFlightSample) {
		directory := filepath.Join(t.TempDir(), "store")
		testbed.Must(t, os.CopyFS(directory, os.DirFS(sample.getPath(workload.StoreDirectory))))
		finishInDirectory(t, sample, directory)
	})
}

func TestInFlightBackupFinishesInDirectory(t *testing.T) {
	forEachInFlightSample(t, func(t *testing.T, sample inFlightSample) {
		directory := filepath.Join(t.TempDir(), "store")
		sample.restoreBackup(t, directory)
		finishInDirectory(t, sample, directory)
	})
}

// finishInDirectory runs under simulated time, where time.Sleep advances the clock and takes no real time.
func finishInDirectory(t *testing.T, sample inFlightSample, directory string) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(sample.getOpeningTime()))
		sample.finishScenarios(t, openEngine(t, directory), time.Sleep)
	})
}
