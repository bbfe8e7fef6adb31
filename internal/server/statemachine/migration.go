package statemachine

import (
	"strings"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
)

// Format 1 has no list of a run's earlier children, so the first node that opens a store rebuilds those lists from
// the records of the children. The migration runs in steps, interleaved with other work. Each step is a stored
// timer that the previous step commits, so it resumes after a crash.

// MigrationKey exists once the migration has begun, or was found to be unnecessary.
const MigrationKey = "z"

// migrationTarget is the id whose partition runs the migration.
const migrationTarget = ""

var migrationLimit = kv.Limit{Rows: 1024, Bytes: 1 << 20}

func (m *Machine) beginMigration() {
	if !m.Owns(migrationTarget) {
		return
	}
	if _, begun := m.db.Get(MigrationKey); !begun {
		m.db.Insert(MigrationKey, nil)
		m.migrateRuns([]byte(kv.RunTable.Prefix()))
	}
}

// migrateRuns registers one page of runs, from the key start on, with their parents.
func (m *Machine) migrateRuns(start []byte) {
	rest := kv.PrefixRange(kv.RunTable.Prefix())
	rest.Start = string(start)
	rows, complete := m.db.Scan(rest, migrationLimit)
	for _, row := range rows {
		record := kv.Decode[protocol.Instance](row.Value)
		if parent := record.Parent.GetOrchestrationInstance(); parent != nil {
			hub, id, _ := strings.Cut(row.Key[1:len(row.Key)-1], "\x00")
			child := &protocol.Child{
				Instance:        id,
				ParentExecution: parent.ExecutionId.GetValue(),
				Created:         record.Created,
			}
			m.prefetchTarget(Ref{Hub: hub, ID: parent.InstanceId})
			m.sendMessage(Ref{Hub: hub, ID: parent.InstanceId}, &protocol.Message_EarlierChild{EarlierChild: child})
		}
	}
	if !complete {
		next := &protocol.Message_MigrateRuns{MigrateRuns: []byte(kv.NextKey(rows[len(rows)-1].Key))}
		m.addTimer(m.now.Add(time.Millisecond), &protocol.Message{Target: migrationTarget, Body: next})
	}
}
