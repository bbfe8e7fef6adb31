package postgres_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func assertOpenFails(t *testing.T, url string, partitions int, expected string) {
	t.Helper()
	_, err := postgres.Open(t.Context(), url, partitions)
	assertErrorContains(t, err, expected)
}

func TestConcurrentOpensCreateOneStore(t *testing.T) {
	url := pgtest.URL(t)
	setDatabaseDefault(t, url, "default_transaction_isolation = 'repeatable read'")
	for _, before := range []string{"SELECT 1", "DROP SCHEMA perdure CASCADE; CREATE SCHEMA perdure"} {
		pgtest.Query(t, url, before)
		stores, errs := make([]*postgres.Store, 6), make([]error, 6)
		var wg sync.WaitGroup
		for i := range stores {
			wg.Go(func() { stores[i], errs[i] = postgres.Open(t.Context(), url, 0) })
		}
		wg.Wait()
		testbed.Must(t, errors.Join(errs...))
		for _, s := range stores {
			if !bytes.Equal(s.Secret(), stores[0].Secret()) || s.Partitions() != storage.DefaultPartitions {
				t.Errorf("a node has secret %x and %d partitions", s.Secret(), s.Partitions())
			}
			testbed.Must(t, s.Close())
		}
	}
}

func TestPartitionsAreFixedAtCreation(t *testing.T) {
	url := pgtest.URL(t)
	assertOpenFails(t, url, storage.MaxPartitions+1, "from 1 to 1024")
	s, err := postgres.Open(t.Context(), url, 5)
	testbed.Must(t, err)
	testbed.Must(t, s.Close())
	assertOpenFails(t, url, 6, "has 5 partitions, not 6")
	if n := openStore(t, url).Partitions(); n != 5 {
		t.Errorf("Partitions = %d; expected 5", n)
	}
}

func TestOpenRejectsNewerFormat(t *testing.T) {
	url := pgtest.URL(t)
	openStore(t, url)
	pgtest.Query(t, url, "UPDATE perdure.meta SET format_version = 99")
	assertOpenFails(t, url, 0, "has format version 99")
}

func TestOpenRejectsForeignSchema(t *testing.T) {
	url := pgtest.URL(t)
	pgtest.Query(t, url, "CREATE SCHEMA perdure; CREATE TABLE perdure.meta (note text)")
	_, err := postgres.Open(t.Context(), url, 0)
	testbed.AssertErrorIs(t, err, postgres.ErrForeignSchema)
}

func TestOpenRejectsStandby(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	url := server.URL(t)
	s := openStore(t, url)
	server.RestartAsStandby()
	_, err := postgres.Open(t.Context(), url, 0)
	testbed.AssertErrorIs(t, err, postgres.ErrStandby)
	_, _, err = s.Get("a")
	testbed.AssertErrorIs(t, err, postgres.ErrStandby)
}

func TestErrorsNeverQuoteAPassword(t *testing.T) {
	rest := strings.TrimPrefix(pgtest.URL(t), "postgres://postgres@")
	host, _, _ := strings.Cut(rest, "/")
	for _, test := range []struct{ url, cause string }{
		{"postgres://nobody:hunter2@" + rest, "does not exist"},
		{"postgresql://nobody@" + rest + "&password=hunter2", "does not exist"},
		{"postgres://u:hunter2@" + rest + "&connect_timeout=soon&pass%77ord=hunter2", "connect_timeout"},
		{"postgres://u:hunter2@" + rest + "&pool_max_conns=0", "pool_max_conns"},
		{"postgres://u:a@hunter2@" + rest, "percent-encode"},
		{"postgres://u:12/hunter2@" + rest, "percent-encode"},
		{"postgres://u:12?hunter2@" + rest, "percent-encode"},
		{"postgres://u:hunter2%zz@" + rest, "percent-encode"},
		{"postgres://u:hunter2%00@" + rest, "percent-encode"},
		{"postgres://u:hunter2 x@" + rest, "percent-encode"},
		{"postgres://u:hunter2", "percent-encode"},
		{"postgres://" + host + "/db&password=hunter2", "percent-encode"},
		{"postgres://" + rest + "&password=a=hunter2", "percent-encode"},
		{"postgres://" + rest + "&password=a&hunter2", "percent-encode"},
	} {
		_, err := postgres.Open(t.Context(), test.url, 0)
		assertErrorContains(t, err, test.cause)
		if messages := fmt.Sprint(
			err,
			postgres.Restore(t.Context(), test.url, 0, nil),
			postgres.Redact(test.url),
		); strings.Contains(
			messages,
			"hunter2",
		) {
			t.Errorf("for %s: %s", test.url, messages)
		}
	}
}

func TestRedactKeepsUserHostAndDatabase(t *testing.T) {
	for url, expected := range map[string]string{
		"postgres://ann:p%40ss:x@db.example:5432/shop?sslmode=require": "postgres://ann@db.example:5432/shop",
		"postgresql://[::1]:5432,b/shop?sslpassword=x":                 "postgresql://[::1]:5432,b/shop",
		"postgres:///shop?host=/run/postgresql":                        "postgres:///shop",
	} {
		if got := postgres.Redact(url); got != expected || !postgres.IsURL(url) {
			t.Errorf("Redact(%q) = %q; expected %q", url, got, expected)
		}
	}
	if postgres.IsURL("./postgres") {
		t.Error("IsURL accepted a directory path")
	}
}
