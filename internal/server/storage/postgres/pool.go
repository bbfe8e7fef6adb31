package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

const callTimeout = 30 * time.Second

var binaryFormat = []int16{pgtype.BinaryFormatCode}

// roundTrip is a batch of statements that is sent in one network round trip.
type roundTrip struct {
	statements []statement
	// A zero timeout means no timeout.
	timeout time.Duration
	// retryable allows one retry if the connection breaks before the first row is received.
	retryable bool
	// onRow receives the rows of every statement that returns more than one column. Its error aborts the round trip.
	onRow func(columns [][]byte) error
}

// wrapInTransaction sets the isolation level explicitly, because the database's default may differ: the SQL functions
// must see what was committed while they waited for a lock.
func wrapInTransaction(statements ...statement) []statement {
	wrapped := append([]statement{{sql: "BEGIN ISOLATION LEVEL READ COMMITTED"}}, statements...)
	return append(wrapped, statement{sql: "COMMIT"})
}

// execute runs c on a connection of pool. It returns early if ctx is done or the store is closed.
func (s *Store) execute(ctx context.Context, pool *pgxpool.Pool, c roundTrip) error {
	if s.openCtx.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.openCtx, func() { cancel(errClosed) })()
	if c.timeout > 0 {
		timer := time.AfterFunc(c.timeout, func() { cancel(fmt.Errorf("%w within %v", errTimeout, c.timeout)) })
		defer timer.Stop()
	}
	shouldRetry, err := s.executeOnce(ctx, pool, c)
	if shouldRetry {
		_, err = s.executeOnce(ctx, pool, c)
	}
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(s.openCtx), context.Cause(ctx), err)
}

var errTimeout = errors.New("no response")

func (s *Store) executeOnce(ctx context.Context, pool *pgxpool.Pool, c roundTrip) (shouldRetry bool, err error) {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return false, err
	}
	conn := pooled.Conn().PgConn()
	var batch pgconn.Batch
	for _, q := range c.statements {
		batch.ExecParams(q.sql, q.values, q.types, binaryFormat, binaryFormat)
	}
	results := conn.ExecBatch(ctx, &batch)
	receivedRow := false
	for results.NextResult() {
		rows := results.ResultReader()
		for rows.NextRow() {
			if columns := rows.Values(); len(columns) > 1 {
				receivedRow = true
				if err = cmp.Or(ctx.Err(), s.openCtx.Err()); err == nil {
					err = c.onRow(columns)
				}
				if err != nil {
					discardConnection(pooled) // reading the rest could take hours
					_ = results.Close()
					return false, err
				}
			}
		}
		_, _ = rows.Close() // results has the error too
	}
	if err = results.Close(); err != nil && !conn.IsClosed() && conn.TxStatus() != 'I' {
		_ = conn.Exec(ctx, "ROLLBACK").Close() // the pool drops a connection on which this fails
	}
	if !conn.IsClosed() {
		pooled.Release()
		return false, err
	}
	discardConnection(pooled)
	if !errors.Is(context.Cause(ctx), context.Canceled) {
		pool.Reset() // the idle connections are probably broken too
	}
	return c.retryable && !receivedRow && ctx.Err() == nil, err
}

// discardConnection frees the connection's pool slot immediately. The pool itself would first wait for the server,
// which may be unreachable.
func discardConnection(pooled *pgxpool.Conn) { _ = pooled.Hijack().PgConn().Conn().Close() }

// hasCode reports whether the server answered with one of these SQLSTATE codes.
func hasCode(err error, codes ...string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, pgErr.Code)
}

const (
	codeFenced          = "PD001" // raised by perdure.commit and perdure.claim
	codeFormatMismatch  = "PD002" // raised by perdure.require_format and by an upgrade
	codeLockTimeout     = "55P03"
	codeUniqueViolation = "23505"
	codeDuplicateSchema = "42P06"
	codeDuplicateTable  = "42P07"
	codeDuplicateObject = "42710"
)
