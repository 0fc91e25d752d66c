package heat

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/output"
	"cfgdrive/seed/spec"
)

// SpecName is the file that Write puts the spec in.
const SpecName = "drive.yaml"

type file struct{ name, text string }

// Write puts the spec and each server's files in dir, readable by their owner
// alone. It replaces a file that differs only if replace is set.
func (r *Result) Write(ctx context.Context, dir string, replace bool) error {
	files, err := r.files(dir)
	if err != nil {
		return err
	}
	var fresh []string
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		if err := output.CheckFile(path); err != nil {
			return err
		}
		if err := r.inputs.Check(path, func(string) bool { return false }); err != nil {
			return err
		}
		if old, err := os.ReadFile(path); os.IsNotExist(err) {
			fresh = append(fresh, path)
		} else if !replace && string(old) != f.text {
			return diag.Errorf(diag.Pos{File: path}, "exists, and differs from what the import makes").
				Fix("name another folder with -o, or add --force")
		}
	}
	defer output.Hold()()
	var made output.NewFolders
	if err := made.Make(dir, 0o700); err != nil {
		return err
	}
	const writers = 16 // They mostly wait for the disk.
	err = parallel.Try(ctx, writers, len(files), func(_ context.Context, _, i int) error {
		return files[i].write(dir)
	})
	if err != nil {
		for _, path := range fresh {
			os.Remove(path)
		}
		made.Remove()
		return err
	}
	return output.SyncFolder(dir)
}

func (f file) write(dir string) error {
	return output.FileInBatch(filepath.Join(dir, f.name), func(pending *output.Pending) error {
		if err := pending.Chmod(0o600); err != nil {
			return err
		}
		_, err := pending.WriteString(f.text)
		return err
	})
}

func (r *Result) files(dir string) (files []file, err error) {
	top := pyyaml.NewMap().Set("format-version", pyyaml.NewInt(spec.Version))
	drives := pyyaml.NewList()
	set := func(in *node, key spec.Key, text string) {
		if text != "" {
			in.Set(string(key), pyyaml.NewString(text))
		}
	}
	if r.network.gateway.IsValid() {
		set(top, spec.Gateway, r.network.gateway.String())
	}
	set(top, spec.DNSNameservers, strings.Join(r.options.Nameservers, ","))
	set(top, spec.Interface, r.options.Interface)
	for _, s := range r.Servers {
		drive := pyyaml.NewMap()
		set(drive, spec.Hostname, s.Hostname)
		set(drive, spec.IP, netip.PrefixFrom(netip.MustParseAddr(s.Address), r.network.subnet.Bits()).String())
		set(drive, spec.MAC, s.MAC)
		if s.UserData != "" {
			files = append(files, file{s.Name + ".user-data", s.UserData})
			set(drive, spec.UserData, s.Name+".user-data")
		}
		if s.metadata.Truth() {
			files = append(files,
				file{s.Name + ".meta-data", string(pyyaml.NewMap().Set("meta", s.metadata).AppendJSON(nil, 0)) + "\n"})
			set(drive, spec.MetaData, s.Name+".meta-data")
		}
		set(drive, spec.SSHKey, s.key)
		if len(s.keyFiles) > 0 {
			drive.Set(string(spec.SSHKeys), pathsFrom(dir, s.keyFiles))
		}
		drives.Items = append(drives.Items, drive)
	}
	body, err := pyyaml.Marshal(top.Set("drives", drives))
	header := fmt.Sprintf("# Imported from the Heat template %+q.\n", filepath.Base(r.options.Template))
	if r.options.Interface == "" {
		header += "# Each mac is made up: give it to the VM's NIC, or on metal put the real one here.\n"
	}
	return append(files, file{SpecName, header + string(body)}), err
}

// pathsFrom spells paths as a spec in dir must.
func pathsFrom(dir string, paths []string) *node {
	list := pyyaml.NewList()
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path, _ = filepath.Rel(output.Resolve(dir), output.Resolve(path)) // Both are absolute, so it cannot fail.
		}
		list.Items = append(list.Items, pyyaml.NewString(path))
	}
	return list
}
