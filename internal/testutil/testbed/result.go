package testbed

import (
	"iter"
	"testing"
)

// Result holds the two return values of a call, so that one expression can check them.
type Result[T any] struct {
	Value T
	Err   error
}

// NewResult wraps the return values of a call: NewResult(client.Purge(ctx, id)).AssertValue(t, 1).
func NewResult[T any](value T, err error) Result[T] { return Result[T]{Value: value, Err: err} }

// Must returns Value. It stops the test if Err is not nil.
func (r Result[T]) Must(t testing.TB) T {
	t.Helper()
	Must(t, r.Err)
	return r.Value
}

// AssertValue checks that Err is nil and that Value is deeply equal to expected.
func (r Result[T]) AssertValue(t testing.TB, expected T) {
	t.Helper()
	AssertEqual(t, r.Must(t), expected)
}

// AssertErrorIs applies [AssertErrorIs] to Err.
func (r Result[T]) AssertErrorIs(t testing.TB, target error, values ...string) {
	t.Helper()
	AssertErrorIs(t, r.Err, target, values...)
}

// AssertError applies [AssertError] to Err.
func (r Result[T]) AssertError(t testing.TB, values ...string) {
	t.Helper()
	AssertError(t, r.Err, values...)
}

// AssertError is [AssertErrorIs] for an error that has no sentinel: err must not be nil.
func AssertError(t testing.TB, err error, values ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, expected one that contains %q", values)
	}
	AssertContains(t, err.Error(), values...)
}

// Collect returns getField of each of rows. It stops the test on an error.
func Collect[T, F any](t testing.TB, rows iter.Seq2[T, error], getField func(T) F) (fields []F) {
	t.Helper()
	for row, err := range rows {
		Must(t, err)
		fields = append(fields, getField(row))
	}
	return fields
}
