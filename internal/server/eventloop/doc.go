// Package eventloop runs the loop around the state machine: apply, commit, release.
//
// One goroutine takes all queued requests and applies them. A second commits the merged writes while
// the first continues, so one fsync serves every request that arrived during the previous one (group
// commit). No reply or task is released before the commit that it depends on, except orchestration
// tasks, which have no side effects.
//
// A node has one loop, whether it owns a whole store or some partitions of a shared one.
package eventloop
