package formats

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/test/formats/workload"
)

// latestReleasedFormat is the format of the newest release. Raise it once that release's samples are generated.
const latestReleasedFormat = 1

func getBasicDirectory(version int) string {
	return filepath.Join("testdata", fmt.Sprint("v", version))
}

func getInFlightDirectory(version int) string { return getBasicDirectory(version) + "-inflight" }

func TestEveryReleasedFormatHasSamples(t *testing.T) {
	if storage.FormatVersion > latestReleasedFormat+1 {
		t.Errorf(
			"storage.FormatVersion is %d and latestReleasedFormat is %d: only one format can be unreleased",
			storage.FormatVersion,
			latestReleasedFormat,
		)
	}
	for version := 1; version <= latestReleasedFormat; version++ {
		for directory, names := range map[string][]string{
			getBasicDirectory(version):    {"store", "backup", "histories", "made-at"},
			getInFlightDirectory(version): {workload.StoreDirectory, workload.BackupFile, workload.DumpFile, workload.ManifestFile},
		} {
			for _, name := range names {
				if _, err := os.Stat(filepath.Join(directory, name)); err != nil {
					t.Errorf(
						"format %d is released and lacks a sample; run generate.sh with the released commit: %v",
						version,
						err,
					)
				}
			}
		}
	}
}
