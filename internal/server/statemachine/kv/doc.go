// Package kv is the state machine's access to the store: the layout of keys, a buffer that
// lays uncommitted writes over the store, prefetching, and durable queues.
//
// A read that fails panics, since no command could continue. Every call must run under [Guard].
package kv
