package pebble

import (
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
)

// logger replaces Pebble's own, which exits the process.
type logger struct {
	log  *slog.Logger
	disk *failStopFS
}

func (logger) Infof(string, ...any) {}

func (l logger) Errorf(format string, args ...any) {
	if l.disk.getFailure() == nil { // later errors are consequences of the recorded failure
		l.log.Error("database error", "error", fmt.Sprintf(format, args...))
	}
}

// Fatalf returns, although Pebble expects it to exit. The file system has stopped, so nothing that Pebble does
// afterwards reaches the disk or a caller.
func (l logger) Fatalf(format string, args ...any) {
	l.disk.stop(fmt.Errorf(format, args...))
}

func newEventListener(log *slog.Logger, disk *failStopFS) *pebble.EventListener {
	return &pebble.EventListener{
		// By default Pebble retries a failed background job in a tight loop, and reports the error to no caller.
		BackgroundError: disk.stop,
		// The read that detected the corruption also returns an error.
		DataCorruption: func(info pebble.DataCorruptionInfo) {
			if disk.getFailure() == nil { // after a failure, Pebble reports files that were never written
				log.Error("store file is damaged", "file", info.Path, "error", info.Details.Error())
			}
		},
	}
}
