package vm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/seed"
	"cfgdrive/seed/spec"
	"cfgdrive/test/testkit"
)

const (
	publicKey       = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
	cloudInitStarts = "Cloud-init v. 22.4.2 running 'init-local' at noon\r\n"
	cloudInitEnds   = "Cloud-init v. 22.4.2 finished at noon. Datasource DataSourceConfigDrive\r\n"
)

// A trial is a run against the stand-ins in testdata, in a working folder of its own.
type trial struct {
	Options
	said []string // the events, as DRIVE: TEXT
}

// newTrial prepares a guest that boots well and then powers off.
func newTrial(t *testing.T) *trial {
	t.Helper()
	qemu := testkit.ReadFile(t, "testdata/qemu-system")
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"bin/qemu-img":            testkit.ReadFile(t, "testdata/qemu-img"),
		"bin/qemu-system-x86_64":  qemu,
		"bin/qemu-system-aarch64": qemu,
		"tmp/.keep":               "",
		"cloud,1.qcow2":           "QFI",
		"drive.yaml":              "{hostname: node, memory: 512M, cpus: 3}",
	})
	t.Chdir(dir)
	t.Setenv("PATH", filepath.Join(dir, "bin"))
	t.Setenv("TMPDIR", filepath.Join(dir, "tmp"))
	t.Setenv("STANDIN_CONSOLE", cloudInitStarts+cloudInitEnds)
	t.Setenv("STANDIN_THEN", "power-off")
	tr := &trial{}
	tr.Options = Options{
		Accel: "tcg", NICs: []NIC{{Mode: Isolated}}, Wait: true,
		Request: seed.Request{Spec: "drive.yaml", Flags: spec.Settings{}},
		Report:  diag.List.Err,
		Say:     func(e Event) { tr.said = append(tr.said, e.Drive+": "+e.Text) },
	}
	tr.set(spec.Image, "cloud,1.qcow2")
	tr.set(spec.Arch, "amd64")
	return tr
}

func (tr *trial) set(key spec.Key, text string) {
	tr.Request.Flags.SetFlag(key, []string{text}, new(diag.List))
}

func write(t *testing.T, name, text string) {
	t.Helper()
	testkit.WriteFiles(t, ".", map[string]string{name: text})
}

// run fails the test unless the machine starts.
func (tr *trial) run(t *testing.T) *Result {
	t.Helper()
	result, err := Run(t.Context(), tr.Options)
	testkit.Must(t, err)
	return result
}

func wantParts(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

func wantNoScratch(t *testing.T) {
	t.Helper()
	if left, _ := filepath.Glob("tmp/cfgdrive-*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestGoodBoot(t *testing.T) {
	tr := newTrial(t)
	testkit.WriteFiles(t, ".", map[string]string{"node-console.log": "an earlier log, which all could read"})
	var shown strings.Builder
	tr.Console = &shown
	tr.JUnit = "report.xml"
	result := tr.run(t)
	testkit.Must(t, result.Err())

	wantParts(t, "QEMU's command line", testkit.ReadFile(t, "qemu.args"),
		"-accel tcg -cpu max", "-m 512M -smp 3", "cache=unsafe", "id=seed,format=raw,readonly=on", "restrict=on")
	wantParts(t, "the report", testkit.ReadFile(t, "report.xml"), `name="cloud-init"`)
	if log := testkit.ReadFile(t, result.ConsoleLog); log != cloudInitStarts+cloudInitEnds || shown.String() != log {
		t.Errorf("the log is %q, and the console showed %q", log, &shown)
	}
	info, err := os.Stat("node-console.log")
	testkit.Must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the log's mode is %v", info.Mode())
	}
	if _, err := os.Stat("node-config.iso"); err == nil {
		t.Error("the trial wrote the spec's own image")
	}
	wantNoScratch(t)
}

func TestBadBoots(t *testing.T) {
	for name, c := range map[string]struct {
		console, then string
		timeout       time.Duration
		want          string
	}{
		"panic":           {console: "Kernel panic - not syncing: VFS\n", want: "Kernel panic"},
		"nothing to boot": {console: "No bootable device.\n", want: "needs --uefi"},
		"no drive":        {console: strings.Replace(cloudInitEnds, "ConfigDrive", "None", 1), want: `step "cloud-init"`},
		"early power-off": {console: cloudInitStarts, then: "power-off", want: "the guest powered off"},
		"crash":           {then: "crash", want: "QEMU ended (exit status 3): out of memory"},
		"full disk":       {then: "pause", want: "QEMU paused the guest"},
		"silence":         {timeout: 20 * time.Millisecond, want: "timed out after 20ms, with no sign of cloud-init"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t)
			t.Setenv("STANDIN_CONSOLE", c.console)
			t.Setenv("STANDIN_THEN", c.then)
			tr.Timeout = c.timeout
			tr.JUnit = "report.xml"
			wantParts(t, "the error", fmt.Sprint(tr.run(t).Err()), c.want, "node-console.log")
			wantParts(t, "the report", testkit.ReadFile(t, "report.xml"), "<failure")
			wantNoScratch(t)
		})
	}
}

