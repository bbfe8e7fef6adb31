package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

// upgradeSQL takes the store's format, the current format and functionsSQL. It is sent as one
// message, so the server finishes or rolls back the transaction even if this node freezes.
//
// EXCLUSIVE mode waits for commits, claims and renewals in progress, and blocks new ones. It does
// not wait for readers such as pg_dump. The lock order, meta and then members, is that of a claim.
const upgradeSQL = `BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = '2 s';
LOCK TABLE perdure.meta, perdure.members IN EXCLUSIVE MODE;
DO $$ BEGIN
    UPDATE perdure.meta SET format_version = %[2]d WHERE format_version = %[1]d;
    IF NOT FOUND THEN
        RAISE 'another node has upgraded the store' USING ERRCODE = 'PD002';
    END IF;
END $$;
%[3]s
DELETE FROM perdure.members;
SELECT perdure.be_durable();
COMMIT`

// GetUpgradedFormat returns the format that the store had, if [Open] upgraded it.
func (s *Store) GetUpgradedFormat() (previous int, upgraded bool) {
	return s.upgradedFrom, s.upgradedFrom != 0
}

// upgradeFormat brings the schema to the current format in one transaction, unless another node does so first.
//
// It frees the partitions of all running nodes, so this node can serve at once. The alternative, waiting for
// the old nodes to stop, would deadlock a rolling update that stops an old node only when a new one is healthy.
func (s *Store) upgradeFormat(ctx context.Context, conn *pgx.Conn) error {
	for s.meta.formatVersion < storage.FormatVersion {
		previous := s.meta.formatVersion
		err := conn.PgConn().Exec(ctx, fmt.Sprintf(upgradeSQL, previous, storage.FormatVersion, functionsSQL)).Close()
		switch {
		case err == nil:
			s.upgradedFrom = previous
		case hasCode(err, codeFormatMismatch):
			err = conn.PgConn().Exec(ctx, "ROLLBACK").Close()
		case hasCode(err, codeLockTimeout): // a frozen node may hold the lock
			err = conn.PgConn().Exec(ctx, "ROLLBACK; SELECT perdure.end_stalled()").Close()
		}
		if err != nil && ctx.Err() != nil {
			err = fmt.Errorf("waiting for locks on perdure.meta and perdure.members: %w", err)
		}
		if err != nil {
			return fmt.Errorf("upgrading from format version %d to %d: %w", previous, storage.FormatVersion, err)
		}
		if err := s.readMeta(ctx, conn); err != nil {
			return err
		}
	}
	return nil
}
