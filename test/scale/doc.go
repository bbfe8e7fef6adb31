// Package scale loads the real server, with default settings, far beyond its
// memory. Its benchmarks print time, CPU, memory and the latency of other work.
// They fail if a count of tasks, commits or bytes exceeds its budget; no time is bounded.
// They read the server's figures from /metrics and /proc, so they need Linux.
//
//	go test ./test/scale -run '^$' -bench . -benchtime 1x -timeout 1h
package scale
