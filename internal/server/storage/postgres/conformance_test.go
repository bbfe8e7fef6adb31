package postgres_test

import (
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
	"github.com/perdure-dev/perdure/internal/server/storage/storagetest"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// runConformance drops the schema before each case, which is much faster than creating a database.
func runConformance(t *testing.T, url string) {
	storagetest.RunShared(t, func(t *testing.T, partitions int) storagetest.Cluster {
		pgtest.Query(t, url, "DROP SCHEMA IF EXISTS perdure CASCADE")
		return storagetest.Cluster{
			Open: func() storage.Shared {
				s, err := postgres.Open(t.Context(), url, partitions)
				testbed.Must(t, err)
				return s
			},
			Age: func(d time.Duration) { ageLeases(t, url, d) },
		}
	})
}

func TestConformance(t *testing.T) {
	t.Parallel()
	runConformance(t, pgtest.URL(t))
}

func TestConformanceBehindPgBouncerWithSerializableDefault(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	setDatabaseDefault(t, url, "default_transaction_isolation = serializable")
	runConformance(t, pgtest.StartPgBouncer(t, url))
}
