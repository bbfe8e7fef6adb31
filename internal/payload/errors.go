package payload

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Length limits in bytes for the parts of an error message.
const (
	maxExcerptLength = 48
	maxPathLength    = 200
	maxCauseLength   = 240
)

// pathError is an error at a path inside a value. Recursive functions add
// segments while they return, so the success path never builds a path.
type pathError struct {
	reversedSegments []string
	cause            error
}

func (e *pathError) Error() string {
	cause := truncateText(e.cause.Error(), maxCauseLength)
	if len(e.reversedSegments) == 0 {
		return cause
	}
	return e.formatPath() + ": " + cause
}

func (e *pathError) Unwrap() error { return e.cause }

func (e *pathError) formatPath() string {
	var path strings.Builder
	for _, segment := range slices.Backward(e.reversedSegments) {
		path.WriteString(segment)
	}
	return truncateText(strings.TrimPrefix(path.String(), "."), maxPathLength)
}

// newPathError returns an error with an empty path. It is required for a cause
// that user code created, because the message of such a cause has no length limit.
func newPathError(cause error) *pathError {
	return &pathError{cause: cause}
}

// prependSegment adds segment to the start of the path of err, which must not
// be nil. It modifies err, so cached errors must be wrapped first.
func prependSegment(segment string, err error) error {
	located, ok := err.(*pathError) //nolint:errorlint // A wrapped pathError has its own, complete path.
	if !ok {
		located = newPathError(err)
	}
	located.reversedSegments = append(located.reversedSegments, segment)
	return located
}

func prependIndex(index int, err error) error {
	return prependSegment("["+strconv.Itoa(index)+"]", err)
}

func prependName(name string, err error) error {
	needsQuotes := name == "" || len(name) > maxExcerptLength || strings.ContainsFunc(name, func(r rune) bool {
		return !isIdentifierRune(r)
	})
	if needsQuotes {
		return prependSegment("["+quoteExcerpt(name)+"]", err)
	}
	return prependSegment("."+name, err)
}

func isIdentifierRune(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r)
}

// formatExcerpt shortens JSON text for an error message.
func formatExcerpt(text string) string {
	return truncateText(text, maxExcerptLength)
}

// quoteExcerpt shortens and quotes a Go string for an error message.
func quoteExcerpt(text string) string {
	return strconv.Quote(formatExcerpt(text))
}

// truncateText returns valid UTF-8: at most maxLength bytes of text, followed
// by an ellipsis if text is longer.
func truncateText(text string, maxLength int) string {
	if len(text) > maxLength {
		end := maxLength
		for end > 0 && !utf8.RuneStart(text[end]) {
			end--
		}
		text = text[:end] + "..."
	}
	return strings.ToValidUTF8(text, "\ufffd")
}
