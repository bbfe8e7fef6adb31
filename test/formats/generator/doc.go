// Package generator writes the in-flight samples of a released format.
// The script generate.sh in the parent directory copies it into the released commit and runs it there.
package generator
