package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage/backup"
	"github.com/perdure-dev/perdure/internal/transport"
)

type backupCommand struct {
	File  string `arg:"" help:"The file to create, or - for standard output."`
	Force bool   `help:"Replace the file if it exists, once the new backup is complete."`
	jsonFlag
	serverFlags
}

func (backupCommand) Help() string {
	return "The copy holds every task hub at one point in time, and the server keeps serving meanwhile.\n\n" +
		formatExamples("backup monday.perdure", "backup - | gzip > monday.perdure.gz")
}

// transferStats counts the records and bytes of a backup or a restore. Writes to it advance its progress bar.
type transferStats struct {
	File    string `json:"file"`
	Records int    `json:"records"`
	Bytes   int64  `json:"bytes"`
	bar     *progressbar.ProgressBar
}

func (t *transferStats) Write(data []byte) (int, error) {
	t.Bytes += int64(len(data))
	_ = t.bar.Add(len(data)) // fails only if rendering fails
	return len(data), nil
}

func (t *transferStats) String() string {
	return fmt.Sprintf("%s (%s)", formatCount(t.Records, "record"), humanize.IBytes(uint64(t.Bytes)))
}

func (c *backupCommand) Run(ctx context.Context) error {
	target, err := c.buildTarget()
	if err != nil {
		return err
	}
	stats := &transferStats{File: c.File}
	write := func(out io.Writer) (err error) {
		bar, clearBar := showBytes("Backing up", unknownTotal)
		defer clearBar()
		stats.bar = bar
		stats.Records, err = backup.Write(io.MultiWriter(out, stats), func(visit func(*protocol.Rows) error) error {
			return transport.Backup(ctx, target, connectTimeout, visit)
		})
		return err
	}
	switch {
	case c.File == "":
		return newExitError(exitUsage, "the file's name is empty")
	case c.File != "-":
		err = backup.Save(c.File, c.Force, write)
	case c.JSON || isTerminal(os.Stdout):
		return newExitError(exitUsage, "with -, standard output must be a pipe or a file, and carries no --json")
	default:
		err = write(os.Stdout)
	}
	switch code := protocol.GetCode(err); {
	case errors.Is(err, fs.ErrExist):
		return newExitError(exitConflict, "%q exists; choose another name, or pass --force to replace it", c.File)
	case code == protocol.CodeUnimplemented:
		return newExitError(
			exitError,
			"the server at %s has no backup: it is not Perdure, or is too old",
			target.Address,
		)
	case code == protocol.CodeUnavailable && stats.Bytes > 0:
		return newExitError(exitUnreachable, "the backup broke off: %s", formatError(err))
	case code == protocol.CodeUnavailable, code == protocol.CodeUnauthenticated:
		return explainConnectError(target, err)
	case err != nil:
		return err
	case c.File == "-":
		printNotice("Backed up %s.", stats)
		return nil
	}
	return c.printOutput(stats, fmt.Sprintf("Backed up %s to %s.", stats, c.File))
}
