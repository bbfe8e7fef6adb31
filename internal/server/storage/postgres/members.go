package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

const selectMembersSQL = "SELECT statement_timestamp(), name, address, host, certificate, term, epoch, partitions FROM "

var (
	leaseMilliseconds = encodeBigint(storage.LeaseTime.Milliseconds())
	nodeFormat        = encodeInteger(storage.FormatVersion)
)

// Claim inserts or replaces the member m, with a new epoch and those of m.Partitions that are free.
func (s *Store) Claim(ctx context.Context, m storage.Member) (storage.Member, error) {
	for _, p := range m.Partitions {
		if err := checkPartition(p, s.Partitions()); err != nil {
			return storage.Member{}, wrapError(s.name, err)
		}
	}
	membership, err := s.updateMembers(
		ctx,
		s.writes,
		newStatement(
			selectMembersSQL+"perdure.claim($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
			encodeText(
				m.Name,
			),
			encodeText(m.Address),
			encodeText(m.Host),
			encodeBytea(m.Certificate),
			encodeBigint(m.Incarnation),
			encodeIntegers(m.Partitions),
			leaseMilliseconds,
			encodeBytea(storage.CounterKey),
			encodeInteger(storage.EpochShift),
			nodeFormat,
		),
	)
	if hasCode(err, codeFenced) {
		err = wrapError(s.name, storage.ErrFenced)
	}
	if err != nil {
		return storage.Member{}, err
	}
	return membership.Members[0], nil
}

// Renew extends the lease of the named member, removes the members whose leases have expired, and returns the rest. It
// removes no member until the server has been up for [storage.LeaseTime].
func (s *Store) Renew(ctx context.Context, name string) (storage.Membership, error) {
	return s.updateMembers(
		ctx,
		s.renewals,
		newStatement("SELECT perdure.renew($1, $2, $3)", encodeText(name), leaseMilliseconds, nodeFormat),
		// The outer join returns a row with the time even if there are no members.
		newStatement(selectMembersSQL+`(SELECT) AS one LEFT JOIN perdure.members ON true ORDER BY name COLLATE "C"`),
	)
}

// RemoveMember removes a member, if it exists.
func (s *Store) RemoveMember(ctx context.Context, name string) error {
	_, err := s.updateMembers(ctx, s.writes, newStatement("SELECT perdure.expel($1)", encodeText(name)))
	return err
}

// updateMembers runs statements in a transaction and returns the members that they select. After a lock timeout, it
// terminates the transactions of frozen nodes and retries.
func (s *Store) updateMembers(
	ctx context.Context,
	pool *pgxpool.Pool,
	statements ...statement,
) (storage.Membership, error) {
	for deadline := time.Now().Add(callTimeout); ; {
		var membership storage.Membership
		types := pgtype.NewMap()
		err := s.execute(ctx, pool, roundTrip{
			statements: wrapInTransaction(statements...),
			timeout:    callTimeout,
			retryable:  true,
			onRow:      func(columns [][]byte) error { return readMember(types, columns, &membership) },
		})
		if !hasCode(err, codeLockTimeout) || time.Now().After(deadline) {
			return membership, wrapError(s.name, err)
		}
		if err := s.execute(
			ctx,
			pool,
			roundTrip{statements: []statement{newStatement("SELECT perdure.end_stalled()")}, timeout: callTimeout},
		); err != nil {
			return storage.Membership{}, wrapError(s.name, err)
		}
	}
}

func readMember(types *pgtype.Map, columns [][]byte, membership *storage.Membership) error {
	scan := func(column int, oid uint32, into any) error {
		return types.Scan(oid, pgtype.BinaryFormatCode, columns[column], into)
	}
	if err := scan(0, pgtype.TimestamptzOID, &membership.Now); err != nil || columns[1] == nil {
		return err
	}
	m := storage.Member{
		Name:        string(columns[1]),
		Address:     string(columns[2]),
		Host:        string(columns[3]),
		Certificate: append([]byte(nil), columns[4]...),
	}
	err := errors.Join(
		scan(5, pgtype.Int8OID, &m.Incarnation),
		scan(6, pgtype.Int8OID, &m.Epoch),
		scan(7, pgtype.Int4ArrayOID, &m.Partitions),
	)
	if len(m.Partitions) == 0 {
		m.Partitions = nil
	}
	membership.Members = append(membership.Members, m)
	return err
}
