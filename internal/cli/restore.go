package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/perdure-dev/perdure/internal/server/boot"
	"github.com/perdure-dev/perdure/internal/server/storage/backup"
)

type restoreCommand struct {
	File       string `arg:"" help:"The backup, or - for standard input."`
	Store      string `env:"PERDURE_STORE" default:"./perdure-data" placeholder:"DIR|URL" help:"A missing or empty directory, or the postgres:// URL of a database without a store. Default: ${default}"`
	Partitions int    `env:"PERDURE_PARTITIONS" placeholder:"N" help:"The partition count of a PostgreSQL store. Default: 64"`
	Check      bool   `help:"Only check that the file is complete, and create no store."`
	jsonFlag
}

func (restoreCommand) Help() string {
	return "It needs no server. Start one on the store afterwards, and unfinished runs continue.\n\n" +
		formatExamples(
			"restore monday.perdure --store /var/lib/perdure",
			"restore monday.perdure --store postgres://perdure@db/perdure",
			"restore monday.perdure --check",
		)
}

func (c *restoreCommand) Run(ctx context.Context) error {
	target := boot.Store{Location: c.Store, Partitions: c.Partitions}
	if err := target.Check(); err != nil && !c.Check {
		return newExitError(exitUsage, "%w", err)
	}
	file, err := openInput(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	size := int64(unknownTotal)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		size = info.Size()
	}
	bar, clearBar := showBytes("Reading", size)
	stats := &transferStats{File: c.File, bar: bar}
	reader := io.TeeReader(interruptibleReader{ctx: ctx, reader: file}, stats)
	if c.Check {
		stats.Records, err = backup.Check(ctx, reader)
	} else {
		stats.Records, err = backup.Restore(
			ctx,
			reader,
			target,
			slog.New(slog.DiscardHandler),
		) // the returned error has the same information
	}
	clearBar()
	if err != nil {
		return err
	}
	result := fmt.Sprintf("Restored %s into %s.", stats, target)
	if c.Check {
		result = fmt.Sprintf("The backup is whole, and holds %s.", stats)
	}
	return c.printOutput(stats, result)
}
