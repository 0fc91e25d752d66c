package action

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/test/testkit"
)

// discBay is a node whose discs are folders. It mounts one by moving it to the mount point.
type discBay struct {
	*Host
	t       *testing.T
	dev     string // holds a folder for each disc
	mounted string // the disc that is mounted, if any
	busy    bool   // only a lazy unmount works
	copied  string
}

func newDiscBay(t *testing.T, discs map[string]map[string]string) *discBay {
	t.Helper()
	b := &discBay{Host: scratchHost(t), t: t, dev: t.TempDir()}
	b.Root = t.TempDir()
	b.Dir = b.Path(StateDir)
	b.Runner = b.play
	b.Copied = func(id string) { b.copied = id }
	testkit.Must(t, os.MkdirAll(b.Dir, 0o700))
	for name, files := range discs {
		testkit.WriteFiles(t, filepath.Join(b.dev, name), files)
	}
	return b
}

func (b *discBay) play(_ context.Context, c Command, stdout, _ *os.File) error {
	point := c.Argv[len(c.Argv)-1]
	switch c.Argv[0] {
	case "blkid":
		devices, err := filepath.Glob(b.dev + "/*")
		fmt.Fprintln(stdout, strings.Join(devices, "\n"))
		return err
	case "mount":
		device := c.Argv[3]
		if strings.HasSuffix(c.Argv[2], ",loop") { // A test's image holds the name of a disc.
			device = filepath.Join(b.dev, testkit.ReadFile(b.t, device))
		}
		if filepath.Base(device) == "blank" {
			return errors.New("no medium")
		}
		b.mounted = device
		return syscall.Rename(device, point)
	case "umount":
		if b.mounted == "" || b.busy && c.Argv[1] != "-l" {
			return errors.New("cannot unmount")
		}
		device := b.mounted
		b.mounted = ""
		return os.Rename(point, device)
	}
	return fmt.Errorf("unexpected command %q", c.Argv)
}

// copyDrive runs the action with no patience, and checks that it has cleared up.
func (b *discBay) copyDrive(d Drive) error {
	b.t.Helper()
	d.Retry = new(time.Duration)
	err := d.Run(b.t.Context(), b.Host)
	left, _ := filepath.Glob(b.Dir + "/*")
	left = slices.DeleteFunc(left, func(path string) bool { return path == b.Path(DriveDir) })
	if len(left) > 0 {
		b.t.Errorf("left behind: %q", left)
	}
	return err
}

// contents lists the copy of the drive, as "name mode" or "name -> target".
func (b *discBay) contents() string {
	b.t.Helper()
	var lines []string
	drive := os.DirFS(b.Path(DriveDir))
	testkit.Must(b.t, fs.WalkDir(drive, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if target, err := fs.ReadLink(drive, name); err == nil {
			lines = append(lines, name+" -> "+target)
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			lines = append(lines, fmt.Sprintf("%s %o", name, info.Mode().Perm()))
		}
		return err
	}))
	return strings.Join(lines, ", ")
}

// builtDisc is a drive as FAT holds it: its modes and links are only in the manifest.
func builtDisc(id string) map[string]string {
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("text")))
	contents := manifest.Manifest{Format: manifest.Version, ID: id, Entries: []manifest.Entry{
		{Path: "mcp", Type: manifest.Dir, Mode: 0o550},
		{Path: "mcp/link", Type: manifest.Link, Mode: 0o777, Target: "tool"},
		{Path: "mcp/tool", Type: manifest.File, Mode: 0o550, Size: 4, SHA256: sum},
		{Path: "user-data", Type: manifest.File, Mode: 0o600, Size: 4, SHA256: sum},
	}}
	return map[string]string{
		manifest.Path: string(contents.Marshal()), manifest.IDPath: id + "\n",
		"mcp/tool": "text", "mcp/unlisted": "", "user-data": "text",
	}
}

func TestDriveIsCopiedAsItsManifestSays(t *testing.T) {
	b := newDiscBay(t, map[string]map[string]string{
		"blank": {"a": ""}, "sr0": {"other": ""}, "sr1": builtDisc("old"), "sr2": builtDisc("new"),
	})
	b.Launched = "new"
	b.busy = true
	testkit.WriteFiles(t, b.Dir, map[string]string{"drive/stale": "", "drive.new/half": ""})
	testkit.Must(t, os.Mkdir(b.Dir+"/disc", 0o700))
	testkit.Must(t, b.copyDrive(Drive{}))
	if got := b.contents(); got != "mcp 750, mcp/link -> tool, mcp/tool 750" || b.copied != "new" {
		t.Errorf("copied drive %q as %s", b.copied, got)
	}
}

