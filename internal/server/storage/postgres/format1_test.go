package postgres_test

import (
	"context"
	_ "embed"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

//go:embed testdata/format1.sql
var format1SQL string

func createFormat1Store(t *testing.T, url string) string {
	pgtest.Query(t, url, format1SQL)
	return url
}

func connectSession(t *testing.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), url)
	testbed.Must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.WithoutCancel(t.Context())) }) // the server may have ended the session
	return conn
}

// format1Node makes the SQL calls of a released format 1 node, with the same argument types.
type format1Node struct {
	ctx                context.Context
	conn               *pgx.Conn
	name               string
	incarnation, epoch int64
}

// joinFormat1Node returns a node that has claimed all free partitions.
func joinFormat1Node(t *testing.T, url, name string) *format1Node {
	node := &format1Node{ctx: t.Context(), conn: connectSession(t, url), name: name}
	testbed.Must(t, node.claimPartitions())
	return node
}

// claimPartitions starts a new incarnation if n.incarnation is 0.
func (n *format1Node) claimPartitions() error {
	const query = `SELECT term, epoch FROM perdure.claim($1::text, '127.0.0.1:1'::text, 'host'::text, ''::bytea,
		$2::bigint, '{0,1,2,3}'::integer[], 5000::bigint, 'n'::bytea, 40::integer)`
	return n.conn.QueryRow(n.ctx, query, n.name, n.incarnation).Scan(&n.incarnation, &n.epoch)
}

func (n *format1Node) renewLease() error {
	_, err := n.conn.Exec(n.ctx, "SELECT perdure.renew($1::text, 5000::bigint)", n.name)
	return err
}

func (n *format1Node) commitRecord(key, value string) error {
	const query = `SELECT perdure.commit($1::text, $2::bigint, ARRAY[$3::bytea], ARRAY[$4::bytea],
		NULL::bytea[], NULL::bytea[], NULL::bytea[],
		NULL::bytea[], NULL::bytea[], NULL::bytea[], NULL::integer[],
		NULL::bytea[], NULL::bytea[], NULL::bytea[], NULL::integer[],
		NULL::bytea[], NULL::bytea[], NULL::bytea[], NULL::integer[])`
	_, err := n.conn.Exec(n.ctx, query, n.name, n.epoch, []byte(key), []byte(value))
	return err
}

// hasEpoch is the check that precedes every reply to a read.
func (n *format1Node) hasEpoch() (valid bool, err error) {
	err = n.conn.QueryRow(n.ctx, "SELECT perdure.has_epoch($1::text, $2::bigint)", n.name, n.epoch).Scan(&valid)
	return valid, err
}

func (n *format1Node) leaveCluster() error {
	_, err := n.conn.Exec(n.ctx, "SELECT perdure.expel($1::text)", n.name)
	return err
}
