// Package fuzz has only tests. They check that a faulty or slow worker or client affects only its own tasks.
package fuzz
