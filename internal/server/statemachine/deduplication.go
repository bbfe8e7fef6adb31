package statemachine

import (
	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/statemachine/kv"
	"github.com/perdure-dev/perdure/internal/server/statemachine/records"
)

// getDeduplicationRecord returns nil for an expired record, even if it is still stored.
func (m *Machine) getDeduplicationRecord(key string) (_ *protocol.DeduplicationRecord, stored bool) {
	data, stored := m.db.Get(key)
	if !stored {
		return nil, false
	}
	if record := kv.Decode[protocol.DeduplicationRecord](data); record.ExpiresAt > m.now.UnixNano() {
		return record, true
	}
	return nil, true
}

func (m *Machine) getDeduplicationExpiry() int64 { return m.now.Add(m.config.DedupWindow).UnixNano() }

func (m *Machine) putDeduplicationRecord(key string, record *protocol.DeduplicationRecord, stored bool) {
	record.ExpiresAt = m.getDeduplicationExpiry()
	m.db.Set(key, kv.Encode(record), stored)
	m.newDeduplicationKeys = append(m.newDeduplicationKeys, []byte(key))
	m.lastExpiry = max(m.lastExpiry, m.getDeduplicationExpiry())
}

// scheduleDeduplicationExpiry sets one timer for all deduplication records of a commit, which saves an index entry
// for each.
func (m *Machine) scheduleDeduplicationExpiry() {
	if len(m.newDeduplicationKeys) > 0 {
		m.addTimer(records.ToTimestamp(m.lastExpiry).AsTime(), newExpiryMessage(m.newDeduplicationKeys))
		m.newDeduplicationKeys, m.lastExpiry = clearSlice(m.newDeduplicationKeys), 0
	}
}

func newExpiryMessage(keys [][]byte) *protocol.Message {
	return &protocol.Message{
		Target: kv.ParseDeduplicationTarget(keys[0]),
		Body:   &protocol.Message_DeduplicationExpiry{DeduplicationExpiry: &protocol.DeduplicationExpiry{Keys: keys}},
	}
}

// expireDeduplicationRecords keeps a record that was written again after it expired. It forwards the keys whose
// partitions now belong to another node.
func (m *Machine) expireDeduplicationRecords(f *protocol.DeduplicationExpiry) {
	var own []string
	var foreign [][]byte
	for _, key := range f.Keys {
		if m.Owns(kv.ParseDeduplicationTarget(key)) {
			own = append(own, string(key))
			m.db.Prefetch(own[len(own)-1])
		} else {
			foreign = append(foreign, key)
		}
	}
	for _, key := range own {
		if record, _ := m.getDeduplicationRecord(key); record == nil {
			m.db.Delete(key)
		}
	}
	if len(foreign) > 0 {
		m.routeMessage(newExpiryMessage(foreign))
	}
}
