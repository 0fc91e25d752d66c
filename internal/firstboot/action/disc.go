package action

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// FindDiscs lists the devices that may hold a drive.
func (h *Host) FindDiscs(ctx context.Context) ([]string, error) {
	return h.findTagged(ctx, "LABEL=config-2", "LABEL=CONFIG-2", "LABEL=cidata", "LABEL=CIDATA", "TYPE=iso9660")
}

// OwnDiscs lists the devices and the image that may hold the drive which the plan came from.
func (h *Host) OwnDiscs(ctx context.Context) ([]string, error) {
	devices, err := h.FindDiscs(ctx)
	if h.DriveFile != "" {
		devices = append(devices, h.Path(h.DriveFile))
	}
	return devices, err
}

// FindLabelled lists the devices that have a label, in capitals or in small letters.
func (h *Host) FindLabelled(ctx context.Context, label string) ([]string, error) {
	return h.findTagged(ctx, "LABEL="+strings.ToUpper(label), "LABEL="+strings.ToLower(label))
}

func (h *Host) findTagged(ctx context.Context, tags ...string) (devices []string, err error) {
	for _, tag := range tags {
		// blkid fails when nothing matches. Its cache would hide a disc that has been swapped.
		out, err := h.Output(ctx, "blkid", "-c", "/dev/null", "-t", tag, "-o", "device")
		if permanentOnly(err) != nil {
			return nil, err
		}
		for _, device := range strings.Fields(out) {
			if !slices.Contains(devices, device) {
				devices = append(devices, device)
			}
		}
	}
	return devices, nil
}

// EachDisc mounts one device or image after another, until look has found what it wants.
// If it finds nothing, the error is that of the first that could not be mounted.
func (h *Host) EachDisc(ctx context.Context, devices []string, look func(device, dir string) (bool, error)) (bool, error) {
	dir := filepath.Join(h.Dir, "disc")
	var firstErr error
	for _, device := range devices {
		unmount, err := h.Mount(ctx, device, dir)
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		found, lookErr := look(device, dir)
		unmountErr := unmount()
		if found || unmountErr != nil {
			return found, cmp.Or(lookErr, unmountErr)
		}
	}
	return false, firstErr
}

// Mount shows a device or an image at dir, read-only. Its unmount also works after ctx has ended.
func (h *Host) Mount(ctx context.Context, device, dir string) (unmount func() error, err error) {
	if exists(dir) { // An agent was killed here.
		_ = h.Exec(ctx, "umount", dir) // It may not have come as far as mounting.
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Without utf8, FAT and Joliet names would depend on how the kernel was built.
	options := "ro,utf8"
	if info, err := os.Stat(device); err == nil && info.Mode().IsRegular() {
		options += ",loop"
	}
	if err := h.Exec(ctx, "mount", "-o", options, device, dir); err != nil {
		os.Remove(dir)
		return nil, err
	}
	return func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		defer os.Remove(dir)
		if h.Exec(ctx, "umount", dir) == nil {
			return nil
		}
		return h.Exec(ctx, "umount", "-l", dir)
	}, nil
}
