package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"cfgdrive/internal/ondrive/payload"
)

// drivers does the work of udev and modprobe, from depmod's lists.
type drivers struct {
	Machine
	modules  map[string]*module
	aliases  []alias
	seen     map[string]bool // the devices that have been looked at
	problems []error
}

type module struct {
	file          string
	before, after []string // names or aliases
	isTried       bool
}

type alias struct{ pattern, module string }

func moduleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

func (m Machine) readDrivers() *drivers {
	d := &drivers{Machine: m, modules: map[string]*module{}, seen: map[string]bool{}}
	for _, words := range d.readList("modules.dep", 1) { // FILE: FILE...
		stem, _, _ := strings.Cut(words[0], ".ko")
		entry := &module{file: stem + ".ko"}
		for _, file := range words[1:] {
			entry.before = append(entry.before, moduleName(file))
		}
		d.modules[moduleName(words[0])] = entry
	}
	for _, words := range d.readList("modules.alias", 3) { // alias PATTERN NAME
		d.aliases = append(d.aliases, alias{words[1], moduleName(words[2])})
	}
	for _, words := range d.readList("modules.softdep", 3) { // softdep NAME pre: NAME... post: NAME...
		if entry := d.modules[moduleName(words[1])]; entry != nil {
			before, after := payload.SoftDependencies(words[2:])
			entry.before = append(entry.before, before...)
			entry.after = append(entry.after, after...)
		}
	}
	return d
}

// readList gives nothing for a missing list, as the kernel may have its drivers built in.
func (d *drivers) readList(name string, fewestWords int) (lines [][]string) {
	text, _ := os.ReadFile(d.path(payload.ModulesPath, name))
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) >= fewestWords && !strings.HasPrefix(line, "#") {
			lines = append(lines, words)
		}
	}
	return lines
}

// loadForDevices loads the drivers of the devices that have appeared since the last call, and reports whether any has.
func (d *drivers) loadForDevices() (isNew bool) {
	for _, device := range d.glob("sys/bus/*/devices/*") {
		if d.seen[device] {
			continue
		}
		d.seen[device] = true
		isNew = true
		if name := attribute(device, "modalias"); name != "" {
			d.load(name)
		}
	}
	return isNew
}

// load takes the names of modules, or aliases. Several modules may answer to one alias.
func (d *drivers) load(names ...string) {
	for _, name := range names {
		if entry := d.modules[moduleName(name)]; entry != nil {
			d.insert(entry)
			continue
		}
		for _, a := range d.aliases {
			if matches, _ := path.Match(a.pattern, name); matches && d.modules[a.module] != nil {
				d.insert(d.modules[a.module])
			}
		}
	}
}

func (d *drivers) insert(entry *module) {
	if entry.isTried {
		return
	}
	entry.isTried = true
	d.load(entry.before...)
	err := d.Kernel.LoadModule(d.path(payload.ModulesPath, entry.file))
	// A module may have been left out, be loaded already, or be for another processor or hypervisor.
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.ENODEV) {
		d.problems = append(d.problems, fmt.Errorf("the driver %s: %w", moduleName(entry.file), err))
	}
	d.load(entry.after...)
}
