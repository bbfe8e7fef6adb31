package postgres

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// Restore creates a store of the current format from the writes that load commits, in a database that has no store. It
// is one transaction, so an error leaves no store. If partitions is 0, it uses [storage.DefaultPartitions].
//
// load may set each key once, and may delete none. An error from load is returned unwrapped.
func Restore(
	ctx context.Context,
	url string,
	partitions int,
	load func(partitions int, commit func([]storage.Write) error) error,
) error {
	r := restorer{partitions: cmp.Or(partitions, storage.DefaultPartitions)}
	name := Redact(url)
	config, err := parseURL(url)
	if err = cmp.Or(err, checkPartitions(partitions)); err != nil {
		return wrapError(name, err)
	}
	if r.conn, err = pgx.ConnectConfig(ctx, config.ConnConfig); err != nil {
		return wrapError(name, err)
	}
	defer r.conn.Close(ctx)

	createCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := createSchema(createCtx, r.conn, r.partitions, disableTimeoutsSQL); err != nil {
		return wrapError(name, err)
	}
	var commitErr error // sticky, so that a load that ignores an error cannot commit a partial store
	err = load(r.partitions, func(writes []storage.Write) error {
		if commitErr == nil {
			commitErr = wrapError(name, r.copyWrites(ctx, writes))
		}
		return commitErr
	})
	if err = cmp.Or(err, commitErr); err != nil {
		return err
	}
	commitCtx, cancel := context.WithTimeout(ctx, 10*time.Minute) // a synchronous standby may lag far behind
	defer cancel()
	return wrapError(name, r.conn.PgConn().Exec(commitCtx, "COMMIT").Close())
}

// disableTimeoutsSQL disables the timeouts of the server and the role, for a transaction that may take hours.
const disableTimeoutsSQL = `SELECT set_config(name, '0', true) FROM pg_settings
	WHERE name IN ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')`

type restorer struct {
	conn       *pgx.Conn
	partitions int
}

func (r restorer) copyWrites(ctx context.Context, writes []storage.Write) error {
	size, err := validateWrites(writes, r.partitions)
	if err != nil {
		return err
	}
	var rows [len(tableNames)][][]any
	for _, w := range writes {
		if w.Delete {
			return errors.New("a restore cannot delete a key")
		}
		row := []any{[]byte(w.Key), append([]byte{}, w.Value...), w.Partition}
		t := getTable(w.Key)
		rows[t] = append(rows[t], row[:len(t.listColumns())])
	}
	ctx, cancel := context.WithTimeout(ctx, computeTimeout(size))
	defer cancel()
	for t, name := range tableNames {
		if len(rows[t]) > 0 {
			if _, err := r.conn.CopyFrom(
				ctx,
				pgx.Identifier{"perdure", name},
				table(t).listColumns(),
				pgx.CopyFromRows(rows[t]),
			); err != nil {
				return err
			}
		}
	}
	return nil
}