func TestAnInterruptShutsAKeptDiskDown(t *testing.T) {
	tr := newTrial(t)
	t.Setenv("STANDIN_CONSOLE", cloudInitStarts)
	t.Setenv("STANDIN_THEN", "")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	tr.Say = func(e Event) {
		if strings.HasPrefix(e.Text, "cloud-init") {
			interrupt()
		}
	}
	tr.Wait = false
	tr.KeepDisk = "kept,1.qcow2"
	tr.set(spec.DiskSize, "2G")
	result, err := Run(ctx, tr.Options)
	testkit.Must(t, err)
	if result.State != console.Failed || !strings.HasPrefix(result.Detail, "interrupted") {
		t.Errorf("got %+v", result)
	}
	wantParts(t, "the monitor's input", testkit.ReadFile(t, "qemu.commands"), "system_powerdown")
	wantParts(t, "QEMU's command line", testkit.ReadFile(t, "qemu.args"), "cache=writeback", "/kept,,1.qcow2 ")
	wantParts(t, "the overlay", testkit.ReadFile(t, tr.KeepDisk), "-F qcow2 -b /", "/cloud,1.qcow2 ", " 2147483648\n")
}

func TestRefusalsLeaveNothingBehind(t *testing.T) {
	for want, spoil := range map[string]func(*testing.T, *trial){
		"qemu-img is not in PATH":  func(t *testing.T, _ *trial) { testkit.Must(t, os.Remove("bin/qemu-img")) },
		"qemu-system-x86_64 is no": func(t *testing.T, _ *trial) { testkit.Must(t, os.Remove("bin/qemu-system-x86_64")) },
		"qemu-img: cannot info":    func(t *testing.T, _ *trial) { t.Setenv("STANDIN_IMG_FAILS", "info") },
		"qemu-img: cannot create":  func(t *testing.T, _ *trial) { t.Setenv("STANDIN_IMG_FAILS", "create") },
		"allow BRIDGE":             func(t *testing.T, _ *trial) { t.Setenv("STANDIN_REFUSAL", "bridge helper failed") },
		"unpack it with unxz":      func(t *testing.T, _ *trial) { write(t, "cloud,1.qcow2", "\xfd7zXZ") },
		"is no disk image":         func(t *testing.T, _ *trial) { write(t, "cloud,1.qcow2", "") },
		"kept.qcow2 is one file, and there are 2 guests": func(t *testing.T, _ *trial) {
			write(t, "drive.yaml", "drives: [{hostname: a}, {hostname: b}]")
		},
		"drive.yaml:1:21: error: cpus cannot be": func(t *testing.T, _ *trial) { write(t, "drive.yaml", "{hostname: a, cpus: 0}") },
		"no guest is called other":               func(_ *testing.T, tr *trial) { tr.Forwards = []Forward{{Port{"tcp", 0, 80}, "other"}} },
		"none is kept":                           func(_ *testing.T, tr *trial) { tr.Again = true },
		"a folder cannot be attached":            func(t *testing.T, _ *trial) { write(t, "drive.yaml", "{hostname: a, format: dir}") },
		"no such file":                           func(_ *testing.T, tr *trial) { tr.set(spec.Image, "lost") },
		"own disk is larger":                     func(_ *testing.T, tr *trial) { tr.set(spec.DiskSize, "1M") },
		"bin/qemu-img exists":                    func(_ *testing.T, tr *trial) { tr.KeepDisk = "bin/qemu-img" },
		"its folder does not exist":              func(_ *testing.T, tr *trial) { tr.JUnit = "lost/report.xml" },
		"drive.yaml is also an input":            func(_ *testing.T, tr *trial) { tr.ConsoleLog = "drive.yaml" },
		"or another output":                      func(_ *testing.T, tr *trial) { tr.JUnit = "./kept.qcow2" },
		"at most 25 NICs":                        func(_ *testing.T, tr *trial) { tr.NICs = make([]NIC, 26) },
		"a port can be forwarded only": func(_ *testing.T, tr *trial) {
			tr.NICs = []NIC{{Mode: None}}
			tr.SSHPort = 2222
		},
	} {
		t.Run(want, func(t *testing.T) {
			tr := newTrial(t)
			tr.KeepDisk = "kept.qcow2"
			spoil(t, tr)
			result, err := Run(t.Context(), tr.Options)
			if result != nil {
				t.Errorf("the machine started: %+v", result)
			}
			wantParts(t, "the error", fmt.Sprint(err), want)
			for _, name := range []string{"kept.qcow2", "node-console.log"} {
				if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
					t.Errorf("%s is left behind", name)
				}
			}
			wantNoScratch(t)
		})
	}
}

func TestAFailedStartKeepsTheEarlierLog(t *testing.T) {
	tr := newTrial(t)
	write(t, "node-console.log", "the earlier run")
	t.Setenv("STANDIN_REFUSAL", "Invalid SMP")
	_, err := Run(t.Context(), tr.Options)
	wantParts(t, "the error", fmt.Sprint(err), "Invalid SMP")
	wantParts(t, "the log", testkit.ReadFile(t, "node-console.log"), "the earlier run")
}

