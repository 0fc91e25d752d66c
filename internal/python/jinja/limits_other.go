//go:build !unix

package jinja

import "time"

// processorTime is the clock's time here.
func processorTime() time.Duration { return time.Duration(time.Now().UnixNano()) }
