package testbed

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// AssertEqual fails the test unless actual and expected are deeply equal.
func AssertEqual[T any](t testing.TB, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}

// AssertContains fails the test unless text contains each of substrings.
func AssertContains(t testing.TB, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("%q is missing from: %s", substring, text)
		}
	}
}

// AssertErrorIs stops the test unless errors.Is matches err with target. The message must also
// contain each of values: pass the ids, names and limits that it must name, not its phrases.
func AssertErrorIs(t testing.TB, err, target error, values ...string) {
	t.Helper()
	if err == nil || !errors.Is(err, target) {
		t.Fatalf("got the error %v, expected %v", err, target)
	}
	AssertContains(t, err.Error(), values...)
}

// AssertCode is [AssertErrorIs] for a protocol.Error with this code.
func AssertCode(t testing.TB, err error, expected protocol.Code, values ...string) {
	t.Helper()
	if code := protocol.GetCode(err); err == nil || code != expected {
		t.Fatalf("got the error %v with the code %d, expected the code %d", err, code, expected)
	}
	AssertContains(t, err.Error(), values...)
}
