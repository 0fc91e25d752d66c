package localds

import (
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

func TestOnlyRoutesGetTheHook(t *testing.T) {
	for routes, wantHook := range map[string]bool{"": false, ", routes: [{to: 10.0.0.0/8, via: 192.0.2.1}]": true} {
		dir := t.TempDir()
		testkit.WriteFiles(t, dir, map[string]string{
			"user": "#cloud-config\n",
			"net":  "version: 2\nethernets: {eth0: {addresses: [192.0.2.5/24]" + routes + "}}\n",
		})
		options := Options{Output: Stream, DiskFormat: "tar", UserData: dir + "/user", NetworkConfig: dir + "/net"}
		testkit.Must(t, options.Validate())
		var archive strings.Builder
		var problems diag.List
		Write(t.Context(), options, nil, &archive, &problems)
		if problems.Failed() || strings.Contains(archive.String(), "#cloud-boothook") != wantHook {
			t.Errorf("with %q, want a hook: %v; problems: %v", routes, wantHook, problems)
		}
	}
}
