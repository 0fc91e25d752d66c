package output

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"cfgdrive/internal/diag"
)

// IronicLimit is the largest image that Ironic takes, measured unpacked.
const IronicLimit = 64 << 20

// Ironic gathers an image, to be handed to Ironic gzipped and in base64.
type Ironic struct {
	mutex sync.Mutex
	image []byte
}

// WriteAt refuses to grow the image past IronicLimit.
func (i *Ironic) WriteAt(data []byte, offset int64) (int, error) {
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

// Encode writes the gathered image to w.
func (i *Ironic) Encode(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	text := base64.NewEncoder(base64.StdEncoding, buffered)
	packed := gzip.NewWriter(text)
	_, err := packed.Write(i.image)
	return cmp.Or(err, packed.Close(), text.Close(), buffered.Flush())
}
