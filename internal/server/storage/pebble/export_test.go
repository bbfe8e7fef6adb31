package pebble

// OpenOn is for the tests of the whole engine, which cannot be in this package: the engine imports it.
var OpenOn = openOn

// BeginFlush starts an asynchronous flush, as a full memtable would.
func (s *Store) BeginFlush() error {
	return s.withDatabase(func(db *database) error {
		_, err := db.AsyncFlush()
		return err
	})
}
