package tree

import "io"

// A Copier does for one file after another what Entry.WriteTo does, with one buffer and the last folder kept open.
type Copier struct{ reader *reader }

// Copy writes a file's bytes to w, and sets its sum.
func (c *Copier) Copy(w io.Writer, file *Entry) error {
	if c.reader == nil {
		c.reader = newReader(chunkSize / 4)
	}
	return c.reader.read(file, c.reader.buffer, func(chunk []byte) error {
		_, err := w.Write(chunk)
		return err
	})
}

// Close closes the folder. The Copier can be used again.
func (c *Copier) Close() {
	if c.reader != nil {
		c.reader.close()
	}
}
