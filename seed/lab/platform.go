package lab

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/diag"
)

// platform is one architecture of the installed QEMU.
type platform struct {
	arch, qemuArch, program string
	machine, emulatedCPU    string
	nicPrefix               string // udev names a NIC with this and its PCI slot
	debianPackages          string
	firmwareDone            string // what the firmware prints when it has run and finds no disk
}

func platformOf(arch string) *platform {
	if cmp.Or(arch, runtime.GOARCH) == "arm64" {
		return &platform{
			arch: "arm64", qemuArch: "aarch64", machine: "virt,gic-version=max", emulatedCPU: "cortex-a72", nicPrefix: "enp0s",
			debianPackages: "qemu-system-arm qemu-utils qemu-efi-aarch64", firmwareDone: "UEFI firmware",
		}
	}
	// Recent distributions refuse QEMU's default CPU as too old.
	return &platform{
		arch: "amd64", qemuArch: "x86_64", machine: "pc,graphics=off", emulatedCPU: "max,la57=off", nicPrefix: "ens",
		debianPackages: "qemu-system-x86 qemu-utils ovmf", firmwareDone: "No bootable device",
	}
}

func findPlatform(arch string) (p *platform, err error) {
	p = platformOf(arch)
	if p.program, err = exec.LookPath("qemu-system-" + p.qemuArch); err != nil {
		return nil, needQEMU("QEMU is not installed: qemu-system-"+p.qemuArch+" is not in PATH", arch)
	}
	return p, nil
}

func needQEMU(message, arch string) error {
	return diag.Errorf(diag.Pos{}, "%s", message).
		Fix("install it with `apt install %s`, `dnf install qemu` or `brew install qemu`", platformOf(arch).debianPackages)
}

func (p *platform) machineArgs(accel string) []string {
	cpu := "host"
	if accel == "tcg" {
		cpu = p.emulatedCPU
	}
	return []string{"-nodefaults", "-no-user-config", "-display", "none", "-machine", p.machine, "-accel", accel, "-cpu", cpu}
}

// bestAccelerator tries the hardware's, since in a nested VM it may open and then
// run nothing, or crawl. It is measured against emulation, so a busy host counts against both.
func (p *platform) bestAccelerator(ctx context.Context, say func(string)) string {
	accel := map[string]string{"linux": "kvm", "darwin": "hvf"}[runtime.GOOS]
	if accel == "" || p.arch != runtime.GOARCH {
		say("emulating the guest, which is slow: this machine cannot accelerate " + p.arch)
		return "tcg"
	}
	start := time.Now()
	patience := 30 * time.Second
	if p.runFirmware(ctx, "tcg", patience) == nil {
		patience = max(time.Second, 4*time.Since(start))
	}
	if err := p.runFirmware(ctx, accel, patience); err != nil {
		say(fmt.Sprintf("emulating the guest, which is slow: %s does not work here (%v)", accel, err))
		return "tcg"
	}
	return accel
}

// runFirmware starts a machine with no disk, and waits for its firmware to get through.
func (p *platform) runFirmware(ctx context.Context, accel string, patience time.Duration) error {
	// Should we be killed, a PC with nothing to boot ends by itself.
	args := append(p.machineArgs(accel), "-serial", "stdio", "-boot", "reboot-timeout=0", "-no-reboot")
	if p.arch == "arm64" {
		firmware, err := p.uefiArgs()
		if err != nil {
			return err
		}
		args = append(args, firmware...)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var complaint strings.Builder
	qemu := exec.CommandContext(ctx, p.program, args...)
	qemu.Stderr, qemu.WaitDelay = &complaint, time.Second
	serial, err := qemu.StdoutPipe()
	if err == nil {
		err = qemu.Start()
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { serial.Close() })()
	done := false
	for lines := bufio.NewScanner(serial); !done && lines.Scan(); {
		done = strings.Contains(lines.Text(), p.firmwareDone)
	}
	cancel()
	_ = qemu.Wait() // We have just killed it.
	if done {
		return nil
	}
	reason, _, _ := strings.Cut(complaint.String(), "\n")
	return fmt.Errorf("%s", cmp.Or(reason, "it opens, but did not get through the firmware in "+patience.Round(time.Second).String()))
}

// firmware is the part of QEMU's firmware descriptor that we need.
type firmware struct {
	InterfaceTypes []string `json:"interface-types"`
	Features       []string
	Targets        []struct{ Architecture string }
	Mapping        struct {
		Device     string
		Executable flashFile
		Variables  flashFile `json:"nvram-template"`
	}
}

type flashFile struct{ Filename, Format string }

// uefiArgs finds firmware as libvirt does, by the descriptors that every packaging of it installs.
func (p *platform) uefiArgs() ([]string, error) {
	for _, folder := range []string{"/etc/qemu", filepath.Join(filepath.Dir(p.program), "../share/qemu"), "/usr/share/qemu"} {
		descriptors, _ := os.ReadDir(filepath.Join(folder, "firmware")) // Most of the folders do not exist.
		for _, descriptor := range descriptors {
			var f firmware
			text, err := os.ReadFile(filepath.Join(folder, "firmware", descriptor.Name()))
			if err == nil && json.Unmarshal(text, &f) == nil && f.suits(p.qemuArch) {
				code, variables := f.Mapping.Executable, f.Mapping.Variables
				return []string{
					"-drive", "if=pflash,readonly=on,format=" + code.Format + ",file=" + optionPath(code.Filename),
					"-drive", "if=pflash,snapshot=on,format=" + variables.Format + ",file=" + optionPath(variables.Filename),
				}, nil
			}
		}
	}
	return nil, needQEMU("QEMU's UEFI firmware for "+p.arch+" is not installed", p.arch)
}

func (f *firmware) suits(qemuArch string) bool {
	return slices.Contains(f.InterfaceTypes, "uefi") && f.Mapping.Device == "flash" && f.Mapping.Variables.Filename != "" &&
		!slices.Contains(f.Features, "requires-smm") && !slices.Contains(f.Features, "enrolled-keys") &&
		slices.Contains(f.Targets, struct{ Architecture string }{qemuArch})
}
