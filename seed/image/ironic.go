package image

import (
	"bufio"
	"context"
	"encoding/base64"
	"io"
	"sync"
	"time"

	"github.com/klauspost/pgzip"

	"cfgdrive/internal/diag"
	"cfgdrive/seed/tree"
)

// IronicLimit is the largest image that Ironic takes, measured unpacked.
const IronicLimit = 64 << 20

func checkIronicLabel(label string) error {
	if label != "config-2" {
		return diag.Errorf(diag.Pos{}, "Ironic takes only the config-2 layout").Fix("remove layout")
	}
	return nil
}

// ironicRequestLimit is the largest request that Ironic's API takes by default. A drive given as a file is sent in one.
const ironicRequestLimit = 64 << 20

func checkIronic(root *tree.Entry, options CheckOptions, problems *diag.List) {
	checkISO(root, options, problems)
	count, size := root.Totals()
	if size > IronicLimit { // Writing refuses it.
		return
	}
	// An entry also has its records and its line in the manifest, and the request has more than the drive.
	const perEntry, rest = 128, 64 << 10
	encoded := func(content int64) int64 { return (content+int64(count)*perEntry)*4/3 + rest }
	if encoded(size) <= ironicRequestLimit {
		return
	}
	if sent := encoded(gzippedSize(root.Files())); sent > ironicRequestLimit {
		problems.Warnf(options.Pos, "encoded, the drive takes about %d MiB, and Ironic's API refuses a request of over %d",
			sent>>20, ironicRequestLimit>>20).
			Fix("pack less, or give Ironic the drive's URL from `cfgdrive serve`").Under("ironic-request-size")
	}
}

func gzippedSize(files []*tree.Entry) int64 {
	packed := io.NewOffsetWriter(Nowhere{}, 0)
	writer := pgzip.NewWriter(packed)
	var sealed int64
	for _, file := range files {
		switch {
		case file.IsGenerated(): // It is encrypted, so it does not shrink.
			sealed += file.Size
		case !file.Late:
			_, _ = file.WriteTo(writer) // Writing the image reports a file that cannot be read.
		}
	}
	writer.Close()
	size, _ := packed.Seek(0, io.SeekCurrent)
	return size + sealed
}

// writeIronic writes an ISO, gzipped and in base64.
func writeIronic(ctx context.Context, image io.WriterAt, content Content) (int64, error) {
	const perEntry, rest = 4 << 10, 1 << 20 // for records, padding and the late files
	count, size := content.Root.Totals()
	unpacked := ironicImage{image: make([]byte, 0, min(size+int64(count)*perEntry+rest, IronicLimit))}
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
	packed := pgzip.NewWriter(text)
	packed.ModTime = time.Unix(0, 0) // No time. pgzip would make a date in 2042 of the zero value.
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
