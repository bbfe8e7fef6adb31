package sdkerrors

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
)

func TestEncodeListsEachErrorTypeOnce(t *testing.T) {
	for name, testCase := range map[string]struct {
		err           error
		expectedTypes []string
		permanent     bool
	}{
		"plain":   {err: errors.New("x"), expectedTypes: []string{protocol.PlainFailure}},
		"wrapped": {err: fmt.Errorf("x: %w", Declared("A")), expectedTypes: []string{"A"}},
		"joined": {
			err:           errors.Join(Declared("A"), Declared("B"), Declared("A")),
			expectedTypes: []string{"A", "B"},
		},
		"invalid": {
			err:           MarkInvalid(Declared("A")),
			expectedTypes: []string{protocol.InvalidFailure, "A"},
			permanent:     true,
		},
	} {
		failure := Encoder{}.Encode(testCase.err)
		var types []string
		for cause := failure; cause != nil; cause = cause.InnerFailure {
			types = append(types, cause.ErrorType)
		}
		if !slices.Equal(types, testCase.expectedTypes) || failure.IsNonRetriable != testCase.permanent {
			t.Errorf("%s: got %v, expected %+v", name, failure, testCase)
		}
	}
}

func TestCallRecoveringEncodesPanicWithStack(t *testing.T) {
	failure, err := Encoder{}.CallRecovering(func() error { panic("oops") })
	if err == nil || failure.ErrorType != protocol.PanicFailure || failure.ErrorMessage != "panic: oops" {
		t.Fatalf("got %v, %v; expected a panic failure", failure, err)
	}
	if stack := failure.StackTrace.GetValue(); !strings.Contains(stack, t.Name()) {
		t.Errorf("the stack lacks the panicking function: %s", stack)
	}
}
