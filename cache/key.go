package cache

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"
)

// Key is a kind of entry: values of type V, identified by a parameter of type P. Create one with [NewKey].
type Key[P, V any] struct {
	prefix          string
	formatParameter func(P) (string, error)
	codec           codec[V]
	options         keyOptions
}

// keyOptions specifies where the entries of a key are read, and their default time to live.
type keyOptions struct {
	primary, tracked bool
	ttl              time.Duration
}

// KeyOption is an option of [NewKey].
type KeyOption func(*keyOptions)

// Primary sends the reads of a key to the primary, because a replica may still hold a removed entry.
func Primary() KeyOption { return func(r *keyOptions) { r.primary = true } }

// Tracked keeps a copy of each entry read in this process, until Redis says that it has changed.
// Reads then need no round trip, but see another process's write or removal a moment late.
func Tracked() KeyOption { return func(r *keyOptions) { r.tracked = true } }

// declaredTypes holds the types of each name, since two meanings of one name would share entries.
var declaredTypes sync.Map

// NewKey declares a kind of entry, stored as name:parameter, that lives for ttl by default.
//
// P is a string, an integer, a bool, an [encoding.TextMarshaler], or a struct of those with exported
// fields. A V that is a string, a number or bytes is stored plainly, and any other as JSON.
//
// It panics on any other P, on a ttl that is not positive, and on a name that is empty, has a colon
// or is already declared with other types.
func NewKey[P, V any](name string, ttl time.Duration, options ...KeyOption) Key[P, V] {
	if name == "" || strings.Contains(name, ":") {
		panic(fmt.Sprintf("cache: the key name %q must not be empty or have a colon", name))
	}
	if err := checkTTL(name, ttl); err != nil {
		panic(err.Error())
	}
	parameter, err := newParameterFormatter[P]()
	if err != nil {
		panic(fmt.Sprintf("cache: the parameter of %s: %v", name, err))
	}
	types := reflect.TypeFor[func(P) V]()
	if earlier, _ := declaredTypes.LoadOrStore(name, types); earlier != types {
		panic(fmt.Sprintf("cache: the key name %s is declared twice, as %v and as %v", name, earlier, types))
	}
	k := Key[P, V]{prefix: name + ":", formatParameter: parameter, codec: newCodec[V](), options: keyOptions{ttl: ttl}}
	for _, option := range options {
		option(&k.options)
	}
	return k
}

func checkTTL(name string, ttl time.Duration) error {
	if ttl <= 0 {
		return fmt.Errorf("cache: the time to live of %s must be positive, not %v", name, ttl)
	}
	return nil
}

func (k Key[P, V]) formatName(p P) (string, error) {
	text, err := k.formatParameter(p)
	if err != nil {
		return "", fmt.Errorf("cache: the parameter of %s %w", k.prefix, err)
	}
	return k.prefix + text, nil
}

func (k Key[P, V]) formatNames(parameters []P) (names []string, err error) {
	names = make([]string, len(parameters))
	for i, p := range parameters {
		if names[i], err = k.formatName(p); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (k Key[P, V]) encode(c *Cache, name string, value V) (string, error) {
	text, err := k.codec.encode(value)
	if err != nil {
		c.errors.Add(1)
		return "", fmt.Errorf("cache: encoding %s: %w", name, err)
	}
	return text, nil
}

func (k Key[P, V]) decode(c *Cache, name, text string) (V, error) {
	value, err := k.codec.decode(text)
	if err != nil {
		c.errors.Add(1)
		return *new(V), fmt.Errorf("cache: %s does not hold a %v: %w", name, reflect.TypeFor[V](), err)
	}
	return value, nil
}
