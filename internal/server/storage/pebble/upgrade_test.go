package pebble

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

const format1Marker = "Perdure store, format 1\n"

func createFormat1Store(t *testing.T) (directory string) {
	directory = createClosedStore(t)
	must(t, os.WriteFile(filepath.Join(directory, markerName), []byte(format1Marker), 0o600))
	return directory
}

func TestUpgradeKeepsDataAndLockFile(t *testing.T) {
	directory := createFormat1Store(t)
	// The descriptor of a format 1 process that has opened the marker and has not locked it yet.
	descriptor, err := os.OpenFile(filepath.Join(directory, markerName), os.O_RDWR, 0)
	must(t, err)
	defer descriptor.Close()

	assertValue(t, mustOpen(t, directory), "key", "value")
	if err := lockFile(descriptor); !errors.Is(err, errInUse) {
		t.Errorf("locking the earlier descriptor returned %v, expected %v", err, errInUse)
	}
	if version, err := readMarker(descriptor); version != storage.FormatVersion {
		t.Errorf("the earlier descriptor reads version %d (error %v), expected %d", version, err, storage.FormatVersion)
	}
}

func TestDamagedStoreIsNotUpgraded(t *testing.T) {
	for pattern, expected := range missingFileErrors {
		t.Run(pattern, func(t *testing.T) {
			directory := createFormat1Store(t)
			removeAll(t, directory, pattern)
			assertOpenFails(t, directory, directory, expected.target, expected.values...)
		})
	}
}

// simulatedStore is a store whose files, including the marker's content, are on a file system that tracks syncs.
// Only the lock is on the real file system.
type simulatedStore struct {
	t         *testing.T
	directory string
	random    *rand.Rand
}

// createFormat1Image returns the files of a killed format 1 build, with one key in a table and one in the log.
func createFormat1Image(t *testing.T) (*simulatedStore, *vfs.MemFS) {
	s := &simulatedStore{t: t, directory: t.TempDir(), random: rand.New(rand.NewPCG(1, 2))}
	disk := vfs.NewCrashableMem()
	must(t, disk.MkdirAll(s.directory, 0o700))
	disk = s.crash(disk, 100)
	for _, key := range []string{"table", "log"} {
		opened, err := s.open(disk)
		must(t, err)
		must(t, putValue(opened, key, "format 1"))
		if key == "log" {
			disk = s.crash(disk, 100)
		}
		must(t, opened.Close())
	}
	must(t, writeMarker(s.openMarker(disk), format1Marker))
	return s, disk
}

// crash returns the files after a power loss that keeps unsyncedPercent of the unsynced blocks and names.
func (s *simulatedStore) crash(disk *vfs.MemFS, unsyncedPercent int) *vfs.MemFS {
	return disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: s.random})
}

func (s *simulatedStore) getMarkerPath() string { return filepath.Join(s.directory, markerName) }

func (s *simulatedStore) openMarker(disk vfs.FS) vfs.File {
	marker, err := disk.OpenReadWrite(s.getMarkerPath(), vfs.WriteCategoryUnspecified)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, marker.Close()) })
	return marker
}

func (s *simulatedStore) readVersion(disk vfs.FS) int {
	version, err := readMarker(s.openMarker(disk))
	must(s.t, err)
	return version
}

func (s *simulatedStore) open(disk vfs.FS) (*Store, error) {
	locked, err := lockDirectory(s.directory)
	must(s.t, err)
	locked.marker = s.openMarker(disk)
	return openLocked(disk, locked, s.directory, discardLogger)
}

// assertOpens checks that the store opens with the keys of createFormat1Image, and then durably has the current format.
func (s *simulatedStore) assertOpens(disk *vfs.MemFS) {
	s.t.Helper()
	opened, err := s.open(disk)
	must(s.t, err)
	if version := s.readVersion(s.crash(disk, 0)); version != storage.FormatVersion {
		s.t.Errorf("the durable version after Open is %d, expected %d", version, storage.FormatVersion)
	}
	assertValue(s.t, opened, "table", "format 1")
	assertValue(s.t, opened, "log", "format 1")
	must(s.t, opened.Close())
}

// isDatabaseChange reports whether op changes a file other than the marker.
func (s *simulatedStore) isDatabaseChange(op errorfs.Op) bool {
	return op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose && op.Path != s.getMarkerPath()
}

func TestUpgradeSurvivesPowerLossAtEveryWrite(t *testing.T) {
	s, disk := createFormat1Image(t)
	var mu sync.Mutex
	var images []*vfs.MemFS
	opened, err := s.open(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() != errorfs.OpIsWrite {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		if s.isDatabaseChange(op) && s.readVersion(s.crash(disk, 0)) != storage.FormatVersion {
			t.Errorf("operation %v on %s precedes the sync of the marker", op.Kind, op.Path)
		}
		images = append(images, s.crash(disk, 0), s.crash(disk, 50), s.crash(disk, 100))
		return nil
	})))
	must(t, err)
	must(t, putValue(opened, "new", "format 2"))
	must(t, opened.Close())

	imageCounts := map[int]int{}
	for _, image := range images {
		imageCounts[s.readVersion(image)]++
		// With its marker reset, the image is what a format 1 build leaves after a power loss at the same write.
		format1Image := s.crash(image, 100)
		must(t, writeMarker(s.openMarker(format1Image), format1Marker))
		s.assertOpens(image)
		s.assertOpens(format1Image)
	}
	if len(imageCounts) != 2 || imageCounts[1] == 0 || imageCounts[storage.FormatVersion] == 0 {
		t.Errorf(
			"image counts by version are %v, expected some of version 1, some of version %d and no others",
			imageCounts,
			storage.FormatVersion,
		)
	}
}

func TestOpenSyncsMarkerOfKilledUpgrade(t *testing.T) {
	s, disk := createFormat1Image(t)
	_, err := s.openMarker(disk).WriteAt([]byte(formatMarker(storage.FormatVersion)), 0)
	must(t, err)
	if version := s.readVersion(s.crash(disk, 0)); version != 1 {
		t.Fatalf("the durable version before Open is %d, expected 1", version)
	}
	s.assertOpens(disk)
}

func TestFailedMarkerWriteFailsOpen(t *testing.T) {
	errInjected := errors.New("injected I/O error")
	for _, kind := range []errorfs.OpKind{errorfs.OpFileWriteAt, errorfs.OpFileSync} {
		t.Run(fmt.Sprint(kind), func(t *testing.T) {
			s, disk := createFormat1Image(t)
			_, err := s.open(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if s.isDatabaseChange(op) {
					t.Errorf("operation %v on %s without an upgraded marker", op.Kind, op.Path)
				}
				if op.Kind == kind && op.Path == s.getMarkerPath() {
					return errInjected
				}
				return nil
			})))
			if version := s.readVersion(disk); !errors.Is(err, errInjected) || version != 1 {
				t.Fatalf("Open returned %v and left version %d, expected %v and version 1", err, version, errInjected)
			}
			s.assertOpens(disk)
		})
	}
}