func TestABadDriveLeavesTheOldCopy(t *testing.T) {
	for want, spoil := range map[string]func(files map[string]string){
		"mcp/tool does not match the manifest": func(files map[string]string) { files["mcp/tool"] = "next" },
		"mcp/tool is missing":                  func(files map[string]string) { delete(files, "mcp/tool") },
		"manifest.json: no such file":          func(files map[string]string) { delete(files, manifest.Path) },
		"no attached disc is drive ours":       func(files map[string]string) { files[manifest.IDPath] = "other" },
	} {
		files := builtDisc("ours")
		spoil(files)
		b := newDiscBay(t, map[string]map[string]string{"sr0": files})
		b.Launched = "ours"
		testkit.WriteFiles(t, b.Path(DriveDir), map[string]string{"old": ""})
		wantError(t, b.copyDrive(Drive{}), want)
		if got := b.contents(); !strings.HasPrefix(got, "old ") || b.copied != "" {
			t.Errorf("%s: copied drive %q as %s", want, b.copied, got)
		}
	}
}

func TestDriveFromAnotherTool(t *testing.T) {
	files := map[string]string{"mcp/hook": "#!/bin/sh", "mcp/note": "", "extra": "", "openstack/latest/user_data": ""}
	b := newDiscBay(t, map[string]map[string]string{"sr0": files})
	testkit.Must(t, os.Symlink("note", b.dev+"/sr0/mcp/link"))
	testkit.Must(t, b.copyDrive(Drive{}))
	if got := b.contents(); got != "extra 644, mcp 755, mcp/hook 755, mcp/link -> note, mcp/note 644" {
		t.Error(got)
	}
	first := b.copied
	if HasManifest(first) || first == "" {
		t.Errorf("its id is %q", first)
	}
	for _, c := range []struct {
		changed string
		same    bool
	}{{"openstack/latest/user_data", true}, {"mcp/note", false}} {
		testkit.WriteFiles(t, b.dev+"/sr0", map[string]string{c.changed: "changed"})
		if id := new(Drive).Peek(t.Context(), b.Host, first); (id == first) != c.same || id == "" {
			t.Errorf("after a change to %s, id %s became %q", c.changed, first, id)
		}
	}

	testkit.Must(t, b.copyDrive(Drive{Only: []string{"mcp/note"}}))
	if got := b.contents(); got != "mcp 755, mcp/note 644" {
		t.Error(got)
	}
	wantError(t, b.copyDrive(Drive{Holds: "images"}), "no attached disc holds images")
	testkit.Must(t, syscall.Mkfifo(b.dev+"/sr0/pipe", 0o600))
	wantError(t, b.copyDrive(Drive{}), "pipe on the drive is not a file, folder or link")
}

func TestAnEndedStepCopiesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, files := range []map[string]string{builtDisc("ours"), {"mcp/note": ""}} {
		b := newDiscBay(t, map[string]map[string]string{"sr0": files})
		wantError(t, new(Drive).Run(ctx, b.Host), "canceled")
		if exists(b.Path(DriveDir)) || b.mounted != "" {
			t.Errorf("there is a copy, or %q is still mounted", b.mounted)
		}
	}
}

func TestPeekPrefersTheKnownDrive(t *testing.T) {
	discs := map[string]map[string]string{"sr0": {"other": ""}, "sr1": builtDisc("one"), "sr2": builtDisc("two")}
	b := newDiscBay(t, discs)
	for known, want := range map[string]string{"one": "one", "two": "two", "gone": "one"} {
		if got := new(Drive).Peek(t.Context(), b.Host, known); got != want {
			t.Errorf("knowing %s, got %q", known, got)
		}
	}
	b.Runner = func(context.Context, Command, *os.File, *os.File) error { return &exec.Error{Err: exec.ErrNotFound} }
	if got := new(Drive).Peek(t.Context(), b.Host, "one"); got != "" {
		t.Errorf("without blkid, got %q", got)
	}
	wantError(t, b.copyDrive(Drive{}), "blkid: executable file not found")
}

func TestDriveFromAURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/absent" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, r.URL.Path)
	}))
	defer server.Close()
	b := newDiscBay(t, map[string]map[string]string{"good": builtDisc("fetched"), "other": {"a": ""}})
	b.Launched = "the disc that brought the plan"
	from := func(path string) Drive { return Drive{Source: Source{URL: server.URL + path}} }
	wantError(t, b.copyDrive(from("/absent")), "404")
	wantError(t, b.copyDrive(from("/blank")), "no medium")
	wantError(t, b.copyDrive(from("/other")), "/other holds no "+manifest.Path)
	testkit.Must(t, b.copyDrive(from("/good")))
	if b.copied != "fetched" {
		t.Errorf("copied %q", b.copied)
	}
}

func TestDriveSettings(t *testing.T) {
	for _, only := range []string{"/mcp", "mcp/", ".", "../a"} {
		wantError(t, (&Drive{Only: []string{only}}).Check(), "only: must list paths")
	}
	wantError(t, (&Drive{Source: Source{SHA256: "abc"}}).Check(), "sha256")
	narrow := Drive{Only: []string{"mcp/model"}}
	for name, want := range map[string]bool{
		"mcp": true, "mcp/model/a": true, manifest.FleetPath: true, "mcp/models": false, "extra": false,
	} {
		if narrow.Takes(name) != want {
			t.Errorf("takes %s: want %t", name, want)
		}
	}
	for name, want := range map[string]string{manifest.ModelPath: "or --model", "extra": "`add: [SOURCE:extra]`"} {
		if got := HowToPack(name); !strings.HasSuffix(got, want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}
