//go:build e2e && full

package install

import (
	"debug/elf"
	"debug/macho"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

func TestDistIsRepeatable(t *testing.T) {
	first, _ := publish(t)
	second := filepath.Join(t.TempDir(), "another place")
	upstream.Git(t, "", "clone", "-q", "file://"+first, second)
	testkit.Run(t, first, "make", "dist")
	testkit.Run(t, second, "sh", "-c", `umask 077; chmod -R go= .; GOCACHE=$0 TZ=Asia/Tokyo LC_ALL=C.UTF-8 make dist`, t.TempDir())
	sums := testkit.ReadFile(t, first, "dist/SHA256SUMS")
	if again := testkit.ReadFile(t, second, "dist/SHA256SUMS"); again != sums || strings.Count(sums, "\n") != 6 {
		t.Errorf("want the same four archives and two packages, got\n%s\nand\n%s", sums, again)
	}

	unpack := func(target string) string {
		dir := t.TempDir()
		testkit.Run(t, dir, "tar", "--strip-components=1", "-xzf", only(t, first+"/dist/*-"+target+".tar.gz"))
		only(t, dir+"/lib/cfgdrive/*-amd64")
		only(t, dir+"/lib/cfgdrive/*-arm64")
		only(t, dir+"/share/man/man1/cfgdrive.1")
		return dir + "/bin/cfgdrive"
	}
	for arch, want := range map[string]struct {
		linux elf.Machine
		macOS macho.Cpu
	}{"amd64": {elf.EM_X86_64, macho.CpuAmd64}, "arm64": {elf.EM_AARCH64, macho.CpuArm64}} {
		linux, err := elf.Open(unpack("linux-" + arch))
		testkit.Must(t, err)
		macOS, err := macho.Open(unpack("darwin-" + arch))
		testkit.Must(t, err)
		if linux.Machine != want.linux || macOS.Cpu != want.macOS {
			t.Errorf("the %s archives hold builders for %v and %v", arch, linux.Machine, macOS.Cpu)
		}
		linux.Close()
		macOS.Close()
	}
}
