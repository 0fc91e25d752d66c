package node

import (
	"cmp"
	"os"
)

// ScratchBase holds a node's files while it runs. It is not /tmp, which is often in memory, as a disk can outgrow that.
func ScratchBase() string { return cmp.Or(os.Getenv("TMPDIR"), "/var/tmp") }
