package as4

import (
	"encoding/xml"
	"strings"
	"unicode/utf8"
)

func (p *parser) consumePrefix(prefix string) (found bool) {
	p.remaining, found = strings.CutPrefix(p.remaining, prefix)
	return found
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

func (p *parser) skipSpace() (skipped bool) {
	n := 0
	for n < len(p.remaining) && isSpace(p.remaining[n]) {
		n++
	}
	p.remaining = p.remaining[n:]
	return n > 0
}

// skipSpaceAndComments skips white space and comments. It stops at a malformed comment.
func (p *parser) skipSpaceAndComments() {
	for p.skipSpace(); strings.HasPrefix(p.remaining, "<!--"); p.skipSpace() {
		_, after, _ := strings.Cut(p.remaining[len("<!--"):], "--")
		if !strings.HasPrefix(after, ">") {
			return
		}
		p.remaining = after[1:]
	}
}

// readName reads an ASCII name with at most one prefix, and returns "" if there is none.
func (p *parser) readName() string {
	n := 0
	partStart := 0
	for ; n < len(p.remaining); n++ {
		c := p.remaining[n]
		letter := 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_'
		if c == ':' && partStart == 0 && n > 0 {
			partStart = n + 1
		} else if isNameChar := '0' <= c && c <= '9' || c == '-' || c == '.'; !letter && (!isNameChar || n == partStart) {
			break
		}
	}
	if n == partStart {
		return ""
	}
	name := p.remaining[:n]
	p.remaining = p.remaining[n:]
	return name
}

// unescape delegates entity and character references, which are rare in envelopes, to encoding/xml.
func unescape(raw string) (text string, ok bool) {
	if !strings.Contains(raw, "&") {
		return normaliseLines(raw), true
	}
	token, err := xml.NewDecoder(strings.NewReader(raw)).RawToken()
	data, ok := token.(xml.CharData)
	return string(data), ok && err == nil
}

func normaliseLines(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func hasOnlyXMLCharacters(s string) bool {
	var combinedBits byte
	for i := range len(s) {
		if s[i] < ' ' && !isSpace(s[i]) {
			return false
		}
		combinedBits |= s[i]
	}
	return combinedBits < utf8.RuneSelf ||
		utf8.ValidString(s) && !strings.Contains(s, "\uFFFE") && !strings.Contains(s, "\uFFFF")
}
