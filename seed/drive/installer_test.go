package drive

import "testing"

// TestAnInstallerOfFormat1Opens reads a kept sample, made of stand-ins.
func TestAnInstallerOfFormat1Opens(t *testing.T) {
	d, err := Open("testdata/installer-1.iso.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	if verdict := d.Verify(t.Context()); !verdict.OK || !verdict.Installer {
		t.Errorf("verify: %+v", verdict)
	}
	s := d.Inspect(false)
	if n := s.Installer; s.Format != Installer || s.Hostname != "node1" || n.Disk != "serial=S3Z9" || !n.Wipe ||
		n.ImageSize != 7<<20 || n.Kernel != "6.1.0-9-amd64" || !n.Shim || n.InstanceID != s.InstanceID {
		t.Errorf("inspect: %+v, %+v", s, n)
	}
}
