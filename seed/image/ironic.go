package image

import (
	"bufio"
	"context"
	"encoding/base64"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"cfgdrive/internal/diag"
)

// IronicLimit is the largest image that Ironic takes, measured unpacked.
const IronicLimit = 64 << 20

func checkIronicLabel(label string) error {
	if label != "config-2" {
		return diag.Errorf(diag.Pos{}, "Ironic takes only the config-2 layout").Fix("remove layout")
	}
	return nil
}

// writeIronic writes an ISO, gzipped and in base64.
func writeIronic(ctx context.Context, image io.WriterAt, content Content) (int64, error) {
	var unpacked ironicImage
	if _, err := writeISO(ctx, &unpacked, content); err != nil {
		return 0, err
	}
	text := io.NewOffsetWriter(image, 0)
	if err := unpacked.encode(text); err != nil {
		return 0, err
	}
	return text.Seek(0, io.SeekCurrent)
}

// ironicImage gathers an image in memory, since it is not written in order.
type ironicImage struct {
	mutex sync.Mutex
	image []byte
}

// WriteAt refuses to grow the image past IronicLimit.
func (i *ironicImage) WriteAt(data []byte, offset int64) (int, error) {
	end := offset + int64(len(data))
	if end > IronicLimit {
		return 0, diag.Errorf(diag.Pos{}, "the drive is larger than Ironic's limit of %d MiB", IronicLimit>>20).
			Fix("pack less, or attach an ISO as virtual media")
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.image = append(i.image, make([]byte, max(0, int(end)-len(i.image)))...)
	return copy(i.image[offset:], data), nil
}

func (i *ironicImage) encode(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	text := base64.NewEncoder(base64.StdEncoding, buffered)
	packed := gzip.NewWriter(text)
	if _, err := packed.Write(i.image); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	if err := text.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}
