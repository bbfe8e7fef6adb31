// Package linearizability checks that each call and read on an entity takes effect once, atomically, between its
// invocation and its response, while real server processes are killed and frozen. It has only tests, which need Unix.
//
//	go test ./test/linearizability -v -kills 200 -timeout 1h
package linearizability
