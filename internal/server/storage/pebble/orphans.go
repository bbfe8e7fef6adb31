package pebble

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// orphanFiles tracks the files that one Pebble instance has created and that nothing on disk references yet. Pebble
// removes such files only after a successful Open, so on a full disk each failed attempt would consume the space that
// the operator is freeing.
//
// The set is conservative: a file leaves it before the write that may reference the file.
type orphanFiles struct {
	mu     sync.Mutex
	isOpen bool              // Open has returned, so WALs contain commits
	paths  map[string]string // paths by name
	// pendingManifest is a new manifest that no marker references yet, so the SSTables that it lists are not live.
	pendingManifest string
}

func isManifest(name string) bool { return strings.HasPrefix(name, "MANIFEST-") }

func (l *orphanFiles) recordCreate(name, path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case strings.HasPrefix(name, "marker.manifest."):
		l.pendingManifest = ""
		l.untrackFiles(func(name string) bool { return isManifest(name) || isSSTable(name) })
	case isManifest(name):
		l.pendingManifest = name
		l.trackFile(name, path)
	case isSSTable(name), strings.HasSuffix(name, ".dbtmp"), isWAL(name) && !l.isOpen:
		l.trackFile(name, path)
	}
}

func (l *orphanFiles) recordWrite(name string) {
	if !isManifest(name) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if name != l.pendingManifest {
		l.untrackFiles(isSSTable)
	}
}

// recordOpen must be called before the first commit, and before the old WALs are removed.
func (l *orphanFiles) recordOpen() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isOpen = true
	l.untrackFiles(isWAL)
}

func (l *orphanFiles) takePaths() (paths []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	paths, l.paths = slices.Collect(maps.Values(l.paths)), nil
	return paths
}

func (l *orphanFiles) trackFile(name, path string) {
	if l.paths == nil {
		l.paths = map[string]string{}
	}
	l.paths[name] = path
}

func (l *orphanFiles) untrackFiles(matches func(name string) bool) {
	maps.DeleteFunc(l.paths, func(name, _ string) bool { return matches(name) })
}

func isSSTable(name string) bool { return strings.HasSuffix(name, ".sst") }
