package cli

import (
	"bytes"
	"encoding/json"
	"os"
)

// payload is never decoded, so that large integers stay exact. Other SDKs can
// send one that is not JSON, which MarshalJSON encodes as a JSON string.
type payload string

func (p payload) MarshalJSON() ([]byte, error) {
	switch {
	case p == "":
		return []byte("null"), nil
	case json.Valid([]byte(p)):
		return []byte(p), nil
	}
	text, err := encodeJSON(string(p))
	return []byte(text), err
}

func (p payload) formatCompact() string {
	var out bytes.Buffer
	if json.Compact(&out, []byte(p)) != nil {
		return string(p)
	}
	return out.String()
}

// formatIndented indents JSON that is longer than 60 bytes.
func (p payload) formatIndented() string {
	text := p.formatCompact()
	if len(text) <= 60 {
		return text
	}
	return indentJSON(text)
}

// printResult prints a result or a state without a label, so that a script can parse it.
func (s *session) printResult(p payload) error {
	switch {
	case s.JSON:
		return printJSON(p)
	case p == "":
		return nil
	case isTerminal(os.Stdout):
		return printLines(p.formatIndented())
	default:
		return printLines(p.formatCompact())
	}
}
