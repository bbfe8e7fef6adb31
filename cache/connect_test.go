package cache_test

import (
	"crypto/tls"
	"strings"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/cache"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestOpenNamesInvalidSettingWithoutPassword(t *testing.T) {
	locked := redistest.Start(t, "--requirepass", "right").Address()
	for cause, config := range map[string]cache.Config{
		"WRONGPASS":             {URL: "redis://:secret@" + locked},
		"NOAUTH":                {URL: "redis://" + locked},
		"DB index":              {URL: "redis://:right@" + locked + "/99"},
		"URL: not a URL":        {URL: locked},
		"percent-encode":        {URL: "redis://:secret/x@" + locked},
		"scheme: http":          {URL: "http://:secret@" + locked},
		"ReplicaURL: not a URL": {URL: "redis://:right@" + locked, ReplicaURL: "replica"},
		"ReplicaURL needs":      {ReplicaURL: "redis://" + locked},
		"Timeout is negative":   {Timeout: -1},
		"Pause is negative":     {Pause: -1},
		"MaxBytes is negative":  {MaxBytes: -1},
	} {
		if config.Timeout == 0 {
			config.Timeout = time.Minute
		}
		_, err := cache.Open(config)
		assertContains(t, err, cause)
		testbed.AssertEqual(t, strings.Contains(err.Error(), "secret"), false)
	}
}

func TestOpenRejectsUnescapedPassword(t *testing.T) {
	server := redistest.Start(t)
	for _, mark := range []string{"/", "#", "?"} {
		// The user 127.0.0.1, with a password that starts like a port.
		_, err := cache.Open(cache.Config{URL: "redis://" + server.Address() + mark + "secret@" + server.Address()})
		assertContains(t, err, "percent-encode")
		testbed.AssertEqual(t, strings.Contains(err.Error(), "secret"), false)
	}
}

// exerciseAllCommands uses every command that the cache has, on keys of different slots.
func exerciseAllCommands(t *testing.T, c *cache.Cache) {
	t.Helper()
	for _, key := range []noteKey{primaryNotes, cache.NewKey[string, string]("Both", time.Hour, cache.Primary(), cache.Tracked())} {
		testbed.Must(t, key.Set(t.Context(), c, "a", "set"))
		testbed.AssertEqual(t, loadNote(t.Context(), c, key, "{b}", "loaded"), "loaded")
		testbed.WaitUntil(t, "both are stored", func() bool {
			both, err := key.GetMany(t.Context(), c, "a", "{b}")
			testbed.Must(t, err)
			return both[0].Value == "set" && both[1].Value == "loaded"
		})
		testbed.Must(t, key.Remove(t.Context(), c, "a", "{b}"))
		testbed.AssertEqual(t, getNote(t, c, key, "a")+getNote(t, c, key, "{b}"), missing+missing)
	}
	testbed.Must(t, notes.Set(t.Context(), c, "n", "replicated"))
	testbed.WaitUntil(t, "a replica has it", func() bool { return getNote(t, c, notes, "n") == "replicated" })
}

func TestRedisOverTLS(t *testing.T) {
	t.Parallel()
	identity := redistest.NewCertificate(t)
	server := redistest.Start(t, "--port", "0", "--tls-port", "PORT", "--tls-auth-clients", "no",
		"--tls-cert-file", identity.CertFile, "--tls-key-file", identity.KeyFile)
	url := "rediss://" + server.Address()
	_, err := cache.Open(cache.Config{URL: url, Timeout: time.Minute})
	assertContains(t, err, "certificate")
	exerciseAllCommands(t, openCache(t, cache.Config{URL: url, TLS: &tls.Config{RootCAs: identity.Pool}}))
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	first, second := redistest.Start(t, "--cluster-enabled", "yes"), redistest.Start(t, "--cluster-enabled", "yes")
	first.Do("CLUSTER", "ADDSLOTSRANGE", "0", "8191")
	second.Do("CLUSTER", "ADDSLOTSRANGE", "8192", "16383")
	first.Do("CLUSTER", "MEET", "127.0.0.1", second.Port)
	testbed.WaitUntil(t, "the cluster has formed", func() bool {
		return strings.Count(first.Do("CLUSTER", "INFO")+second.Do("CLUSTER", "INFO"), "cluster_state:ok") == 2
	})
	exerciseAllCommands(t, openCache(t, cache.Config{URL: first.URL(), ReplicaURL: first.URL()}))
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.Replica()
	sentinel := redistest.Start(t, "--sentinel", "monitor", "main", "127.0.0.1", primary.Port, "1")
	sentinel.WaitForOutput(`\+slave`)
	url := sentinel.URL() + "?master_set=main"
	c := openCache(t, cache.Config{URL: url, ReplicaURL: url, Pause: time.Millisecond})
	exerciseAllCommands(t, c)

	// Promoted by hand, since an election takes seconds.
	primary.Kill()
	replica.Do("REPLICAOF", "NO", "ONE")
	sentinel.Do("SENTINEL", "REMOVE", "main")
	sentinel.Do("SENTINEL", "MONITOR", "main", "127.0.0.1", replica.Port, "1")
	testbed.WaitUntil(t, "writes work again", func() bool { return notes.Set(t.Context(), c, "n", "moved") == nil })
	testbed.AssertEqual(t, replica.Do("GET", "Note:n"), "moved")
}
