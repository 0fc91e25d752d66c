package plan

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/firstboot/action"
)

// filledAtBoot lists the places that the system, cloud-init and the launcher write to on any node.
func filledAtBoot() []string {
	return strings.Fields(`/proc /sys /dev /tmp /var/run /var/lock /var/lib/cloud /home /root/.ssh /etc/ssh /etc/hostname
		/etc/hosts /etc/resolv.conf /etc/machine-id /etc/netplan /etc/network /etc/sudoers.d /etc/apt/sources.list
		/etc/cloud/cloud.cfg.d /var/log/cloud-init.log /var/log/cloud-init-output.log /var/log/cfgdrive-agent.log
		/usr/local/sbin/cfgdrive-agent /usr/local/bin/cfgdrive-agent`)
}

// unitFolders lists the places from which systemd takes units.
var unitFolders = []string{
	"/etc/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system", "/usr/local/lib/systemd/system",
	"/run/systemd/system", "/etc/init.d",
}

// overlaps reports whether one path is at or below the other. Many systems link /lib and /bin into /usr.
func overlaps(a, b string) bool {
	folder := func(name string) string {
		return strings.TrimPrefix(strings.TrimSuffix(path.Clean(name), "/")+"/", "/usr")
	}
	return strings.HasPrefix(folder(a), folder(b)) || strings.HasPrefix(folder(b), folder(a))
}

func overlapsAny(name string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return overlaps(name, other) })
}

// mayHaveChanged reports whether one of the steps may have made or removed what a question is about.
func mayHaveChanged(steps []action.Footprint, function, subject string) bool {
	return slices.ContainsFunc(steps, func(step action.Footprint) bool {
		if function == HasUnit {
			writesUnit := slices.ContainsFunc(step.Writes, func(name string) bool { return overlapsAny(name, unitFolders) })
			return step.Anything || writesUnit
		}
		mayEnable := len(step.Units) > 0 && overlapsAny(subject, unitFolders)
		return step.Anything || step.AnyFile || mayEnable || overlapsAny(subject, step.Writes)
	})
}

// askImage gives the image's answer, if that still holds after the steps so far.
func (g *guesser) askImage(function, subject string) (answer, known bool) {
	switch {
	case g.known.Image == nil:
	case mayHaveChanged(g.beforePlan, function, subject), mayHaveChanged(g.earlier, function, subject):
	case function == Exists && !overlaps(subject, "/run") && !overlaps(subject, action.StateDir):
		return holdsAny(g.known.Image, subject)
	case function == HasUnit:
		return holdsUnit(g.known.Image, subject)
	}
	return false, false
}

func holdsAny(image fs.FS, paths ...string) (answer, known bool) {
	known = true
	for _, name := range paths {
		_, err := fs.Stat(image, strings.TrimPrefix(path.Clean(name), "/"))
		if err == nil {
			return true, true
		}
		known = known && errors.Is(err, fs.ErrNotExist)
	}
	return false, known
}

// holdsUnit looks for a unit's file, the template of an instance, and an init script.
func holdsUnit(image fs.FS, unit string) (answer, known bool) {
	kinds := strings.Fields(".service .socket .timer .path .target .mount .automount .swap .slice .scope .device")
	if !slices.Contains(kinds, path.Ext(unit)) {
		unit += ".service"
	}
	names := []string{unit, strings.TrimSuffix(unit, ".service")}
	if template, _, isInstance := strings.Cut(unit, "@"); isInstance {
		names = append(names, template+"@"+path.Ext(unit))
	}
	var paths []string
	for _, folder := range unitFolders {
		for _, name := range names {
			if !strings.HasPrefix(folder, "/run") {
				paths = append(paths, folder+"/"+name)
			}
		}
	}
	answer, known = holdsAny(image, paths...)
	// Generators make other kinds of unit at boot, and the launcher brings its own.
	mayComeLater := path.Ext(unit) != ".service" || strings.HasPrefix(unit, "cfgdrive-")
	return answer, known && (answer || !mayComeLater)
}

func (g *guesser) imageLacks(function, subject string) bool {
	answer, known := g.askImage(function, subject)
	return known && !answer
}

func (g *guesser) imageLacksProgram(name string) bool {
	if strings.Contains(name, "/") {
		return path.IsAbs(name) && g.imageLacks(Exists, name)
	}
	if _, hasOwnPath := g.known.Env.Lookup("PATH"); hasOwnPath {
		return false
	}
	folders := []string{"/usr/bin", "/bin", "/usr/sbin", "/sbin", "/usr/local/bin", "/usr/local/sbin", "/snap/bin"}
	return !slices.ContainsFunc(folders, func(folder string) bool { return !g.imageLacks(Exists, folder+"/"+name) })
}

// checkNeeds reports what a step that is sure to run will miss on the node.
func (f *forecaster) checkNeeds(step *Step, needs action.Footprint) {
	for _, need := range []struct {
		kind   string
		names  []string
		isGone func(string) bool
	}{
		{"file", needs.Files, func(name string) bool { return f.imageLacks(Exists, name) }},
		{"program", needs.Programs, f.imageLacksProgram},
		{"unit", needs.Units, func(name string) bool { return f.imageLacks(HasUnit, name) }},
	} {
		for _, name := range need.names {
			if !holdsTemplate(name) && need.isGone(name) {
				f.problems.Errorf(step.Pos, "step %q needs the %s %s, which the image lacks", step.Name, need.kind, name).
					Fix("use an image that has it, or make it in an earlier step").Under("image-lacks")
			}
		}
	}
}
