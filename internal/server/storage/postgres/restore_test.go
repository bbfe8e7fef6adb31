package postgres_test

import (
	"errors"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/postgres"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

type commitFunc = func([]storage.Write) error

func TestRestoreCreatesWorkingStore(t *testing.T) {
	url := pgtest.StartPgBouncer(t, pgtest.URL(t))
	load := func(partitions int, commit commitFunc) error {
		return errors.Join(
			commit(
				[]storage.Write{
					{Key: "empty"},
					{Key: "o"},
					{Key: "t"},
					{Key: "w", Value: []byte("task"), Partition: partitions - 1},
				},
			),
			commit(buildWrites(storage.CounterKey, "\x00\x00\x03\x00\x00\x00\x00\x09")),
		)
	}
	testbed.Must(t, postgres.Restore(t.Context(), url, 3, load))
	testbed.AssertErrorIs(t, postgres.Restore(t.Context(), url, 3, load), postgres.ErrExists)

	s := openStore(t, url)
	m, err := s.Claim(t.Context(), storage.Member{Name: "a", Partitions: []int{2}})
	testbed.Must(t, err)
	var seen string
	testbed.Must(t, s.Leased(t.Context(), m).Scan(storage.Range{End: "z"}, func(key, _ []byte) bool {
		seen += string(key) + " "
		return true
	}))
	if seen != "empty n w " || m.Epoch != 4 || s.Partitions() != 3 {
		t.Errorf("found %q in epoch %d, with %d partitions", seen, m.Epoch, s.Partitions())
	}
	assertValue(t, s, "w", "task")
}

func TestFailedRestoreLeavesNothing(t *testing.T) {
	url := pgtest.URL(t)
	for cause, then := range map[string]func(commitFunc) error{
		"torn file":      func(commitFunc) error { return errors.New("torn file") },
		"duplicate key":  func(c commitFunc) error { _ = c(buildWrites("a", "2")); return nil }, //nolint:unparam // it overlooks the error
		"cannot delete":  func(c commitFunc) error { return c([]storage.Write{{Key: "a", Delete: true}}) },
		"no partition 2": func(c commitFunc) error { return c([]storage.Write{{Key: "w", Partition: 2}}) },
	} {
		assertErrorContains(t, postgres.Restore(t.Context(), url, 2, func(_ int, c commitFunc) error {
			testbed.Must(t, c(buildWrites("a", "1")))
			return then(c)
		}), cause)
		if left := pgtest.Query(t, url, "SELECT to_regnamespace('perdure')"); left != "" {
			t.Fatalf("%s left the schema", cause)
		}
	}
}
