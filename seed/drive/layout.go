package drive

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/tree"
)

func layoutOfLabel(label string) layout.Layout {
	for _, laidOut := range []layout.Layout{layout.ConfigDrive, layout.NoCloud} {
		if strings.EqualFold(label, laidOut.Label()) {
			return laidOut
		}
	}
	return ""
}

func (d *Drive) layoutOfFiles() layout.Layout {
	switch {
	case d.volume.Find("openstack") != nil:
		return layout.ConfigDrive
	case d.volume.Find("user-data") != nil || d.volume.Find("meta-data") != nil:
		return layout.NoCloud
	}
	return ""
}

// seedFiles are the paths at which cloud-init looks.
func (d *Drive) seedFiles() layout.Paths {
	paths := d.Layout.Paths()
	for _, at := range []*string{&paths.UserData, &paths.MetaData, &paths.VendorData, &paths.Network} {
		*at = strings.Replace(*at, "openstack/latest", d.versionFolder(), 1)
	}
	return paths
}

func (d *Drive) requiredFiles() []string {
	files := d.seedFiles()
	if d.Layout == layout.NoCloud {
		return []string{files.MetaData, files.UserData}
	}
	return []string{files.MetaData}
}

// versionFolder is the one that cloud-init reads: the newest whose date it knows, and only failing that, latest.
func (d *Drive) versionFolder() string {
	dates := []string{
		"2018-08-27", "2017-02-22", "2016-10-06", "2016-06-30", "2015-10-15", "2013-10-17", "2013-04-04", "2012-08-10",
	}
	for _, date := range dates {
		if d.volume.Find("openstack/"+date) != nil {
			return "openstack/" + date
		}
	}
	return "openstack/latest"
}

// checkLayout reports why cloud-init would not find the drive, or would pass it over.
func (d *Drive) checkLayout(problems *diag.List) {
	switch wanted := d.Layout.Label(); {
	case d.Layout == "":
		problems.Errorf(d.pos(),
			"this is no config drive: its label is %q, and it holds neither openstack/ nor user-data", d.Label).
			Fix("%s", cmp.Or(d.hintAt("user-data"), "cloud-init looks for the label cidata or config-2"))
		return
	case d.Format == Dir || d.Label == wanted || d.Label == strings.ToUpper(wanted):
	case strings.EqualFold(d.Label, wanted):
		problems.Errorf(d.pos(), "the label %q is in mixed case, so cloud-init does not find the drive", d.Label).
			Fix("label it %s", wanted)
	default:
		problems.Errorf(d.pos(), "the label is %q, so cloud-init does not find the drive", d.Label).
			Fix("label it %s, to suit its files", wanted)
	}
	missing := slices.DeleteFunc(d.requiredFiles(), func(at string) bool { return d.resolve(at) != "" })
	if other := d.layoutOfFiles(); len(missing) > 0 && other != "" && other != d.Layout {
		problems.Errorf(d.pos(), "the label %s does not suit the files, which are in the %s layout", d.Label, other).
			Fix("label it %s", other.Label())
		return
	}
	for _, at := range missing {
		problems.Errorf(d.pos(), "%s is missing, so cloud-init passes over the drive", at).Hint = d.hintAt(at)
	}
}

// resolve follows links to a regular file inside the drive, as the node would, or returns "".
func (d *Drive) resolve(at string) string {
	end, outcome := tree.Resolve(at, func(at string) string {
		if entry := d.volume.Find(at); entry != nil {
			return entry.Target
		}
		return ""
	})
	if entry := d.volume.Find(end); outcome != tree.Inside || entry == nil || !entry.Mode.IsRegular() {
		return ""
	}
	return end
}

// hintAt looks for the file that the drive's maker meant to be at a path.
func (d *Drive) hintAt(at string) string {
	if strings.HasPrefix(at, "openstack/20") && d.volume.Find("openstack/latest/"+path.Base(at)) != nil {
		return "a dated folder hides openstack/latest: remove " + path.Dir(at) + ", or make it a full copy"
	}
	withoutJoiners := strings.NewReplacer("-", "", "_", "")
	stem := func(at string) string {
		name, _, _ := strings.Cut(strings.ToLower(path.Base(at)), ".")
		name = withoutJoiners.Replace(name)
		return name[:min(len(name), len("userdat"))] // as much as 8.3 leaves
	}
	wanted := stem(at)
	i := slices.IndexFunc(d.volume.Entries[:min(len(d.volume.Entries), 1000)], func(e volume.Entry) bool {
		return e.Mode.IsRegular() && stem(e.Path) == wanted
	})
	switch {
	case i < 0:
		return ""
	case d.volume.Names == volume.Plain:
		return "the image has only plain ISO 9660 names, such as " + d.volume.Entries[i].Path + ": make it with Rock Ridge and Joliet (-r -J)"
	}
	return "the drive has " + d.volume.Entries[i].Path + ": name it " + at
}
