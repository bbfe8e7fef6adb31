//go:build !unix

package pgtest

import "syscall"

func getUnprivilegedAttributes() *syscall.SysProcAttr { return nil }

func chownToServerUser(string) error { return nil }
