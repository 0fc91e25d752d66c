package libvirt

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// libvirt cannot rename a volume, so an empty one with this suffix stands beside an image until its upload is whole.
const incompleteSuffix = ".incomplete"

// An upload is the one attempt of a run to get an image into the pool.
type upload struct {
	once   sync.Once
	volume string
	err    error
}

func (m *machine) imagePrefix() string { return volumePrefix + "image-" + m.ImageSHA256[:32] + "-" }

// imageVolume has the image's hash, and a tag of the machine that uploads it. So runs for different
// machines never write to one volume, and a later run for this one knows what it may clear away.
func (m *machine) imageVolume(uploader string) string {
	tag := sha256.Sum256([]byte(uploader))
	return fmt.Sprintf("%s%x.%s", m.imagePrefix(), tag[:4], m.imageFormat)
}

// wholeImage picks from volumes one that holds all of the image, or gives "".
func (m *machine) wholeImage(volumes []string) string {
	for _, name := range volumes {
		isImage := strings.HasPrefix(name, m.imagePrefix()) && strings.HasSuffix(name, "."+m.imageFormat)
		if isImage && !slices.Contains(volumes, name+incompleteSuffix) {
			return name
		}
	}
	return ""
}

// shareImage has the first machine that needs an image upload it, and the others wait for that.
func (m *machine) shareImage(ctx context.Context) (volume string, err error) {
	m.host.storage.Lock()
	if m.host.images[m.ImageSHA256] == nil {
		m.host.images[m.ImageSHA256] = &upload{}
	}
	shared := m.host.images[m.ImageSHA256]
	m.host.storage.Unlock()
	shared.once.Do(func() { shared.volume, shared.err = m.uploadImage(ctx) })
	return shared.volume, shared.err
}

func (m *machine) uploadImage(ctx context.Context) (volume string, err error) {
	m.pool.refresh(ctx)
	volumes, err := m.pool.volumes(ctx)
	if err != nil {
		return "", err
	}
	for _, uploader := range m.host.names {
		if cut := m.imageVolume(uploader); slices.Contains(volumes, cut+incompleteSuffix) {
			if err := m.pool.remove(ctx, cut, cut+incompleteSuffix); err != nil {
				return "", err
			}
		}
	}
	if whole := m.wholeImage(volumes); whole != "" {
		return whole, nil
	}
	m.Say("uploading the image")
	volume = m.imageVolume(m.Name)
	if err := m.pool.create(ctx, volume+incompleteSuffix, "raw", 0, nil); err != nil {
		return "", err
	}
	if err := m.pool.put(ctx, volume, m.Image); err != nil {
		return "", err
	}
	return volume, m.pool.remove(ctx, volume+incompleteSuffix)
}
