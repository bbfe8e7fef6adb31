package workload

import "time"

// The entries of the directory that holds one set of in-flight samples.
const (
	ManifestFile   = "manifest.json"
	StoreDirectory = "store"
	DumpFile       = "postgres.sql"
	BackupFile     = "backup"
)

// Manifest describes one set of in-flight samples.
type Manifest struct {
	// Commit is the released commit that generated the samples.
	Commit string `json:"commit"`
	// CreatedAt is later than every write in the samples, and earlier than every due time that Delay sets.
	CreatedAt time.Time `json:"createdAt"`
	// Scenarios maps a scenario's name to the descriptions of its runs and entities, by id,
	// as the released build reported them. A scenario that was added later has no entry.
	Scenarios map[string]map[string]string `json:"scenarios"`
}
