package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"sync"
)

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// pour copies until from ends or ctx does.
func pour(ctx context.Context, to io.Writer, from io.Reader) error {
	buffer := buffers.Get().(*[256 << 10]byte)
	defer buffers.Put(buffer)
	// The struct hides a file's ReadFrom, which would make a buffer of its own.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return from.Read(p)
	}), buffer[:])
	return err
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

func writeFile(ctx context.Context, path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return cmp.Or(pour(ctx, file, content), file.Close())
}

// hashFile returns a file's SHA-256, and feeds the file to others in the same pass.
func hashFile(ctx context.Context, path string, others ...io.Writer) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	err = pour(ctx, io.MultiWriter(append(others, sum)...), file)
	return hex.EncodeToString(sum.Sum(nil)), err
}
