package main

import "github.com/perdure-dev/perdure"

// Counter counts the processed events.
type Counter struct {
	CurrentCount int64 `json:"currentCount"`
}

// The counter's entity, its operations, and the one key that the pipeline uses.
var (
	Counters   = perdure.NewEntity[Counter]("ProcessedNeoEventCounter")
	Add        = perdure.NewOp[perdure.None, perdure.None](Counters, "Add")
	Get        = perdure.NewOp[perdure.None, int64](Counters, "Get")
	Reset      = perdure.NewOp[perdure.None, perdure.None](Counters, "Reset")
	CounterKey = Counters.Key("counter")
)

// Add increments the count.
func (c *Counter) Add() { c.CurrentCount++ }

// Get returns the count.
func (c *Counter) Get() int64 { return c.CurrentCount }

// Reset sets the count to 0.
func (c *Counter) Reset() { c.CurrentCount = 0 }
