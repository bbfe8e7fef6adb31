package cache_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// The baseline is go-redis, with a connection for each caller: a GET, then json.Unmarshal.
func BenchmarkGet(b *testing.B) {
	b.Run("plain", func(b *testing.B) { compareGets(b) })
	b.Run("tracked", func(b *testing.B) { compareGets(b, cache.Tracked()) })
}

func compareGets(b *testing.B, options ...cache.KeyOption) {
	const entries = 1000
	ctx, server := b.Context(), redistest.Start(b)
	c, key := openCache(b, cache.Config{URL: server.URL()}), cache.NewKey[string, profile]("Visitor", time.Hour, options...)
	client := goredis.NewClient(&goredis.Options{Addr: server.Address(), PoolSize: redistest.Callers})
	defer client.Close()
	var ids [entries]string
	for i := range ids {
		ids[i] = strconv.Itoa(i)
		testbed.Must(b, key.Set(ctx, c, ids[i], profile{Name: "Ada Lovelace", Visits: i + 1}))
	}
	check := func(n int, actual profile, err error) error {
		if err == nil && actual.Visits != n%entries+1 {
			return fmt.Errorf("read %v for entry %d", actual, n%entries)
		}
		return err
	}
	redistest.Compare(b, func(n int) error {
		actual, _, err := key.Get(ctx, c, ids[n%entries])
		return check(n, actual, err)
	}, func(n int) error {
		var actual profile
		data, err := client.Get(ctx, "Visitor:"+ids[n%entries]).Bytes()
		if err == nil {
			err = json.Unmarshal(data, &actual)
		}
		return check(n, actual, err)
	})
}
