package backup

import (
	"bufio"
	"context"
	"io"
	"log/slog"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/boot"
	"github.com/perdure-dev/perdure/internal/server/statemachine"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/pebble"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
)

// Source passes all rows of a store to visit, in one or more calls. It returns nil only if the rows are complete.
type Source func(visit func(*protocol.Rows) error) error

// Write writes a backup of source to out, and returns its record count. After an error the output has no end block, so
// a reader rejects it with [ErrTruncated].
func Write(out io.Writer, source Source) (records int, err error) {
	w := &writer{out: bufio.NewWriter(out)}
	err = source(func(rows *protocol.Rows) error {
		records += len(rows.Keys)
		return w.writeRows(rows)
	})
	if err != nil {
		return 0, err
	}
	return records, w.writeBlock(nil)
}

// Check verifies the whole backup in, and returns its record count.
func Check(ctx context.Context, in io.Reader) (records int, err error) {
	r, err := newReader(in)
	if err != nil {
		return 0, err
	}
	return r.loadBlocks(ctx, func([]storage.Write) error { return nil })
}

// Restore creates a store at target, which must have none, and returns its record count. The store has the current
// format, whatever the backup's format. Neither an error nor a crash leaves anything that opens as a store.
func Restore(ctx context.Context, in io.Reader, target boot.Store, log *slog.Logger) (records int, err error) {
	r, err := newReader(in)
	if err != nil {
		return 0, err
	}
	load := func(commit func([]storage.Write) error) (err error) {
		records, err = r.loadBlocks(ctx, commit)
		return err
	}
	if !target.Shared() {
		err = pebble.Restore(target.Location, log, load)
		return records, err
	}
	err = postgres.Restore(
		ctx,
		target.Location,
		target.Partitions,
		func(partitions int, commit func([]storage.Write) error) error {
			return load(func(writes []storage.Write) error {
				if err := statemachine.AssignPartitions(writes, partitions); err != nil {
					return err
				}
				return commit(writes)
			})
		},
	)
	return records, err
}

func (r *reader) loadBlocks(ctx context.Context, commit func([]storage.Write) error) (records int, err error) {
	for ctx.Err() == nil {
		writes, err := r.readBlock()
		if err != nil || len(writes) == 0 {
			return records, err
		}
		if err := commit(writes); err != nil {
			return records, err
		}
		records += len(writes)
	}
	return records, ctx.Err()
}
