package sdkerrors

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// Encoder converts errors to failure details.
type Encoder struct {
	// Inspect returns the fields of err if err itself is a *perdure.Failure. That type is public, so
	// this package cannot import it. Nil recognizes no such type.
	Inspect func(err error) (Details, bool)
}

// Encode takes the error type from the first named error that err wraps, and lists the other named
// errors as causes, so that errors.Is still matches each of them after decoding. err must not be nil.
func (e Encoder) Encode(err error) *protocol.TaskFailureDetails {
	var chain causeChain
	Walk(err, func(wrapped error) { e.collectCause(&chain, wrapped) })
	if len(chain.causes) == 0 {
		chain.add(Details{Type: protocol.PlainFailure})
	}
	for index, cause := range chain.causes[1:] {
		chain.causes[index].InnerFailure = cause
	}
	failure := chain.causes[0]
	failure.ErrorMessage = ToValidUTF8(err.Error())
	failure.IsNonRetriable = chain.permanent
	return protocol.TruncateFailure(failure, protocol.MaxFailureBytes)
}

func (e Encoder) collectCause(chain *causeChain, err error) {
	if name, found := GetTypeName(err); found {
		chain.add(Details{Type: name, Message: name})
	}
	switch typed := err.(type) { //nolint:errorlint // Walk unwraps
	case permanentError:
		chain.permanent = true
	case Details:
		chain.add(typed)
	}
	if e.Inspect != nil {
		if details, found := e.Inspect(err); found {
			chain.add(details)
		}
	}
}

// CallRecovering calls handler and converts a panic to an error. If err is not nil, failure is its encoding.
func (e Encoder) CallRecovering(handler func() error) (failure *protocol.TaskFailureDetails, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Details{
				Type:    protocol.PanicFailure,
				Message: fmt.Sprint("panic: ", cause),
				Stack:   string(debug.Stack()),
			}
			failure = e.Encode(err)
		}
	}()
	if err = handler(); err != nil {
		return e.Encode(err), err // before the deferred recover, since the methods of err can panic too
	}
	return nil, nil
}

const maxCauses = 32

type causeChain struct {
	causes    []*protocol.TaskFailureDetails
	permanent bool
}

// add keeps one cause of each type, so that joining a thousand failures does not nest a thousand deep.
func (c *causeChain) add(details Details) {
	c.permanent = c.permanent || details.Permanent
	hasSameType := func(cause *protocol.TaskFailureDetails) bool { return cause.ErrorType == details.Type }
	if len(c.causes) >= maxCauses || slices.ContainsFunc(c.causes, hasSameType) {
		return
	}
	c.causes = append(c.causes, &protocol.TaskFailureDetails{
		ErrorType:    ToValidUTF8(details.Type),
		ErrorMessage: ToValidUTF8(details.Message),
		StackTrace:   protocol.Optional(ToValidUTF8(details.Stack)),
	})
}

// ToValidUTF8 replaces invalid bytes in text, because SDKs for other languages reject a whole message for one.
func ToValidUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
