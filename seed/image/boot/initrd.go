package boot

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"path"
	"strconv"
	"strings"

	"cfgdrive/internal/ondrive/align"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// maxInitrd is how much of one is searched, unpacked.
const maxInitrd = 2 << 30

// checkInitrds refuses a base whose initrd has the old label built in, and so would not find the medium.
func (m *mender) checkInitrds() {
	seen := map[int64]bool{}
	for i := range m.base.volume.Entries {
		entry := &m.base.volume.Entries[i]
		isInitrd := entry.Size > 0 && strings.Contains(path.Base(entry.Path), "initr")
		if len(m.label.spellings) == 0 || !isInitrd || seen[entry.Extents[0].Offset] {
			continue
		}
		seen[entry.Extents[0].Offset] = true
		if old := m.label.findInInitrd(bufio.NewReaderSize(entry.Open(m.base.image), 1<<16)); old != "" {
			m.refuse("the label must become %s, and %s has the old one, %q, built in", m.label.new, entry.Path, old)
		}
	}
}

// findInInitrd searches plain archives, such as microcode, and then the compressed one that follows them.
// What it cannot unpack it cannot search, which is no fault of the base.
func (r *relabeler) findInInitrd(initrd *bufio.Reader) string {
	const headerSize = 110 // of a cpio member
	for {
		switch start, _ := initrd.Peek(headerSize); {
		case len(start) < headerSize:
			return ""
		case start[0] == 0:
			_, _ = initrd.Discard(len(start) - len(bytes.TrimLeft(start, "\x00"))) // Peek has seen them.
		case bytes.HasPrefix(start, []byte("07070")):
			size, _ := strconv.ParseUint(string(start[54:62]), 16, 32)
			nameSize, _ := strconv.ParseUint(string(start[94:102]), 16, 32)
			memberSize := align.Up(headerSize+int64(nameSize), 4) + align.Up(int64(size), 4)
			if old := r.findInStream(io.LimitReader(initrd, memberSize)); old != "" {
				return old
			}
		default:
			return r.findInPacked(initrd, string(start))
		}
	}
}

func (r *relabeler) findInPacked(packed io.Reader, start string) string {
	var unpacked io.Reader
	var err error
	switch {
	case strings.HasPrefix(start, "\x1f\x8b"):
		unpacked, err = gzip.NewReader(packed)
	case strings.HasPrefix(start, "\xfd7zXZ"):
		unpacked, err = xz.NewReader(packed)
	case strings.HasPrefix(start, "\x28\xb5\x2f\xfd"):
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(packed)
		if err == nil {
			defer decoder.Close()
		}
		unpacked = decoder
	}
	if err != nil || unpacked == nil {
		return ""
	}
	return r.findInStream(io.LimitReader(unpacked, maxInitrd))
}

func (r *relabeler) findInStream(stream io.Reader) string {
	const overlap = 2 * contextSize
	window := make([]byte, 64<<10)
	for kept := 0; ; kept = copy(window, window[len(window)-overlap:]) {
		n, err := io.ReadFull(stream, window[kept:])
		seen := window[:kept+n]
		if err == nil { // The window's end is not the end of a word.
			seen = seen[:max(bytes.LastIndexAny(seen, "\n\x00 "), len(seen)-contextSize)]
		}
		if old := r.find(seen); old != "" || err != nil {
			return old
		}
	}
}
