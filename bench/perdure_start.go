package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/engine"
)

type perdureSetup struct {
	*env
	postgres      bool
	nodes         int
	retain, dedup time.Duration
}

func connectPerdure(ctx context.Context, e *env) (client *perdure.Client, err error) {
	s := perdureSetup{env: e}
	if s.nodes, err = strconv.Atoi(e.opt("nodes", "1")); err != nil || s.nodes < 1 {
		return nil, errors.New("nodes must be a number from 1 up")
	}
	if s.retain, err = time.ParseDuration(e.opt("retain", "0")); err != nil || s.retain < 0 {
		return nil, errors.New("retain must be a duration, such as 30s")
	}
	if s.dedup, err = time.ParseDuration(e.opt("dedup", "0")); err != nil || s.dedup < 0 {
		return nil, errors.New("dedup must be a duration, such as 30s")
	}
	switch store := e.opt("store", ""); {
	case store == "postgres" || store == "" && s.nodes > 1:
		s.postgres = true
	case store != "" && store != "folder":
		return nil, fmt.Errorf("store=%s is not folder or postgres", store)
	case s.nodes > 1:
		return nil, errors.New("several nodes need store=postgres")
	}
	switch via := e.opt("via", "stream"); via {
	case "stream":
		return s.serve(ctx)
	case "standard":
		return s.serve(ctx, perdure.StandardProtocol())
	case "embedded":
		return s.embed(ctx)
	default:
		return nil, fmt.Errorf("via=%s is not stream, embedded or standard", via)
	}
}

// startStore returns the store's directory or URL.
func (s perdureSetup) startStore(ctx context.Context) (string, error) {
	if !s.postgres {
		return s.data, nil
	}
	err := s.startPostgres(ctx)
	return s.databaseURL, err
}

func (s perdureSetup) embed(ctx context.Context) (*perdure.Client, error) {
	if s.nodes > 1 {
		return nil, errors.New("via=embedded has one node")
	}
	store, err := s.startStore(ctx)
	if err != nil {
		return nil, err
	}
	options := []engine.Option{engine.Logger(errorLog), engine.DedupWindow(s.dedup)}
	if s.retain > 0 {
		options = append(options, engine.Retain(engine.Retention{Completed: s.retain}))
	}
	eng, err := engine.Open(store, options...)
	if err != nil {
		return nil, err
	}
	s.onStop = append(s.onStop, func() { _ = eng.Close() })
	return perdure.Embed(eng, perdure.Logger(errorLog))
}

// serve returns a client of the first node.
func (s perdureSetup) serve(ctx context.Context, options ...perdure.ClientOption) (first *perdure.Client, err error) {
	binary := filepath.Join(s.dir, "perdure")
	if err := buildPerdure(ctx, binary); err != nil {
		return nil, err
	}
	s.startedAt = time.Now() // the start-up time excludes the build
	store, err := s.startStore(ctx)
	if err != nil {
		return nil, err
	}
	for range s.nodes {
		client, err := s.startNode(ctx, binary, store, options)
		if err != nil {
			return nil, err
		}
		if first == nil {
			first = client
		} else {
			_ = client.Close()
		}
	}
	if s.postgres {
		err = s.waitForRebalance(ctx)
	}
	return first, err
}

func (s perdureSetup) startNode(ctx context.Context, binary, store string, options []perdure.ClientOption) (client *perdure.Client, err error) {
	addrs, err := findFreeAddresses(2)
	if err != nil {
		return nil, err
	}
	args := []string{"serve", "--store", store, "--grpc", addrs[0], "--http", addrs[1]}
	if s.retain > 0 {
		args = append(args, "--retain", s.retain.String())
	}
	if s.dedup > 0 {
		args = append(args, "--dedup-window", s.dedup.String())
	}
	if err := s.startServer(s.command(binary, args...)); err != nil {
		return nil, err
	}
	err = poll(ctx, 10*time.Millisecond, func() (err error) {
		client, err = perdure.Dial(ctx, addrs[0], append(options, perdure.Logger(errorLog))...)
		return err
	})
	return client, err
}

// waitForRebalance excludes the first partition handovers from the measurement.
func (s perdureSetup) waitForRebalance(ctx context.Context) error {
	return poll(ctx, 50*time.Millisecond, func() error {
		var owners, unowned int
		err := s.query(ctx, `SELECT count(DISTINCT name), (SELECT partitions FROM perdure.meta) - count(*)
			FROM perdure.members, unnest(partitions)`, &owners, &unowned)
		if err == nil && (owners < s.nodes || unowned > 0) {
			err = fmt.Errorf("%d of %d nodes have partitions, and %d are left", owners, s.nodes, unowned)
		}
		return err
	})
}

// buildPerdure builds the server of the checkout that the working directory is in.
func buildPerdure(ctx context.Context, binary string) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/perdure-dev/perdure").Output()
	if err != nil {
		return errors.New("building the server needs Go, and the project's root or bench/ as the working directory")
	}
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "./cmd/perdure")
	build.Dir, build.Env = strings.TrimSpace(string(root)), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the server: %w: %s", err, out)
	}
	syscall.Sync() // or writing the binary back would slow the first commits
	return nil
}
