package tree

import (
	"fmt"
	"io"
)

// chunkSize keeps a chunk in the processor's cache from read through hash to write.
const chunkSize = 512 << 10

// A chunker gathers one file's bytes in a buffer, and hands each chunk to a hash and then to emit.
type chunker struct {
	entry  *Entry
	buffer []byte
	hash   io.Writer
	emit   func(chunk []byte) error

	offset int64 // of the chunk that is being filled
	filled int
}

// fill reads the file through from, unless it is a generated one.
func (c *chunker) fill(from io.ReaderAt) error {
	if c.entry.generate != nil {
		return c.generate()
	}
	for c.offset < c.entry.Size {
		chunk := c.chunk()
		if n, err := from.ReadAt(chunk, c.offset); n < len(chunk) {
			if c.entry.origin != nil {
				return c.entry.origin.failure("read", err)
			}
			return err
		}
		if err := c.pass(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (c *chunker) generate() error {
	if c.entry.hashed {
		return fmt.Errorf("%s can be made only once", c.entry.Name)
	}
	if err := c.entry.generate(c); err != nil {
		return err
	}
	if c.offset < c.entry.Size {
		return fmt.Errorf("%s is shorter than was planned", c.entry.Name)
	}
	return nil
}

func (c *chunker) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		if c.offset == c.entry.Size {
			return written, fmt.Errorf("%s is longer than was planned", c.entry.Name)
		}
		chunk := c.chunk()
		copied := copy(chunk[c.filled:], data[written:])
		written += copied
		c.filled += copied
		if c.filled == len(chunk) {
			err = c.pass(chunk)
		}
	}
	return written, err
}

func (c *chunker) chunk() []byte {
	chunk := c.buffer[c.offset%int64(len(c.buffer)):]
	return chunk[:min(int64(len(chunk)), chunkSize, c.entry.Size-c.offset)]
}

func (c *chunker) pass(chunk []byte) error {
	c.offset += int64(len(chunk))
	c.filled = 0
	_, _ = c.hash.Write(chunk) // A hash takes every write.
	return c.emit(chunk)
}
