package pebble

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

const (
	markerName = "PERDURE"
	// Later formats must keep this first line, so that this build can report their version.
	markerFormat   = "Perdure store, format %d\n"
	maxMarkerBytes = 512
	// restoringMarker must be no longer than a formatted markerFormat, which overwrites it in one write.
	restoringMarker = "Perdure: restore begun.\n"
)

var errUnfinishedRestore = errors.New(
	"holds a restore that did not finish; run perdure restore again, or empty the directory",
)

var (
	errCorruptMarker = errors.New("not a Perdure store, or its " + markerName + " file is damaged")
	errNewerFormat   = errors.New("upgrade Perdure")
)

// markerFile is the content of the marker. Tests replace it with a file that loses unsynced writes.
type markerFile interface {
	io.ReaderAt
	io.WriterAt
	Sync() error
}

func formatMarker(version int) string { return fmt.Sprintf(markerFormat, version) }

// readMarker returns the format version of a complete store, or 0 if its creation
// has not finished. It returns an error for a store that this build cannot read.
func readMarker(marker markerFile) (version int, err error) {
	text, err := io.ReadAll(io.NewSectionReader(marker, 0, maxMarkerBytes))
	if err != nil {
		return 0, err
	}
	// A power loss during writeMarker can persist the file's length without its content.
	if len(bytes.Trim(text, "\x00")) == 0 {
		return 0, nil
	}
	if string(text) == restoringMarker {
		return 0, errUnfinishedRestore
	}
	if _, err := fmt.Sscanf(string(text), markerFormat, &version); err != nil || version < 1 {
		return 0, errCorruptMarker
	}
	if version > storage.FormatVersion {
		return 0, fmt.Errorf("has format version %d, but this build reads up to version %d; %w",
			version, storage.FormatVersion, errNewerFormat)
	}
	return version, nil
}

// writeMarker does one write within one sector, which is atomic, and syncs it.
func writeMarker(marker markerFile, text string) error {
	if _, err := marker.WriteAt([]byte(text), 0); err != nil {
		return err
	}
	return marker.Sync()
}
