// Package version names the release and the commit that a binary was built from.
package version

import (
	"cmp"
	"fmt"
	"runtime/debug"
)

// Release is the release that this source is, or leads up to.
const Release = "0.1.0"

// commit is set by scripts/compile. A plain go build records it in the build information.
var commit string

// String gives "RELEASE (commit HASH)". HASH ends in -dirty if files had changed.
func String() string {
	var settings []debug.BuildSetting
	if commit == "" {
		if info, ok := debug.ReadBuildInfo(); ok {
			settings = info.Settings
		}
	}
	return Release + " (commit " + cmp.Or(commit, recordedCommit(settings), "unknown") + ")"
}

func recordedCommit(settings []debug.BuildSetting) string {
	var revision, dirty string
	for _, setting := range settings {
		switch {
		case setting.Key == "vcs.revision":
			revision = setting.Value
		case setting.Key == "vcs.modified" && setting.Value == "true":
			dirty = "-dirty"
		}
	}
	return fmt.Sprintf("%.12s%s", revision, dirty)
}
