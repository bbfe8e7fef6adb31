package textdecode_test

import (
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/textdecode"
)

func TestDecodeBOMConvertsToUTF8(t *testing.T) {
	for input, expected := range map[string]string{
		"":                              "",
		"plain":                         "plain",
		"\uFEFFcafé":                    "café",
		"\uFEFFcaf\xe9":                 "caf\xe9",
		"\xFF\xFEa\x00\x3D\xD8\x00\xDE": "a😀",
		"\xFE\xFF\x00a\xD8\x3D\xDE\x00": "a😀",
		"\xFF\xFE\xFD\xFF":              "\uFFFD",
	} {
		if actual, err := textdecode.DecodeBOM([]byte(input)); err != nil || string(actual) != expected {
			t.Errorf("DecodeBOM(%q) = %q, %v; expected %q", input, actual, err, expected)
		}
	}
}

func TestDecodeBOMRejectsMalformedUTF16(t *testing.T) {
	for input, expected := range map[string]string{
		"\xFF\xFEa\x00b":           "odd number of bytes",
		"\xFF\xFEa\x00\x3D\xD8":    "unpaired surrogate at byte 4",
		"\xFF\xFE\x3D\xD8a\x00":    "unpaired surrogate at byte 2",
		"\xFE\xFF\xDE\x00\xD8\x3D": "unpaired surrogate at byte 2",
	} {
		if _, err := textdecode.DecodeBOM([]byte(input)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("DecodeBOM(%q) returned %v; expected %q", input, err, expected)
		}
	}
}
