package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"cfgdrive/seed/image/ext4"
	"cfgdrive/seed/image/volume"
)

// Root finds the one volume that holds a system, and gives its files, with the other volumes where its fstab puts them.
func (d *Disk) Root() (*Root, error) {
	volumes, err := d.Volumes()
	if err != nil {
		return nil, err
	}
	var roots []*Root
	var unread []string
	var damage error
	for _, v := range volumes {
		root, err := v.system(volumes)
		switch {
		case errors.Is(err, errors.ErrUnsupported):
			unread = append(unread, err.Error())
		case err != nil:
			damage = err
		case root != nil:
			roots = append(roots, root)
		}
	}
	switch {
	case len(roots) == 1:
		return roots[0], nil
	case len(roots) > 1:
		return nil, volume.Unsupportedf("%d of its partitions hold a system, and any may be the one that boots", len(roots))
	case damage != nil:
		return nil, damage
	case len(unread) > 0:
		return nil, volume.Unsupportedf("%s", strings.Join(unread, ", and "))
	}
	return nil, volume.Unsupportedf("it has no filesystem with a Linux system's /etc")
}

// system gives nil for a volume that is known to hold none.
func (v Volume) system(all []Volume) (*Root, error) {
	if v.Kind == "" || v.Kind == FAT || v.Kind == Swap {
		return nil, nil
	}
	top, err := v.top()
	if err != nil {
		return nil, err
	}
	root := &Root{Partition: v.Number, top: top, mounts: map[string]mount{}}
	for _, made := range []string{"dev", "proc", "run", "sys"} {
		root.mounts[made] = mount{err: volume.Unsupportedf("/%s is filled at boot", made)}
	}
	fstab, err := root.ReadFile("etc/fstab")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	root.mountAll(string(fstab), all)
	for _, sign := range []string{"etc/os-release", "etc/passwd", "etc/fstab", "etc/cloud"} {
		if _, err := root.Lstat(sign); !errors.Is(err, fs.ErrNotExist) {
			return root, err
		}
	}
	return nil, nil
}

// top opens the volume's filesystem.
func (v Volume) top() (*ext4.Inode, error) {
	name := "it"
	if v.Number > 0 {
		name = fmt.Sprint("partition ", v.Number)
	}
	if v.Kind != Ext4 {
		return nil, volume.Unsupportedf("%s holds %s", name, v.Kind)
	}
	files, err := ext4.Open(v.data)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, volume.Unsupportedf("%s holds %v", name, err)
	}
	if err != nil {
		return nil, err
	}
	return files.Root()
}

// A mount has the top folder of another volume, or the reason why what is there cannot be read.
type mount struct {
	top *ext4.Inode
	err error
}

func (r *Root) mountAll(fstab string, volumes []Volume) {
	for line := range strings.Lines(fstab) {
		words := strings.Fields(line)
		if len(words) < 3 || strings.HasPrefix(words[0], "#") || !path.IsAbs(words[1]) {
			continue
		}
		device, at, kind := words[0], path.Clean(words[1])[1:], words[2]
		if at == "" || len(words) > 3 && slices.Contains(strings.Split(words[3], ","), "noauto") {
			continue
		}
		m := mount{err: volume.Unsupportedf("/%s is mounted from %q, of type %q", at, device, kind)}
		if i := slices.IndexFunc(volumes, func(v Volume) bool { return v.isCalled(device) }); i >= 0 {
			m.top, m.err = volumes[i].top()
		}
		r.mounts[at] = m
	}
}

// isCalled reports whether a device in fstab is this ext4 volume. A name such as /dev/sdb1 may be on another disk.
func (v Volume) isCalled(device string) bool {
	if v.Kind != Ext4 {
		return false
	}
	tag, value, _ := strings.Cut(strings.ReplaceAll(device, `"`, ""), "=")
	if rest, ok := strings.CutPrefix(device, "/dev/disk/by-"); ok {
		tag, value, _ = strings.Cut(rest, "/")
	}
	switch strings.ToUpper(tag) {
	case "UUID":
		return strings.EqualFold(value, v.uuid)
	case "PARTUUID":
		return strings.EqualFold(value, v.partUUID)
	case "LABEL":
		return value == v.label
	case "PARTLABEL":
		return value == v.Name
	}
	firstDisks := []string{"/dev/sda", "/dev/vda", "/dev/xvda", "/dev/nvme0n1p"}
	return slices.ContainsFunc(firstDisks, func(name string) bool { return device == fmt.Sprint(name, v.Number) })
}
