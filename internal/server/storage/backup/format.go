// Package backup writes, checks and restores backup files. Later releases must
// read what this one writes; docs/backup.md describes the layout.
package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/perdure-dev/perdure/internal/protocol"
	"github.com/perdure-dev/perdure/internal/server/storage"
)

const (
	// Later layouts must keep this first line, so that this build can name their versions.
	headerFormat  = "Perdure backup %d, store format %d\n"
	layoutVersion = 1
	// maxBlockBytes is a store's limit for one commit, and therefore exceeds the size of any row.
	maxBlockBytes = 1 << 30
)

// Errors for an invalid backup file. Match them with [errors.Is].
var (
	ErrTruncated = errors.New("the backup is truncated")
	ErrCorrupt   = errors.New("the backup is damaged")
)

// checksum is a running CRC-32C of all preceding bytes of the file, except the earlier checksums. It therefore also
// detects a missing or reordered block.
type checksum uint32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (c *checksum) add(data []byte) uint32 {
	*c = checksum(crc32.Update(uint32(*c), castagnoli, data))
	return uint32(*c)
}

// writer writes one block for each message. out retains a write error until the next Flush.
type writer struct {
	out         *bufio.Writer
	sum         checksum
	wroteHeader bool
	block       []byte
}

func (w *writer) writeRows(rows *protocol.Rows) error {
	if len(rows.Keys) != len(rows.Values) {
		return fmt.Errorf("the server sent %d keys with %d values", len(rows.Keys), len(rows.Values))
	}
	if !w.wroteHeader {
		header := fmt.Appendf(nil, headerFormat, layoutVersion, rows.FormatVersion)
		w.sum.add(header)
		_, _ = w.out.Write(header)
		w.wroteHeader = true
	}
	if len(rows.Keys) == 0 { // an empty block would end the file
		return nil
	}
	w.block = w.block[:0]
	for i, key := range rows.Keys {
		w.block = appendField(appendField(w.block, key), rows.Values[i])
	}
	return w.writeBlock(w.block)
}

func appendField(block, field []byte) []byte {
	return append(binary.AppendUvarint(block, uint64(len(field))), field...)
}

// writeBlock gives the length its own checksum, so that a reader never allocates for a corrupt length.
func (w *writer) writeBlock(block []byte) error {
	for _, part := range [][]byte{binary.BigEndian.AppendUint32(nil, uint32(len(block))), block} {
		_, _ = w.out.Write(part)
		_, _ = w.out.Write(binary.BigEndian.AppendUint32(nil, w.sum.add(part)))
	}
	return w.out.Flush()
}

type reader struct {
	in           *bufio.Reader
	sum          checksum
	offset       int64
	storeVersion int
}

func newReader(in io.Reader) (*reader, error) {
	r := &reader{in: bufio.NewReader(in)}
	header, err := r.in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	var layout int
	_, _ = fmt.Sscanf(string(header), headerFormat, &layout, &r.storeVersion) // the comparison below is stricter
	const newer = "the backup has %s version %d, but this build reads up to version %d; upgrade Perdure"
	switch {
	case layout < 1 || r.storeVersion < 1 || string(header) != fmt.Sprintf(headerFormat, layout, r.storeVersion):
		return nil, errors.New("the file is not a Perdure backup, or its first line is truncated or damaged")
	case layout > layoutVersion:
		return nil, fmt.Errorf(newer, "file layout", layout, layoutVersion)
	case r.storeVersion > storage.FormatVersion:
		return nil, fmt.Errorf(newer, "store format", r.storeVersion, storage.FormatVersion)
	}
	r.sum.add(header)
	r.offset = int64(len(header))
	return r, nil
}

// readBlock returns the rows of the next block, or no rows at the end of a complete file.
func (r *reader) readBlock() ([]storage.Write, error) {
	length, err := r.readVerified(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length)
	if size > maxBlockBytes {
		return nil, r.newCorruptionError(fmt.Sprintf("block size %d exceeds %d", size, maxBlockBytes))
	}
	block, err := r.readVerified(int(size))
	if err != nil {
		return nil, err
	}
	if size == 0 {
		return nil, r.requireEnd()
	}
	var writes []storage.Write
	for len(block) > 0 {
		key, rest, hasKey := cutField(block)
		value, rest, hasValue := cutField(rest)
		if !hasKey || !hasValue {
			return nil, r.newCorruptionError("a row extends past its block")
		}
		if len(key) == 0 {
			return nil, r.newCorruptionError("a row has an empty key")
		}
		writes = append(writes, storage.Write{Key: string(key), Value: value})
		block = rest
	}
	return writes, nil
}

func cutField(block []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(block)
	if n <= 0 || size > uint64(len(block)-n) {
		return nil, nil, false
	}
	return slices.Clip(block[n:][:size]), block[n:][size:], true
}

// readVerified reads size bytes, and verifies the checksum that follows them.
func (r *reader) readVerified(size int) ([]byte, error) {
	data := make([]byte, size+crc32.Size)
	n, err := io.ReadFull(r.in, data)
	r.offset += int64(n)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("%w: it ends after %d bytes", ErrTruncated, r.offset)
	case err != nil:
		return nil, err
	case r.sum.add(data[:size]) != binary.BigEndian.Uint32(data[size:]):
		return nil, r.newCorruptionError("checksum mismatch")
	}
	return data[:size], nil
}

func (r *reader) requireEnd() error {
	switch _, err := r.in.ReadByte(); {
	case err == nil:
		return r.newCorruptionError("trailing data after the end block")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

func (r *reader) newCorruptionError(reason string) error {
	return fmt.Errorf("%w: %s, at byte %d", ErrCorrupt, reason, r.offset)
}
