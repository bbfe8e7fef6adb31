package protocol

import (
	"strings"
	"unicode/utf8"
)

const (
	// MaxFailureBytes bounds a failure with its causes. Every attempt of a retried call adds one to the history.
	MaxFailureBytes = 64 << 10
	// Other languages' decoders stop at a hundred nested messages.
	maxFailureDepth = 64

	truncationMark = "... [truncated]"
)

// TruncateFailure returns failure if it fits in maxBytes and MaxFailureBytes, and otherwise a
// copy that does. The copy keeps what callers and retry policies match on: the error types and
// IsNonRetriable. It has the beginning of each message and stack trace, and no properties.
func TruncateFailure(failure *TaskFailureDetails, maxBytes int) *TaskFailureDetails {
	maxBytes = min(maxBytes, MaxFailureBytes)
	var chain []*TaskFailureDetails
	for cause := failure; cause != nil && len(chain) <= maxFailureDepth; cause = cause.InnerFailure {
		chain = append(chain, cause)
	}
	if len(chain) <= maxFailureDepth && failure.SizeVT() <= maxBytes {
		return failure
	}
	chain = chain[:min(len(chain), maxFailureDepth)]
	const minTextBytes = 64
	for textBytes := maxBytes; ; {
		truncated := copyFailureChain(chain, max(textBytes, minTextBytes))
		switch {
		case truncated.SizeVT() <= maxBytes:
			return truncated
		case textBytes > minTextBytes:
			textBytes = textBytes * 3 / 4
		case len(chain) > 1:
			chain = chain[:len(chain)-1]
		default:
			return truncated
		}
	}
}

func copyFailureChain(chain []*TaskFailureDetails, textBytes int) (first *TaskFailureDetails) {
	const maxTypeBytes = 1 << 10
	next := &first
	for _, cause := range chain {
		*next = &TaskFailureDetails{
			ErrorType:      TruncateText(cause.ErrorType, maxTypeBytes),
			ErrorMessage:   TruncateText(cause.ErrorMessage, textBytes),
			StackTrace:     Optional(TruncateText(cause.StackTrace.GetValue(), textBytes)),
			IsNonRetriable: cause.IsNonRetriable,
		}
		next = &(*next).InnerFailure
	}
	return first
}

// TruncateText returns text if it fits in maxBytes, and otherwise its beginning, cut between
// two characters and marked as truncated. maxBytes must be at least 16.
func TruncateText(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	end := maxBytes - len(truncationMark)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + truncationMark
}

// Quotes reports whether the failure's message contains that of other, as it does after wrapping.
func (f *TaskFailureDetails) Quotes(other *TaskFailureDetails) bool {
	// Either may have been truncated, so only the beginning counts.
	const comparedBytes = 256
	quoted := other.GetErrorMessage()
	return quoted != "" && strings.Contains(f.GetErrorMessage(), quoted[:min(len(quoted), comparedBytes)])
}
