package main

import (
	"testing"

	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

// BenchmarkCommands times whole processes, as a shell would.
func BenchmarkCommands(b *testing.B) {
	server, program := testbed.StartServer(b), testbed.Build(b, "cmd/perdure")
	testbed.StartWorker(b, testbed.Dial(b, server.GRPC), newBaseApp())
	for _, args := range [][]string{
		{"instances", "start", "echo", `"hello"`, "--wait"},
		{"entities", "call", "Counter", "c", "add", "1"},
		{"instances", "list"},
	} {
		b.Run(args[1], func(b *testing.B) {
			for b.Loop() {
				cmd := testbed.Command(b, program, append(args, "--endpoint", server.GRPC)...)
				if output, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, output)
				}
			}
		})
	}
}
