package install

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"cfgdrive/test/testkit"
)

func TestDirectWritesToAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "disk")
	testkit.Must(t, os.WriteFile(path, used(), 0o600))
	device, err := OpenDisk(path)
	if errors.Is(err, syscall.EINVAL) {
		t.Skip("the temporary folder's filesystem has no direct writes")
	}
	testkit.Must(t, err)
	k := newKit(t, "gpt")
	testkit.Must(t, k.writer(t)(device, used()))
	testkit.Must(t, device.Close())
	testkit.Must(t, k.differences([]byte(testkit.ReadFile(t, path))))
}
