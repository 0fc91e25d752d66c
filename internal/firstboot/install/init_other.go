//go:build !linux

package install

// RunIfInit does nothing, as an installer's kernel is Linux.
func RunIfInit() {}
