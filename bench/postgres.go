package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// startPostgres gives every peer the same server and settings, and waits until it answers.
func (e *env) startPostgres(ctx context.Context) error {
	if e.pgBinDir == "" {
		return errors.New("no PostgreSQL directory given; see -h")
	}
	addrs, err := findFreeAddresses(1)
	if err != nil {
		return err
	}
	initdb := e.command(filepath.Join(e.pgBinDir, "initdb"), "-D", e.data, "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-locale")
	server := e.command(filepath.Join(e.pgBinDir, "postgres"), "-D", e.data, "-h", "127.0.0.1", "-p", getPort(addrs[0]), "-k", "",
		"-c", "fsync=on", "-c", "synchronous_commit=on", "-c", "shared_buffers=512MB", "-c", "max_connections=300")
	if os.Geteuid() == 0 { // PostgreSQL does not run as root
		const nobody = 65534
		if err := errors.Join(os.Chown(e.dir, nobody, nobody), os.Chown(e.data, nobody, nobody)); err != nil {
			return err
		}
		user := &syscall.Credential{Uid: nobody, Gid: nobody}
		initdb.SysProcAttr.Credential, server.SysProcAttr.Credential = user, user
	}
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	if err := e.startServer(server); err != nil {
		return err
	}
	e.database, e.databaseURL = server, "postgres://bench@"+addrs[0]+"/postgres?sslmode=disable"
	return poll(ctx, 10*time.Millisecond, func() error { return e.query(ctx, "SELECT true", new(bool)) })
}

func (e *env) query(ctx context.Context, sql string, into ...any) error {
	conn, err := pgx.Connect(ctx, e.databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.QueryRow(ctx, sql).Scan(into...)
}

// databaseSize is empty for a peer without PostgreSQL.
type databaseSize struct {
	DatabaseMB float64            `json:"database_mb,omitempty"`
	TablesMB   map[string]float64 `json:"tables_mb,omitempty"` // each with its indexes
}

func (e *env) databaseSize(ctx context.Context) (size databaseSize, err error) {
	if e.database != nil {
		err = e.query(ctx, `SELECT round(pg_database_size(current_database()) / 1048576.0, 2),
			json_object_agg(relname, round(pg_total_relation_size(relid) / 1048576.0, 2)) FROM pg_stat_user_tables`,
			&size.DatabaseMB, &size.TablesMB)
	}
	return size, err
}
