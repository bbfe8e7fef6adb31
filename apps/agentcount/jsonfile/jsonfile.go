// Package jsonfile reads user-edited JSON files.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxBytes = 1 << 20

// NewDecoder returns a decoder for the file at path, which may have comments, trailing commas and a byte order mark. An
// error gives the position but never the content, which could include a key.
func NewDecoder(path string) (*json.Decoder, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	standardJSON, err := hujson.Standardize(append(text, '\n')) // the newline ends a comment on the last line
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%s is not valid JSON: unexpected end of file", path)
	}
	if err != nil {
		var line, column int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
		return nil, fmt.Errorf(
			"%s is not valid JSON at line %d, column %d: check the commas and the straight double quotes",
			path,
			line,
			column,
		)
	}
	return json.NewDecoder(bytes.NewReader(standardJSON)), nil
}
