package storage

// Changes is an in-memory overlay of writes on a store, with one entry for each key.
type Changes map[string]Change

// Change is the net effect of the writes to one key.
type Change struct {
	Value  []byte
	Delete bool
	// New means that the key does not exist in the underlying store.
	New bool
}

// Add merges next with any earlier change of key. Deleting a new key removes the entry, so most messages and tasks
// never reach the underlying store.
func (c Changes) Add(key string, next Change) {
	if earlier, changed := c[key]; changed {
		if next.New = earlier.New; next.New && next.Delete {
			delete(c, key)
			return
		}
	}
	c[key] = next
}
