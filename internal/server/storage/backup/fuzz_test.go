package backup_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/server/storage/backup"
)

func FuzzAnyFile(f *testing.F) {
	for _, file := range []string{"", layout1Backup, layout1Backup[:50], layout1Backup + "x", "Perdure backup 2, store format 1\n", "Perdure backup 1, store format -1\n"} {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if _, err := backup.Check(t.Context(), strings.NewReader(file)); err != nil {
			return
		}
		for _, other := range []string{file[:len(file)-1], file + "\x00"} {
			if _, err := backup.Check(t.Context(), strings.NewReader(other)); err == nil {
				t.Errorf("both %q and %q pass as whole", file, other)
			}
		}
	})
}

// FuzzDamage writes arbitrary rows, which Check must accept, and then corrupts or truncates the file, which Check must
// reject.
func FuzzDamage(f *testing.F) {
	f.Add("a", "1", uint16(0), byte(1))
	f.Add("\x00", "", uint16(36), byte(0x80))
	f.Add("key\x00\xff", strings.Repeat("v", 300), uint16(200), byte(0xff))
	f.Fuzz(func(t *testing.T, key, value string, position uint16, flip byte) {
		file := []byte(
			writeBackup(t, newSource(1, []string{key + "1", value, key + "2", ""}, []string{key + "3", value})),
		)
		if records, err := backup.Check(t.Context(), bytes.NewReader(file)); records != 3 || err != nil {
			t.Fatalf("a whole file has %d records: %v", records, err)
		}
		at := int(position) % len(file)
		file[at] ^= max(flip, 1)
		for _, damaged := range [][]byte{file, file[:at]} {
			if _, err := backup.Check(t.Context(), bytes.NewReader(damaged)); err == nil {
				t.Errorf("damage at byte %d goes unnoticed in %q", at, damaged)
			}
		}
	})
}

// FuzzBlocks gives arbitrary content valid checksums. Check and Restore must agree on it.
func FuzzBlocks(f *testing.F) {
	for _, block := range []string{"\x01a\x011\x01b\x00", "\x01a", "\x00\x00", "\x01a\x00\x01a\x00", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "\x80"} {
		f.Add([]byte(block))
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		table := crc32.MakeTable(crc32.Castagnoli)
		file := []byte("Perdure backup 1, store format 1\n")
		sum := crc32.Checksum(file, table)
		for _, part := range [][]byte{binary.BigEndian.AppendUint32(nil, uint32(len(block))), block, make([]byte, 4), nil} {
			sum = crc32.Update(sum, table, part)
			file = binary.BigEndian.AppendUint32(append(file, part...), sum)
		}
		_, checked := backup.Check(t.Context(), bytes.NewReader(file))
		if checked != nil && strings.Contains(checked.Error(), "checksum") {
			t.Fatalf("the block was not reached: %v", checked)
		}
		dir := t.TempDir()
		if restored := restoreBackup(t, string(file), dir); (restored == nil) != (checked == nil) {
			t.Errorf("the check gives %v, and the restore %v", checked, restored)
		} else if restored != nil {
			assertEntries(t, dir)
		}
	})
}
