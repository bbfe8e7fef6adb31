package testbed

import (
	"testing"

	"google.golang.org/protobuf/proto"
)

// AssertProtoEqual fails the test unless actual and expected are equal messages. A nil message differs from an empty one.
func AssertProtoEqual[M proto.Message](t testing.TB, actual, expected M) {
	t.Helper()
	if !proto.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}
