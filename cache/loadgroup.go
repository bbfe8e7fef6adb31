package cache

import "sync"

// loadGroup deduplicates concurrent loads in this process, like singleflight. Its key includes the lease: a
// removal in any process changes the lease, so a later caller starts a new load.
type loadGroup struct {
	mu     sync.Mutex
	active map[loadID]*sharedLoad
}

type loadID struct{ name, lease string }

// sharedLoad has result or err set before done is closed, or neither if its leader was canceled or panicked.
type sharedLoad struct {
	id     loadID
	done   chan struct{}
	result entry
	err    error
}

// join returns the load to wait for. If isLeader is true the load is new, and the caller must execute it and call
// finish.
func (fs *loadGroup) join(name, lease string) (f *sharedLoad, isLeader bool) {
	id := loadID{name: name, lease: lease}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if f = fs.active[id]; f != nil {
		return f, false
	}
	if fs.active == nil {
		fs.active = map[loadID]*sharedLoad{}
	}
	f = &sharedLoad{id: id, done: make(chan struct{})}
	fs.active[id] = f
	return f, true
}

func (fs *loadGroup) finish(f *sharedLoad) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.active[f.id] == f {
		delete(fs.active, f.id)
	}
	close(f.done)
}

// forget prevents later callers from joining the loads that have no lease because Redis is unavailable.
func (fs *loadGroup) forget(names ...string) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for _, name := range names {
		delete(fs.active, loadID{name: name})
	}
}
