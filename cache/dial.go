package cache

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// openServer makes the first attempt to connect, so that a wrong password is an error at start-up.
func openServer(config Config, replica bool, failures *atomic.Uint64) (*server, error) {
	field, address := "URL", config.URL
	if replica {
		field, address = "ReplicaURL", config.ReplicaURL
	}
	options, err := buildClientOptions(address, config)
	if err != nil {
		return nil, fmt.Errorf("cache: %s: %w", field, err)
	}
	s := &server{
		dial:      func() (rueidis.Client, error) { return dial(options, replica) },
		deadlines: deadlines{timeout: config.Timeout},
		pause:     config.Pause,
		log:       config.Log.With("redis", options.InitAddress[0]),
		failures:  failures,
	}
	switch client, err := s.dial(); {
	case err == nil:
		s.current.Store(&connection{client: client})
	case isMisconfigured(err):
		return nil, fmt.Errorf("cache: %s: rejected by Redis at %s: %w", field, options.InitAddress[0], err)
	case errors.Is(err, rueidis.ErrNoCache):
		return nil, fmt.Errorf("cache: %s: add client_cache=0 to the query if this server cannot track keys: %w", field, err)
	default:
		s.startPause(err)
	}
	return s, nil
}

func isMisconfigured(err error) bool {
	for _, rejection := range []string{"WRONGPASS", "NOAUTH", "NOPERM", "DB index", "x509:"} {
		if strings.Contains(err.Error(), rejection) {
			return true
		}
	}
	return false
}

func buildClientOptions(address string, config Config) (options rueidis.ClientOption, err error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Opaque != "" || parsed.Scheme == "" || hasUnescapedPassword(parsed) { // the parser's message could show the password
		return options, errors.New("not a URL such as redis://:password@localhost:6379; percent-encode the password")
	}
	if options, err = rueidis.ParseURL(address); err != nil {
		return options, err
	}
	if config.TLS != nil {
		options.TLSConfig = config.TLS
	}
	options.Sentinel.TLSConfig = options.TLSConfig
	options.Sentinel.Username = parsed.Query().Get("sentinel_username")
	options.Sentinel.Password = parsed.Query().Get("sentinel_password")
	options.Sentinel.TopologyRefreshInterval = 5 * time.Second

	// A retried command could restore a lease that a removal has destroyed.
	options.DisableRetry = true
	// A single connection batches best, and orders the invalidation of a tracked copy with the write that caused
	// it.
	options.PipelineMultiplex, options.AlwaysPipelining = -1, true
	// A call that finds the queue full cannot time out until the connection does.
	options.RingScaleEachConn = 13
	options.MaxFlushDelay = config.Gather
	options.CacheSizeEachConn = config.MaxBytes
	connectionTimeout := max(2*time.Second, config.Timeout)
	if options.Dialer.Timeout == 0 {
		options.Dialer.Timeout = connectionTimeout
	}
	if options.ConnWriteTimeout == 0 {
		options.ConnWriteTimeout = connectionTimeout
	}
	options.Sentinel.Dialer = options.Dialer
	return options, nil
}

// hasUnescapedPassword detects a password with an unescaped /, ? or #, whose remainder is parsed as another URL
// component.
func hasUnescapedPassword(address *url.URL) bool {
	firstName, _, _ := strings.Cut(address.RawQuery, "=")
	return strings.Contains(firstName+address.Fragment, "@") || address.Scheme != "unix" && strings.Contains(address.Path, "@")
}

func dial(options rueidis.ClientOption, replica bool) (rueidis.Client, error) {
	options.ReplicaOnly = replica && options.Sentinel.MasterSet != ""
	client, err := rueidis.NewClient(options)
	if err != nil || !replica || client.Mode() != rueidis.ClientModeCluster {
		return client, err
	}
	// The option is set only for a Cluster, because a standalone server rejects it.
	client.Close()
	options.ReplicaOnly = true
	return rueidis.NewClient(options)
}
