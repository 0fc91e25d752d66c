package vm

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/diag"
	"cfgdrive/seed/output"
)

// placeOutputs names each machine's files.
func (l *lab) placeOutputs() (err error) {
	for _, m := range l.machines {
		m.consoleLog, err = l.place("--console-log", cmp.Or(l.ConsoleLog, "."), m.Name+"-console.log")
		if err != nil {
			return err
		}
		m.keptDisk, err = l.place("--keep-disk", l.KeepDisk, m.Name+".qcow2")
		if err != nil {
			return err
		}
	}
	return l.checkOutputs()
}

// checkOutputs refuses, before a long boot, an output that cannot be written or would replace an input.
func (l *lab) checkOutputs() error {
	type file struct{ flag, path string }
	taken := slices.Clone(l.inputs)
	outputs := []file{{"--junit", l.JUnit}}
	for _, m := range l.machines {
		taken = append(taken, m.image, m.drive)
		outputs = append(outputs, file{"--console-log", m.consoleLog}, file{"--keep-disk", m.keptDisk})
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
	if l.JUnit != "" {
		return output.CheckFile(l.JUnit)
	}
	return nil
}

// place reads a flag that names one guest's file, or a folder for the files of any number.
func (l *lab) place(flag, path, name string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case path == "":
		return "", nil
	case err == nil && info.IsDir():
		return filepath.Join(path, name), nil
	case len(l.machines) == 1 && !strings.HasSuffix(path, "/"):
		return path, nil
	case err == nil || filepath.Ext(path) == filepath.Ext(name):
		return "", diag.Errorf(diag.Pos{File: flag}, "%s is one file, and there are %d guests", path, len(l.machines)).
			Fix("name a folder, or choose one guest with --drive")
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return "", diag.Errorf(diag.Pos{File: flag}, "%v", err)
	}
	l.made = append(l.made, path)
	return filepath.Join(path, name), nil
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

func (l *lab) writeJUnit() error {
	if l.JUnit == "" {
		return nil
	}
	var results []watch.Result
	for _, m := range l.machines {
		results = append(results, m.result)
	}
	return output.File(l.JUnit, func(file *output.Pending) error { return watch.WriteJUnit(file, results) })
}
