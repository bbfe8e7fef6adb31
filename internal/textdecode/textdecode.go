// Package textdecode converts files and messages to UTF-8 without replacing any character.
package textdecode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// DecodeBOM removes a byte order mark from data, and converts UTF-16 to UTF-8. Windows tools often
// write both. Malformed UTF-16 is an error. Any other data is returned without validation.
func DecodeBOM(data []byte) ([]byte, error) {
	if units, found := bytes.CutPrefix(data, []byte("\xFF\xFE")); found {
		return decodeUTF16(units, binary.LittleEndian)
	}
	if units, found := bytes.CutPrefix(data, []byte("\xFE\xFF")); found {
		return decodeUTF16(units, binary.BigEndian)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}

func decodeUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	const bomBytes, unitBytes = 2, 2
	if len(data)%unitBytes != 0 {
		return nil, errors.New("invalid UTF-16: odd number of bytes")
	}
	decoded := make([]byte, 0, len(data))
	for offset := 0; offset < len(data); offset += unitBytes {
		character := rune(order.Uint16(data[offset:]))
		if utf16.IsSurrogate(character) {
			var lowSurrogate rune
			if offset+unitBytes < len(data) {
				lowSurrogate = rune(order.Uint16(data[offset+unitBytes:]))
			}
			if character = utf16.DecodeRune(character, lowSurrogate); character == utf8.RuneError {
				return nil, fmt.Errorf("invalid UTF-16: unpaired surrogate at byte %d", bomBytes+offset)
			}
			offset += unitBytes
		}
		decoded = utf8.AppendRune(decoded, character)
	}
	return decoded, nil
}
