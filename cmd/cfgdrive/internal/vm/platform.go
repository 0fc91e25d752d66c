package vm

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"cfgdrive/internal/diag"
)

// platform is one architecture of the installed QEMU.
type platform struct {
	arch, qemuArch, program string
	machine, emulatedCPU    string
	debianPackages          string
	firmwareDone            string // what the firmware prints when it has run and finds no disk
}

func platformOf(arch string) *platform {
	if cmp.Or(arch, runtime.GOARCH) == "arm64" {
		return &platform{
			arch: "arm64", qemuArch: "aarch64", machine: "virt,gic-version=max", emulatedCPU: "cortex-a72",
			debianPackages: "qemu-system-arm qemu-utils qemu-efi-aarch64", firmwareDone: "UEFI firmware",
		}
	}
	// Recent distributions refuse QEMU's default CPU as too old.
	return &platform{
		arch: "amd64", qemuArch: "x86_64", machine: "pc,graphics=off", emulatedCPU: "max,la57=off",
		debianPackages: "qemu-system-x86 qemu-utils ovmf", firmwareDone: "No bootable device",
	}
}

func findPlatform(arch string) (p *platform, err error) {
	p = platformOf(arch)
	p.program, err = exec.LookPath("qemu-system-" + p.qemuArch)
	if err != nil {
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
	_, noCode := os.Stat(f.Mapping.Executable.Filename) // Debian describes files that it does not ship.
	_, noVariables := os.Stat(f.Mapping.Variables.Filename)
	return noCode == nil && noVariables == nil && slices.Contains(f.InterfaceTypes, "uefi") && f.Mapping.Device == "flash" &&
		!slices.Contains(f.Features, "requires-smm") && !slices.Contains(f.Features, "enrolled-keys") &&
		slices.Contains(f.Targets, struct{ Architecture string }{qemuArch})
}
