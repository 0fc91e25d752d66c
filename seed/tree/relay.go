package tree

import "io"

// relayChunks is how many chunks a buffer must hold for a relay: one is being read, one hashed, and the rest wait.
const relayChunks = 4

// worthARelay is the size of a file that may keep one core busy after the others have finished.
const worthARelay = 16 << 20

// A relay hashes a large file's chunks on another core, while the next are read and written.
// Without it, adding a drive to a bootable ISO takes 40% longer.
type relay struct {
	chunks chan []byte
	done   chan struct{}
}

func newRelay(hash io.Writer) *relay {
	r := &relay{chunks: make(chan []byte, relayChunks-2), done: make(chan struct{})}
	go func() {
		defer close(r.done)
		for chunk := range r.chunks {
			_, _ = hash.Write(chunk) // A hash takes every write.
		}
	}()
	return r
}

// Write keeps the chunk until relayChunks-1 more have been written.
func (r *relay) Write(chunk []byte) (int, error) {
	r.chunks <- chunk
	return len(chunk), nil
}

func (r *relay) wait() {
	close(r.chunks)
	<-r.done
}
