// Package integration has no code, only tests and benchmarks: the Go SDK and the
// engine together, as users use them, over every transport.
package integration
