package cache

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// redis is the store on Redis. A lease is a hash, so that no value can be mistaken for one.
type redis struct {
	primary, replica *server
}

// Each script touches one key, which suits a Cluster.
var (
	leaseScript = rueidis.NewLuaScript(`
local kind = redis.call('TYPE', KEYS[1]).ok
if kind == 'string' then return {'value', redis.call('GET', KEYS[1])} end
if kind == 'none' then redis.call('HSET', KEYS[1], 'loading', ARGV[1]) end
local lease = redis.call('HGET', KEYS[1], 'loading')
if not lease then return redis.error_reply('WRONGTYPE the key holds a hash of another program') end
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return {'lease', lease}`)

	fillScript = rueidis.NewLuaScript(`
if redis.call('TYPE', KEYS[1]).ok == 'hash' and redis.call('HGET', KEYS[1], 'loading') == ARGV[1] then
	redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
end
return 0`)
)

func openRedis(config Config, failures *atomic.Uint64) (*redis, error) {
	var r redis
	var err error
	if r.primary, err = openServer(config, false, failures); err != nil {
		return nil, err
	}
	if config.ReplicaURL != "" {
		if r.replica, err = openServer(config, true, failures); err != nil {
			r.close()
			return nil, err
		}
	}
	return &r, nil
}

func (r *redis) close() {
	r.primary.close()
	if r.replica != nil {
		r.replica.close()
	}
}

func (r *redis) read(ctx context.Context, options keyOptions, call request) error {
	if r.replica != nil && !options.primary && r.replica.call(ctx, call) == nil {
		return nil
	}
	return r.primary.call(ctx, call)
}

func (r *redis) get(ctx context.Context, name string, options keyOptions) (e entry, err error) {
	err = r.read(ctx, options, func(ctx context.Context, client rueidis.Client) (err error) {
		if get := client.B().Get().Key(name); options.tracked {
			e, err = parseEntry(client.DoCache(ctx, get.Cache(), options.ttl))
		} else {
			e, err = parseEntry(client.Do(ctx, get.Build()))
		}
		return err
	})
	return e, err
}

func (r *redis) getMany(ctx context.Context, names []string, options keyOptions) ([]entry, error) {
	entries := make([]entry, len(names))
	return entries, r.read(ctx, options, func(ctx context.Context, client rueidis.Client) (err error) {
		for i, reply := range getAll(ctx, client, names, options) {
			if entries[i], err = parseEntry(reply); err != nil {
				break
			}
		}
		return err
	})
}

func getAll(ctx context.Context, client rueidis.Client, names []string, options keyOptions) []rueidis.RedisResult {
	if options.tracked {
		gets := make([]rueidis.CacheableTTL, len(names))
		for i, name := range names {
			gets[i] = rueidis.CT(client.B().Get().Key(name).Cache(), options.ttl)
		}
		return client.DoMultiCache(ctx, gets...)
	}
	gets := make([]rueidis.Completed, len(names))
	for i, name := range names {
		gets[i] = client.B().Get().Key(name).Build()
	}
	return client.DoMulti(ctx, gets...)
}

func parseEntry(reply rueidis.RedisResult) (entry, error) {
	value, err := reply.ToString()
	if err == nil {
		return entry{value: value, found: true}, nil
	}
	if rejection, ok := rueidis.IsRedisErr(err); rueidis.IsRedisNil(err) || ok && strings.HasPrefix(rejection.Error(), "WRONGTYPE") {
		return entry{}, nil // nothing, or a lease
	}
	return entry{}, err
}

func (r *redis) set(ctx context.Context, name, value string, ttl time.Duration, options keyOptions) error {
	return r.primary.call(ctx, func(ctx context.Context, client rueidis.Client) error {
		return executeWrites(ctx, client, []string{name}, options, func(name string) rueidis.Completed {
			return client.B().Set().Key(name).Value(value).PxMilliseconds(toMilliseconds(ttl)).Build()
		})
	})
}

func (r *redis) remove(ctx context.Context, names []string, options keyOptions) error {
	const batchSize = 500 // each batch has its own deadline
	for batch := range slices.Chunk(names, batchSize) {
		err := r.primary.forceCall(ctx, func(ctx context.Context, client rueidis.Client) error {
			return executeWrites(ctx, client, batch, options, func(name string) rueidis.Completed { return client.B().Del().Key(name).Build() })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// executeWrites sends one command for each name. Redis invalidates a tracked copy only after the reply, so for a
// tracked key a second command follows: its reply implies that this process has dropped the copy.
func executeWrites(ctx context.Context, client rueidis.Client, names []string, options keyOptions, command func(name string) rueidis.Completed) error {
	var commands []rueidis.Completed
	for _, name := range names {
		if commands = append(commands, command(name)); options.tracked {
			commands = append(commands, client.B().Exists().Key(name).Build())
		}
	}
	for _, reply := range client.DoMulti(ctx, commands...) {
		if err := reply.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (r *redis) add(ctx context.Context, name, value string, ttl time.Duration) (added bool, err error) {
	err = r.primary.call(ctx, func(ctx context.Context, client rueidis.Client) error {
		e, err := parseEntry(client.Do(ctx, client.B().Set().Key(name).Value(value).Nx().PxMilliseconds(toMilliseconds(ttl)).Build()))
		added = e.found
		return err
	})
	return added, err
}

func (r *redis) lease(ctx context.Context, name string) (e entry, err error) {
	err = r.primary.call(ctx, func(ctx context.Context, client rueidis.Client) error {
		ttlText := strconv.FormatInt(toMilliseconds(leaseTTL), 10)
		reply, err := leaseScript.Exec(ctx, client, []string{name}, []string{rand.Text(), ttlText}).AsStrMap()
		e.lease = reply["lease"]
		e.value, e.found = reply["value"]
		return err
	})
	return e, err
}

func (r *redis) fill(ctx context.Context, name, lease, value string, ttl time.Duration) error {
	return r.primary.call(ctx, func(ctx context.Context, client rueidis.Client) error {
		return fillScript.Exec(ctx, client, []string{name}, []string{lease, value, strconv.FormatInt(toMilliseconds(ttl), 10)}).Error()
	})
}

func toMilliseconds(ttl time.Duration) int64 { return max(1, ttl.Milliseconds()) }
