package libvirt

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
)

const volumePrefix = "cfgdrive-"

// A pool is a storage pool whose volumes are files.
type pool struct {
	*host
	name, folder string
}

func (h *host) openPool(ctx context.Context, name string) (pool, error) {
	folder := "/var/lib/libvirt/images"
	if h.isSession {
		folder = "~/.local/share/libvirt/images"
	}
	howToMake := fmt.Sprintf("make it with `%[1]s pool-define-as %[2]s dir --target %[3]s` and `%[1]s pool-start %[2]s --build`",
		h.command(), name, folder)
	if err := h.needActive(ctx, "pool", name, howToMake); err != nil {
		return pool{}, err
	}
	described, err := ask[struct {
		Type   string `xml:"type,attr"`
		Folder string `xml:"target>path"`
	}](ctx, h, "pool-dumpxml", "--pool", name)
	if err == nil && !slices.Contains([]string{"dir", "fs", "netfs"}, described.Type) {
		err = diag.Errorf(diag.Pos{}, "the pool %q is of the type %s, which holds no qcow2 files", name, described.Type).
			Fix("name one of the type dir, fs or netfs with --pool")
	}
	return pool{h, name, described.Folder}, err
}

func (p pool) path(volume string) string { return path.Join(p.folder, volume) }

// volumes lists those whose names begin as ours do.
func (p pool) volumes(ctx context.Context) (names []string, err error) {
	p.storage.Lock()
	defer p.storage.Unlock()
	rows, err := p.list(ctx, "vol-list", "--pool", p.name)
	for _, row := range rows {
		if name := strings.Fields(row)[0]; strings.HasPrefix(name, volumePrefix) {
			names = append(names, name)
		}
	}
	return names, err
}

// refresh has libvirt notice files that were added or removed by hand.
func (p pool) refresh(ctx context.Context) {
	p.storage.Lock()
	defer p.storage.Unlock()
	_, _ = p.virsh(ctx, "pool-refresh", "--pool", p.name) // It refuses while another client makes a volume.
}

type volumeXML struct {
	XMLName    xml.Name    `xml:"volume"`
	Name       string      `xml:"name"`
	Capacity   int64       `xml:"capacity"`
	Allocation int64       `xml:"allocation"`
	Format     typed       `xml:"target>format"`
	Mode       string      `xml:"target>permissions>mode"`
	Backing    *backingXML `xml:"backingStore"`
}

type backingXML struct {
	Path   string `xml:"path"`
	Format typed  `xml:"format"`
}

// create makes a sparse volume that only its owner can read. It fails if the name is taken.
func (p pool) create(ctx context.Context, name, format string, size int64, backing *backingXML) error {
	p.storage.Lock()
	defer p.storage.Unlock()
	volume := volumeXML{Name: name, Capacity: size, Format: typed{format}, Mode: "0600", Backing: backing}
	return tell(ctx, p.host, volume, "vol-create", "--pool", p.name)
}

// put makes a volume with a file's bytes.
func (p pool) put(ctx context.Context, name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd) // It may be a block device.
	if err != nil {
		return err
	}
	if err := p.create(ctx, name, "raw", size, nil); err != nil {
		return err
	}
	_, err = p.transfer(ctx, nil, "vol-upload", "--pool", p.name, "--vol", name, "--file", source, "--sparse")
	return err
}

// remove deletes, in order, those of the volumes that exist.
func (p pool) remove(ctx context.Context, names ...string) error {
	present, err := p.volumes(ctx)
	if err != nil {
		return err
	}
	p.storage.Lock()
	defer p.storage.Unlock()
	for _, name := range names {
		if !slices.Contains(present, name) {
			continue
		}
		if _, err := p.virsh(ctx, "vol-delete", "--pool", p.name, "--vol", name); err != nil {
			return err
		}
	}
	return nil
}
