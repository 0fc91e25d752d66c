//go:build !linux

package tree

const onlyToSearch = 0
