//go:build !linux

package agent

import "golang.org/x/sys/unix"

func syncDisks() error { return unix.Sync() }
