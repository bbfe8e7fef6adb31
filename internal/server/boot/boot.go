// Package boot opens a store, given as a directory or a PostgreSQL URL, and starts a node on it.
package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"

	"github.com/perdure-dev/perdure/internal/server/cluster"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/pebble"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
)

// Store identifies a store.
type Store struct {
	// Location is a directory or a postgres:// URL.
	Location string
	// Partitions is the partition count of a shared store. Zero means the existing store's count, or
	// storage.DefaultPartitions for a new store.
	Partitions int
}

// Shared reports whether several nodes can use the store at once.
func (s Store) Shared() bool { return postgres.IsURL(s.Location) }

// String returns Location with any password redacted.
func (s Store) String() string {
	if s.Shared() {
		return postgres.Redact(s.Location)
	}
	return s.Location
}

// connectionStringPattern matches a mistyped database URL or a keyword/value connection string.
// Used as a directory name, it would create an empty store and write its password to the log.
var connectionStringPattern = regexp.MustCompile(`://|host=|dbname=|password=|^(?i:postgres(ql)?:)|^[^/\\]*:[^/\\]*@`)

// Check validates Location and Partitions. The error does not quote Location, which can contain a password.
func (s Store) Check() error {
	switch {
	case s.Partitions < 0 || s.Partitions > storage.MaxPartitions:
		return fmt.Errorf("the number of partitions must be between 1 and %d, got %d", storage.MaxPartitions, s.Partitions)
	case s.Shared():
		return nil
	case connectionStringPattern.MatchString(s.Location):
		return errors.New("the store must be a directory, or a URL that starts with postgres://")
	case s.Partitions > 1:
		return errors.New("only a PostgreSQL store has partitions")
	default:
		return nil
	}
}

// Start opens s, which must have passed Check, and starts a node on it. clusterConfig applies only to a shared store.
func Start(ctx context.Context, s Store, config node.Config, clusterConfig cluster.Config) (*node.Node, error) {
	log := cmp.Or(config.Log, slog.Default())
	if s.Shared() {
		shared, err := postgres.Open(ctx, s.Location, s.Partitions)
		if err != nil {
			return nil, err
		}
		if previous, upgraded := shared.GetUpgradedFormat(); upgraded {
			log.Warn("store format upgraded; nodes of the previous format are fenced and must be replaced",
				"store", s.String(), "previous_format", previous, "format", storage.FormatVersion)
		}
		return node.Join(shared, config, clusterConfig)
	}
	local, err := pebble.Open(s.Location, log)
	if err != nil {
		return nil, err
	}
	return node.Start(local, config)
}
