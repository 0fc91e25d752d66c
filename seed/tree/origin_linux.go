package tree

import "golang.org/x/sys/unix"

// onlyToSearch opens a folder without the filesystem setting up to list it.
const onlyToSearch = unix.O_PATH
