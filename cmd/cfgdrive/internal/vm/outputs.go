package vm

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/seed/output"
)

// checkOutputs refuses, before a long boot, an output that cannot be written or would replace an input.
func (m *machine) checkOutputs() error {
	taken := slices.Concat(m.inputs, []string{m.Image, m.Drive})
	outputs := []struct{ flag, path string }{
		{"--console-log", m.ConsoleLog}, {"--junit", m.JUnit}, {"--keep-disk", m.KeepDisk},
	}
	for _, out := range outputs {
		if out.path == "" {
			continue
		}
		pos := diag.Pos{File: out.flag}
		if _, err := os.Stat(filepath.Dir(out.path)); err != nil {
			return diag.Errorf(pos, "cannot write %s: its folder does not exist", out.path)
		}
		if slices.ContainsFunc(taken, func(other string) bool { return other != "" && sameFile(other, out.path) }) {
			return diag.Errorf(pos, "%s is also an input, or another output", out.path).Fix("name another file")
		}
		taken = append(taken, out.path)
	}
	if m.JUnit != "" {
		return output.CheckFile(m.JUnit)
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB) || output.Resolve(a) == output.Resolve(b)
}

// createPrivate makes a log for its owner only: user-data may print passwords.
func createPrivate(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		if err := file.Chmod(0o600); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, nil
}

// discardLog removes the log of a machine that never started. The log may be nil, or a device, which stays.
func discardLog(log *os.File) {
	if info, err := log.Stat(); err == nil && info.Mode().IsRegular() {
		os.Remove(log.Name())
	}
	log.Close()
}

// writeJUnit adds a case for a verdict of done, so that a drive with no plan has one too.
func (m *machine) writeJUnit(steps []console.Line, verdict console.Line) error {
	if m.JUnit == "" {
		return nil
	}
	if verdict.State == console.Done {
		steps = append(steps, console.Line{Number: -1, Step: watch.CloudInitStep, State: console.OK})
	}
	return output.File(m.JUnit, func(file *output.Pending) error {
		return console.WriteJUnit(file, m.drive.Name, append(steps, verdict))
	})
}
