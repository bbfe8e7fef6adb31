package postgres

import (
	"errors"
	"fmt"
	"time"

	"github.com/perdure-dev/perdure/internal/server/storage"
)

type table int

// In the order of the arguments of perdure.commit.
const (
	recordTable table = iota
	taskTable
	timerTable
	outboxTable
)

var tableNames = [...]string{recordTable: "records", taskTable: "tasks", timerTable: "timers", outboxTable: "posts"}

// getTable returns the table of key, which must not be empty.
func getTable(key string) table {
	switch key[0] {
	case storage.TaskTable:
		return taskTable
	case storage.TimerTable:
		return timerTable
	case storage.OutboxTable:
		return outboxTable
	}
	return recordTable
}

func (t table) listColumns() []string {
	if t == recordTable {
		return []string{"key", "value"}
	}
	return []string{"key", "value", "partition"}
}

// validateWrites checks the keys and partitions of writes, and returns their total size in bytes.
func validateWrites(writes []storage.Write, partitions int) (size int, err error) {
	for _, w := range writes {
		switch {
		case w.Key == "":
			return 0, errors.New("cannot write the empty key")
		case w.Delete:
		case len(w.Key) > storage.MaxKeyBytes:
			return 0, fmt.Errorf(
				"cannot write a key of %d bytes: PostgreSQL indexes at most %d",
				len(w.Key),
				storage.MaxKeyBytes,
			)
		case storage.IsPartitioned(w.Key):
			if err := checkPartition(w.Partition, partitions); err != nil {
				return 0, err
			}
		}
		size += len(w.Key) + len(w.Value)
	}
	return size, nil
}

func checkPartition(p, partitions int) error {
	if p < 0 || p >= partitions {
		return fmt.Errorf("has no partition %d: it has %d", p, partitions)
	}
	return nil
}

// computeTimeout returns the timeout of a call that transfers size bytes.
func computeTimeout(size int) time.Duration {
	const slowBytesPerSecond = 1 << 20
	return callTimeout + time.Duration(min(size, 1<<30)/slowBytesPerSecond)*time.Second
}
