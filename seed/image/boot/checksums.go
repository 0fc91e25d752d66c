package boot

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// mendChecksums keeps right the lists with which a live system checks its medium.
func (m *mender) mendChecksums(changed map[string][]byte) error {
	digests := func(data []byte) [2]string {
		return [2]string{fmt.Sprintf("%x", md5.Sum(data)), fmt.Sprintf("%x", sha256.Sum256(data))}
	}
	for _, name := range []string{"md5sum.txt", "MD5SUMS", "sha256sum.txt", "SHA256SUMS"} {
		list := m.base.volume.Find(name)
		if list == nil || !list.Mode.IsRegular() || list.Size > maxBootImage || len(changed) == 0 {
			continue
		}
		text, err := readAll(list, m.base.image)
		if err != nil {
			return err
		}
		for _, at := range slices.Sorted(maps.Keys(changed)) {
			data, err := readAll(m.base.volume.Find(at), m.base.image)
			if err != nil {
				return err
			}
			now := digests(changed[at])
			for i, old := range digests(data) {
				for _, between := range []string{"  ", "  ./", " *", " *./"} {
					text = bytes.ReplaceAll(text, []byte(old+between+at+"\n"), []byte(now[i]+between+at+"\n"))
				}
			}
		}
		changed[name] = text
	}
	return nil
}