func TestAnSSHCommandNeedsALogin(t *testing.T) {
	tr := newTrial(t)
	if result := tr.run(t); result.SSH != "" {
		t.Errorf("with no login: %s", result.SSH)
	}
	wantParts(t, "the progress", strings.Join(tr.said, "\n"), "gives no account a key or password")

	testkit.WriteFiles(t, ".", map[string]string{"my key": "private", "my key.pub": publicKey})
	tr.set(spec.SSHKeys, "my key.pub")
	wantParts(t, "the command", tr.run(t).SSH, "ssh -p ", " -i 'my key' USER@127.0.0.1")
	tr.set(spec.CloudUserName, "ops")
	wantParts(t, "the command", tr.run(t).SSH, " ops@127.0.0.1")
	tr.SSHUser = "a;b"
	wantParts(t, "the command", tr.run(t).SSH, " 'a;b@127.0.0.1'")
}

func TestABuiltDriveIsVerifiedAndUnpacked(t *testing.T) {
	for format, attached := range map[string]string{"iso": "/built ", "ironic": "/unpacked.img "} {
		t.Run(format, func(t *testing.T) {
			tr := newTrial(t)
			testkit.WriteFiles(t, ".", map[string]string{"drive.yaml": "hostname: node\nformat: " + format})
			tr.set(spec.Output, "built")
			tr.run(t)
			if !IsDrive("built") || IsDrive("drive.yaml") || IsDrive("lost") {
				t.Error("IsDrive does not tell the image from the spec")
			}

			tr.Drive = "built"
			testkit.Must(t, tr.run(t).Err())
			wantParts(t, "QEMU's command line", testkit.ReadFile(t, "qemu.args"), attached)

			damaged := strings.Replace(testkit.ReadFile(t, "built"), `"node"`, `"n0de"`, 1)
			if format == "ironic" {
				damaged = damaged[:len(damaged)/2]
			}
			testkit.WriteFiles(t, ".", map[string]string{"built": damaged})
			if result, err := Run(t.Context(), tr.Options); result != nil || err == nil {
				t.Errorf("a damaged drive gave %+v, %v", result, err)
			}
		})
	}
}

// installFirmware describes, in this order, firmware that is absent, needs Secure Boot, and is fit for use.
func installFirmware(t *testing.T) {
	t.Helper()
	const descriptor = `{"interface-types": ["uefi"], "features": [%q],
		"targets": [{"architecture": "x86_64"}, {"architecture": "aarch64"}],
		"mapping": {"device": "flash", "executable": {"filename": %q, "format": "raw"},
			"nvram-template": {"filename": "vars.fd", "format": "qcow2"}}}`
	testkit.WriteFiles(t, ".", map[string]string{
		"share/qemu/firmware/1.json": fmt.Sprintf(descriptor, "acpi-s3", "absent.fd"),
		"share/qemu/firmware/2.json": fmt.Sprintf(descriptor, "enrolled-keys", "secure.fd"),
		"share/qemu/firmware/3.json": fmt.Sprintf(descriptor, "acpi-s3", "plain.fd"),
		"secure.fd":                  "", "plain.fd": "", "vars.fd": "",
	})
}

func TestUEFI(t *testing.T) {
	if own, _ := os.ReadDir("/etc/qemu/firmware"); len(own) > 0 {
		t.Skip("this machine's own choice of firmware comes first")
	}
	for arch, machine := range map[string]string{"amd64": "-machine pc", "arm64": "-machine virt"} {
		t.Run(arch, func(t *testing.T) {
			tr := newTrial(t)
			installFirmware(t)
			tr.set(spec.Arch, arch)
			tr.UEFI = arch == "amd64" // arm64 has nothing else.
			tr.run(t)
			wantParts(t, "QEMU's command line", testkit.ReadFile(t, "qemu.args"),
				machine, "pflash,readonly=on,format=raw", "/plain.fd ", "pflash,snapshot=on,format=qcow2", "/vars.fd ")
		})
	}
}

func TestChoiceOfAccelerator(t *testing.T) {
	native := map[string]string{"linux": "kvm", "darwin": "hvf"}[runtime.GOOS]
	foreign := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	for name, c := range map[string]struct{ arch, broken, want, said string }{
		"it works":             {arch: runtime.GOARCH, broken: "none", want: native},
		"QEMU cannot emulate":  {arch: runtime.GOARCH, broken: "tcg", want: native},
		"it does not open":     {arch: runtime.GOARCH, broken: native, want: "tcg", said: "failed to initialize " + native},
		"another architecture": {arch: foreign, broken: "none", want: "tcg", said: "cannot accelerate " + foreign},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t)
			installFirmware(t)
			t.Setenv("STANDIN_BROKEN", c.broken)
			tr.set(spec.Arch, c.arch)
			tr.Accel = ""
			if got := tr.run(t).Accelerator; got != c.want {
				t.Errorf("got %s", got)
			}
			wantParts(t, "QEMU's command line", testkit.ReadFile(t, "qemu.args"), "-accel "+c.want)
			wantParts(t, "the progress", strings.Join(tr.said, "\n"), c.said)
		})
	}
}
