package postgres

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

var (
	//go:embed schema.sql
	schemaSQL string
	//go:embed data.sql
	dataSQL string
	//go:embed members.sql
	membersSQL string
	//go:embed format.sql
	formatSQL string

	// functionsSQL defines or replaces every function and trigger. Both a creation and an upgrade run it.
	functionsSQL = dataSQL + membersSQL + formatSQL
)

const minServerVersion = 14

var errExists = errors.New("already holds a store; restore into a database that has none")

var errForeignSchema = errors.New(
	"the database has a schema named perdure that is not a Perdure store; use another database")

type meta struct {
	formatVersion, partitions int
	secret                    []byte
}

func (s *Store) prepareSchema(ctx context.Context, config *pgxpool.Config, partitions int) error {
	if err := checkPartitions(partitions); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if local, ok := conn.PgConn().Conn().LocalAddr().(*net.TCPAddr); ok {
		s.localHost = local.IP.String()
	}

	// The creation is sent as one message, so the server completes it even if this node freezes.
	err = createSchema(ctx, conn, cmp.Or(partitions, storage.DefaultPartitions), "COMMIT")
	if err != nil && !errors.Is(err, errExists) {
		return err
	}
	if err := s.readMeta(ctx, conn); err != nil {
		return err
	}
	// This check precedes the upgrade, so that a node with a wrong flag does not fence a running cluster.
	if partitions != 0 && partitions != s.meta.partitions {
		return fmt.Errorf(
			"has %d partitions, not %d; only a backup and a restore can change their number",
			s.meta.partitions,
			partitions,
		)
	}
	return s.upgradeFormat(ctx, conn)
}

// readMeta loads s.meta, and returns an error for a format that this build cannot read.
func (s *Store) readMeta(ctx context.Context, conn *pgx.Conn) error {
	row := conn.QueryRow(ctx, "SELECT format_version, partitions, secret FROM perdure.meta", pgx.QueryExecModeExec)
	if err := row.Scan(&s.meta.formatVersion, &s.meta.partitions, &s.meta.secret); err != nil {
		return fmt.Errorf("reading perdure.meta: %w", err)
	}
	return checkVersion(s.meta.formatVersion)
}

// createSchema begins a transaction, creates the store, and then runs finalSQL. It returns errExists if the database
// has a store.
func createSchema(ctx context.Context, conn *pgx.Conn, partitions int, finalSQL string) error {
	if err := requireUnused(ctx, conn); err != nil {
		return err
	}
	const beginSQL = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '20 s';"
	metaSQL := fmt.Sprintf("INSERT INTO perdure.meta VALUES (%d, %d); SELECT perdure.be_durable();",
		storage.FormatVersion, partitions)
	err := conn.PgConn().Exec(ctx, beginSQL+schemaSQL+functionsSQL+metaSQL+finalSQL).Close()
	switch {
	case err == nil:
		return nil
	case hasCode(err, codeLockTimeout):
		return errors.New("another process is still creating or restoring it")
	case hasCode(err, codeUniqueViolation, codeDuplicateSchema, codeDuplicateTable, codeDuplicateObject): // another process created it first
		return cmp.Or(conn.PgConn().Exec(ctx, "ROLLBACK").Close(), requireUnused(ctx, conn), err)
	}
	return fmt.Errorf("creating the schema perdure: %w", err)
}

func requireUnused(ctx context.Context, conn *pgx.Conn) error {
	const query = `SELECT current_setting('server_version_num')::integer / 10000,
		EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_description d ON d.objoid = c.oid
			WHERE nspname = 'perdure' AND relname = 'meta' AND description = 'Perdure store'),
		EXISTS (SELECT FROM pg_depend d JOIN pg_namespace n ON n.oid = d.refobjid
			WHERE nspname = 'perdure' AND refclassid = 'pg_namespace'::regclass AND deptype = 'n')`
	var version int
	var isStore, hasObjects bool
	err := conn.QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(&version, &isStore, &hasObjects)
	switch {
	case err != nil:
		return err
	case version < minServerVersion:
		return fmt.Errorf("the server is PostgreSQL %d, and Perdure needs %d or newer", version, minServerVersion)
	case isStore:
		return errExists
	case hasObjects:
		return errForeignSchema
	}
	return nil
}

func checkPartitions(n int) error {
	if n < 0 || n > storage.MaxPartitions {
		return fmt.Errorf("cannot have %d partitions: the number must be from 1 to %d", n, storage.MaxPartitions)
	}
	return nil
}

func checkVersion(version int) error {
	if version > storage.FormatVersion {
		return fmt.Errorf(
			"has format version %d, and this build reads up to version %d; use a newer Perdure",
			version,
			storage.FormatVersion,
		)
	}
	return nil
}
