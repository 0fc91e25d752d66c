package installer

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"

	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/internal/parallel"
)

// The initramfs is one cpio archive, gzipped in pieces that each hold whole members, which every kernel takes.
// So all cores can pack it, and only its last piece differs between drives.

// The modes of members.
const (
	modeFolder  = 0o040755
	modeFile    = 0o100644
	modeProgram = 0o100755
	modeDevice  = 0o020600
)

type member struct {
	path string
	mode int
	data []byte
}

func firstOfInitramfs(init []byte) []byte {
	return gzipped(
		member{"dev", modeFolder, nil},
		member{"dev/console", modeDevice, nil},
		member{"dev/null", modeDevice, nil},
		member{path.Dir(payload.JobPath), modeFolder, nil},
		member{path.Dir(payload.ModulesPath), modeFolder, nil},
		member{payload.ModulesPath, modeFolder, nil},
		member{payload.InitPath, modeProgram, init},
	)
}

func (d *drivers) pack() []byte {
	files := d.lists()
	for name, m := range d.modules {
		files[name+".ko"] = m.data
	}
	names := slices.Sorted(maps.Keys(files))
	pieces := make([][]byte, len(names))
	parallel.Each(len(names), func(i int) {
		pieces[i] = gzipped(member{path.Join(payload.ModulesPath, names[i]), modeFile, files[names[i]]})
	})
	return slices.Concat(pieces...)
}

func lastOfInitramfs(job payload.Job) []byte {
	return gzipped(member{payload.JobPath, modeFile, job.Encode()}, member{path: "TRAILER!!!"})
}

var gzippers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func gzipped(members ...member) []byte {
	var packed bytes.Buffer
	writer := gzippers.Get().(*gzip.Writer)
	defer gzippers.Put(writer)
	writer.Reset(&packed)
	for _, m := range members {
		for _, part := range [][]byte{m.header(), m.data} {
			// Memory takes every write.
			_, _ = writer.Write(part)
			_, _ = writer.Write(make([]byte, -len(part)&3))
		}
	}
	writer.Close()
	return packed.Bytes()
}

// header is in the "newc" format.
func (m member) header() []byte {
	device := map[string]struct{ major, minor int }{"dev/console": {5, 1}, "dev/null": {1, 3}}[m.path]
	const inode, owner, links, modified, holder, checksum = 0, 0, 1, 0, 0, 0
	header := []byte("070701")
	for _, field := range []int{
		inode, m.mode, owner, owner, links, modified, len(m.data), holder, holder,
		device.major, device.minor, len(m.path) + 1, checksum,
	} {
		header = fmt.Appendf(header, "%08x", field)
	}
	return append(header, m.path+"\x00"...)
}
