// Package localds makes the seed that cloud-localds would, from the same
// arguments, after checking the inputs as a build does.
package localds

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/network"
	"cfgdrive/seed/spec/allow"
	"cfgdrive/seed/tree"
)

// Stream names standard input as UserData, and standard output as Output.
const Stream = "-"

// Options are cloud-localds' arguments. Those that name files are empty if not given.
type Options struct {
	Output, UserData, MetaData, VendorData, NetworkConfig, Interfaces string
	Hostname, DSMode                                                  string
	DiskFormat, Filesystem                                            string

	Guest string // These two are ours.
	Allow []string
}

// Validate refuses options that make no sense together, before any file is read.
func (o *Options) Validate() error {
	o.DiskFormat = cmp.Or(o.DiskFormat, "raw")
	isTar := strings.HasPrefix(o.DiskFormat, "tar")
	switch _, knownTar := tarFolders[o.DiskFormat]; {
	case o.MetaData != "" && o.Hostname+o.Interfaces+o.DSMode != "":
		return diag.Errorf(diag.Pos{}, "a meta-data file is incompatible with --interfaces, --hostname and --dsmode").
			Fix("put those settings in the file")
	case o.DSMode != "" && o.DSMode != "local" && o.DSMode != "net":
		return diag.Errorf(diag.Pos{}, "--dsmode must be local or net, not %q", o.DSMode)
	case isTar && !knownTar:
		return diag.Errorf(diag.Pos{}, "unknown disk format %q", o.DiskFormat).
			Fix("the tar formats are tar, tar-seed-local and tar-seed-net")
	case isTar && cmp.Or(o.Filesystem, "tar") != "tar":
		return diag.Errorf(diag.Pos{}, "--disk-format %s is incompatible with --filesystem", o.DiskFormat)
	case isTar:
		o.Filesystem = o.DiskFormat
	case o.Filesystem == "", o.Filesystem == "iso":
		o.Filesystem = "iso9660"
	}
	if _, knownTar := tarFolders[o.Filesystem]; !knownTar && filesystems[o.Filesystem] == "" {
		return diag.Errorf(diag.Pos{}, "unknown filesystem %q", o.Filesystem).Fix("use iso9660 or vfat")
	}
	return nil
}

// Write checks the inputs of validated options and, if they have no error, writes the seed.
func Write(ctx context.Context, o Options, stdin io.Reader, stdout io.Writer, problems *diag.List) {
	in := inputs{problems: problems}
	for _, rule := range o.Allow {
		allow.CheckName(rule, diag.Pos{File: "--allow"}, problems)
	}
	if o.Guest != "" {
		in.guest = guest.Lookup(o.Guest, diag.Pos{File: "--guest"}, problems)
	}
	in.output, _ = os.Stat(o.Output)
	// Through a pipe, so that an interrupt ends the wait for a terminal.
	interruptible, feed := io.Pipe()
	if o.UserData == Stream {
		defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
		go func() {
			_, err := io.Copy(feed, stdin)
			feed.CloseWithError(err)
		}()
	}
	root := in.seed(o, interruptible)
	if !problems.Failed() {
		problems.Add(diag.Pos{}, o.write(ctx, root, stdout))
	}
}

type inputs struct {
	problems *diag.List
	output   os.FileInfo  // if it exists
	guest    *guest.Guest // if it is named
}

// read returns nil for a file that is not named or cannot be read.
func (in inputs) read(path string) []byte {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && in.output != nil && os.SameFile(info, in.output) {
		in.problems.Errorf(diag.Pos{File: path}, "this input is also the output, and would be overwritten").
			Fix("the output comes first: OUTPUT USER-DATA [META-DATA]")
		return nil
	}
	data, err := textfile.ReadBytes(path)
	if in.problems.Add(diag.Pos{}, err) {
		return nil
	}
	return data
}

func (in inputs) seed(o Options, stdin io.Reader) *tree.Entry {
	s := cloudinit.Seed{Layout: layout.NoCloud, Guest: in.guest}
	paths, files := s.Layout.Paths(), map[string][]byte{}
	if o.UserData == Stream {
		const name = "standard input"
		data, err := textfile.ReadAll(name, stdin)
		if !in.problems.Add(diag.Pos{File: name}, err) {
			s.UserData = append(s.UserData, cloudinit.LoadUserDataFor(in.guest, name, data, in.problems))
		}
	} else if data := in.read(o.UserData); data != nil {
		s.UserData = append(s.UserData, cloudinit.LoadUserDataFor(in.guest, o.UserData, data, in.problems))
	}
	files[paths.MetaData] = in.metaData(o)
	s.MetaData = cloudinit.ReadMetaData(s.Layout, cmp.Or(o.MetaData, "--hostname"), files[paths.MetaData], in.problems)
	if data := in.read(o.VendorData); data != nil {
		s.VendorData = cloudinit.LoadVendorDataFor(in.guest, o.VendorData, data, in.problems)
	}
	if data := in.read(o.NetworkConfig); data != nil {
		config := network.Load(o.NetworkConfig, data, in.problems).For(in.guest, o.Allow)
		files[paths.Network] = config.Pack(s.Layout, in.problems)
		s.RouteHook = config.RouteHook(s.Layout)
	}
	s.Check(in.problems)
	*in.problems = in.problems.Without(o.Allow)
	if in.problems.Failed() {
		return nil
	}
	root, err := packFiles(&s, files)
	in.problems.Add(diag.Pos{}, err)
	return root
}

// packFiles makes a tree of the seed's user-data and vendor-data, and the other files.
func packFiles(s *cloudinit.Seed, files map[string][]byte) (root *tree.Entry, err error) {
	paths := s.Layout.Paths()
	files[paths.UserData], err = s.PackUserData(nil, nil)
	if err != nil {
		return nil, err
	}
	files[paths.VendorData], err = s.PackVendorData()
	if err != nil {
		return nil, err
	}
	root = tree.NewDir(0o755)
	for name, data := range files {
		if data == nil && name != paths.MetaData {
			continue
		}
		root, err = root.With(name, tree.NewFile(0o600, data))
		if err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (in inputs) metaData(o Options) []byte {
	if o.MetaData != "" {
		return textfile.Clean(in.read(o.MetaData))
	}
	meta := pyyaml.NewMap()
	interfaces := string(textfile.Clean(in.read(o.Interfaces)))
	// cloud-localds writes only `interfaces`, which cloud-init does not read.
	for _, setting := range [][2]string{
		{"instance-id", "iid-local01"}, {"local-hostname", o.Hostname},
		{"interfaces", interfaces}, {"network-interfaces", interfaces}, {"dsmode", o.DSMode},
	} {
		if setting[1] != "" {
			meta.Set(setting[0], pyyaml.NewString(setting[1]))
		}
	}
	return append(meta.AppendJSON(nil, 0), '\n')
}
