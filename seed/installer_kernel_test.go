package seed

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"cfgdrive/seed/source"
	"cfgdrive/test/testkit"
)

func debOf(t *testing.T, files fstest.MapFS) []byte {
	t.Helper()
	control := fstest.MapFS{"control": {Data: []byte("Package: linux\nVersion: 1\nArchitecture: amd64\n")}}
	deb := []byte("!<arch>\n")
	for i, name := range []string{"control.tar", "data.tar"} {
		var member bytes.Buffer
		archive := tar.NewWriter(&member)
		testkit.Must(t, archive.AddFS([]fs.FS{control, files}[i]))
		testkit.Must(t, archive.Close())
		deb = fmt.Appendf(deb, "%-16s%-12d%-6d%-6d%-8d%-10d`\n%s", name, 0, 0, 0, 644, member.Len(), &member)
	}
	return deb
}

func TestAKernelFromPackages(t *testing.T) {
	dir, temporary := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	modules := debOf(t, fstest.MapFS{
		"lib/modules/1/kernel/ahci.ko": {Data: []byte("ahci")},
		"lib/modules/1/build":          {Data: []byte("/etc"), Mode: fs.ModeSymlink},
	})
	testkit.WriteFiles(t, dir, map[string]string{
		"image.deb":   string(debOf(t, fstest.MapFS{"boot/vmlinuz-1": {Data: []byte("kernel")}})),
		"MODULES.DEB": string(modules),
		"cut":         string(modules[:len(modules)-2000]),
	})
	kernel := func(at string) part { return part{Result: source.Result{Path: at}} }

	system, release, err := new(Job).openKernel(t.Context(), kernel(dir))
	testkit.Must(t, err)
	if found, _ := fs.Glob(system.Files, "lib/modules/1/*"); len(found) != 1 {
		t.Errorf("a link was unpacked: %v", found)
	}
	testkit.Must(t, fstest.TestFS(system.Files, "boot/vmlinuz-1", "lib/modules/1/kernel/ahci.ko"))
	release()

	_, _, err = new(Job).openKernel(t.Context(), kernel(filepath.Join(dir, "cut")))
	if err == nil || !strings.Contains(err.Error(), "cannot unpack cut: it is cut short") {
		t.Errorf("a truncated package gave: %v", err)
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
