package action

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"cfgdrive/test/testkit"
)

func TestAReplacedFileKeepsItsAttributes(t *testing.T) {
	const entry = "\xff\xff\xff\xff"
	attributes := map[string]string{
		"user.note": "kept",
		// user::rw- user:7:r-- group::r-- mask::r-- other::r--
		"system.posix_acl_access": "\x02\x00\x00\x00\x01\x00\x06\x00" + entry + "\x02\x00\x04\x00\x07\x00\x00\x00" +
			"\x04\x00\x04\x00" + entry + "\x10\x00\x04\x00" + entry + "\x20\x00\x04\x00" + entry,
	}
	if os.Geteuid() == 0 { // cap_net_bind_service=p
		attributes["security.capability"] = "\x00\x00\x00\x02\x00\x04" + string(make([]byte, 14))
	}
	for name, work := range map[string]func(dir string) Action{
		"file": func(dir string) Action { return &File{Path: dir + "/to/file", From: dir + "/from/file"} },
		"copy": func(dir string) Action { return &Copy{From: dir + "/from", To: dir + "/to"} },
	} {
		dir := t.TempDir()
		testkit.WriteFiles(t, dir, map[string]string{"from/file": "new", "to/file": "old"})
		path := filepath.Join(dir, "to/file")
		for attribute, value := range attributes {
			err := unix.Setxattr(path, attribute, []byte(value), 0)
			if errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.EPERM) {
				t.Skipf("cannot set %s here", attribute)
			}
			testkit.Must(t, err)
		}
		testkit.Must(t, work(dir).Run(t.Context(), scratchHost(t)))
		if got := testkit.ReadFile(t, path); got != "new" {
			t.Errorf("%s wrote %q", name, got)
		}
		for attribute, want := range attributes {
			got := make([]byte, 100)
			size, err := unix.Getxattr(path, attribute, got)
			if err != nil || string(got[:size]) != want {
				t.Errorf("%s changed %s: %v", name, attribute, err)
			}
		}
		testkit.Must(t, WriteFile(path, nil, 0o600))
		info, err := os.Stat(path)
		testkit.Must(t, err)
		if info.Mode() != 0o600 {
			t.Errorf("the old ACL has made the mode %s", info.Mode())
		}
	}
}
