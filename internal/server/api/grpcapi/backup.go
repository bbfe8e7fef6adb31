package grpcapi

import (
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/protocol/services"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

const (
	// backupSendTimeout bounds how long a client can stop reading, since a backup's snapshot pins the store's files.
	backupSendTimeout = 10 * time.Minute
	// healthPollInterval is how often a blocked send checks that the node still serves.
	healthPollInterval = 100 * time.Millisecond
)

var errBackupNeedsAllHubs = protocol.NewError(protocol.CodePermissionDenied,
	"a backup holds every task hub, so it needs a token that is not limited to one")

// Backup streams the whole store. The backup is complete only if the stream ends with OK.
// authenticate has checked that the token covers all hubs.
func (s *linkService) Backup(_ *emptypb.Empty, stream services.Link_BackupServer) error {
	rows := &protocol.Rows{FormatVersion: storage.FormatVersion}
	var buffer []byte // backs the keys and values in rows
	copyToBuffer := func(data []byte) []byte {
		buffer = append(buffer, data...)
		return buffer[len(buffer)-len(data):]
	}
	err := s.node.Backup(stream.Context(), func(key, value []byte) error {
		rows.Keys = append(rows.Keys, copyToBuffer(key))
		rows.Values = append(rows.Values, copyToBuffer(value))
		if len(buffer) < protocol.FrameBytes {
			return nil
		}
		if err := s.sendWhileServing(stream, rows); err != nil {
			return err
		}
		rows.Keys, rows.Values, buffer = rows.Keys[:0], rows.Values[:0], buffer[:0]
		return nil
	})
	if err != nil {
		return err
	}
	return stream.Send(rows) // even with no rows, since it carries the format version
}

// sendWhileServing sends rows, but returns early if the engine stops or its store fails: the store
// can be neither closed nor reopened during a scan. A send that is still blocked ends with the stream.
func (s *linkService) sendWhileServing(stream services.Link_BackupServer, rows *protocol.Rows) error {
	sendResult := make(chan error, 1)
	go func() { sendResult <- stream.Send(rows) }()
	ticker := time.NewTicker(healthPollInterval)
	defer ticker.Stop()
	for startTime := time.Now(); time.Since(startTime) < backupSendTimeout; {
		if err := s.node.Err(); err != nil {
			return protocol.NewError(protocol.CodeUnavailable, err.Error())
		}
		select {
		case err := <-sendResult:
			return err
		case <-ticker.C:
		}
	}
	return protocol.Errorf(protocol.CodeAborted, "backup aborted: the client read nothing for %v", backupSendTimeout)
}
