package brokertest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// initialDirectory is the directory of the package under test, which go test makes the working directory.
// It is read at initialization, because a test may call t.Chdir.
var initialDirectory, errInitialDirectory = os.Getwd()

// findModuleRoot returns the nearest directory with a go.mod, starting at the package under test.
// runtime.Caller is no alternative: with -trimpath it returns an import path.
func findModuleRoot(t testing.TB) string {
	t.Helper()
	testbed.Must(t, errInitialDirectory)
	for directory := initialDirectory; ; directory = filepath.Dir(directory) {
		if _, err := os.Stat(filepath.Join(directory, "go.mod")); err == nil {
			return directory
		}
		if filepath.Dir(directory) == directory {
			t.Fatalf("no go.mod in %s or any of its parents", initialDirectory)
		}
	}
}
