package backup_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/api/auth"
	"github.com/perdure-dev/perdure/internal/server/api/grpcapi"
	"github.com/perdure-dev/perdure/internal/server/boot"
	"github.com/perdure-dev/perdure/internal/server/node"
	"github.com/perdure-dev/perdure/internal/server/storage"
	"github.com/perdure-dev/perdure/internal/server/storage/backup"
	"github.com/perdure-dev/perdure/internal/server/storage/pebble"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
	"github.com/perdure-dev/perdure/internal/transport"
)

// serveRecords serves a Pebble store of history records, each of 256 bytes that do not compress.
func serveRecords(b *testing.B, records int) (addr string) {
	s, err := pebble.Open(b.TempDir(), discardLogger)
	testbed.Must(b, err)
	random := rand.NewChaCha8([32]byte{})
	writes := make([]storage.Write, 1000)
	for first := 0; first < records; first += len(writes) {
		for i := range writes {
			writes[i] = storage.Write{Key: fmt.Sprintf("hdefault\x00%036d\x00", first+i), Value: make([]byte, 256)}
			_, _ = random.Read(writes[i].Value) // never fails
		}
		testbed.Must(b, s.Commit(writes))
	}
	n, err := node.Start(s, node.Config{Log: discardLogger})
	testbed.Must(b, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(b, err)
	server := grpcapi.NewServer(n, new(auth.Tokens), nil)
	go func() { _ = server.Serve(listener) }() // it returns when the server stops
	b.Cleanup(func() {
		server.Stop()
		testbed.Must(b, n.Close())
	})
	return listener.Addr().String()
}

// forEachSize calls run with the path of a backup, and with a function that writes that backup again.
func forEachSize(b *testing.B, run func(b *testing.B, path string, save func())) {
	for _, records := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(records, "_records"), func(b *testing.B) {
			target, path := transport.Target{Address: serveRecords(b, records)}, filepath.Join(b.TempDir(), "backup")
			source := func(visit func(*protocol.Rows) error) error {
				return transport.Backup(b.Context(), target, time.Minute, visit)
			}
			save := func() {
				testbed.Must(b, backup.Save(path, true, func(out io.Writer) error {
					_, err := backup.Write(out, source)
					return err
				}))
			}
			save()
			info, err := os.Stat(path)
			testbed.Must(b, err)
			b.SetBytes(info.Size())
			run(b, path, save)
		})
	}
}

// From the server's store, over gRPC on loopback, into a synced file.
func BenchmarkBackup(b *testing.B) {
	forEachSize(b, func(b *testing.B, _ string, save func()) {
		for b.Loop() {
			save()
		}
	})
}

func BenchmarkRestore(b *testing.B) {
	forEachSize(b, func(b *testing.B, path string, _ func()) {
		for b.Loop() {
			file, err := os.Open(path)
			testbed.Must(b, err)
			dir := b.TempDir()
			_, err = backup.Restore(b.Context(), file, boot.Store{Location: dir}, discardLogger)
			testbed.Must(b, errors.Join(err, file.Close()))
			b.StopTimer()
			testbed.Must(b, os.RemoveAll(dir))
			b.StartTimer()
		}
	})
}
