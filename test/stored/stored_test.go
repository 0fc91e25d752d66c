// Package stored opens drives and specs that earlier releases wrote.
package stored

import (
	"path/filepath"
	"slices"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/seed"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/spec"
	"cfgdrive/test/testkit"
)

// What users stored with a release must open in every later one.
func TestDrivesAndSpecOfFormat1(t *testing.T) {
	const folder, id = "testdata/format-1/", "e04710af-de45-831a-b25d-4c708850adec"
	for _, format := range []string{"iso", "vfat"} {
		t.Run(format, func(t *testing.T) {
			stored := open(t, folder+"drive."+format+".gz")
			if verdict := stored.Verify(t.Context()); !verdict.OK || !verdict.Hashed {
				t.Errorf("verify gives %+v", verdict)
			}
			summary := stored.Inspect(false)
			if summary.InstanceID != id || summary.Hostname != "node1.example" || len(summary.Problems) > 0 ||
				len(summary.Sources) != 1 || len(summary.UserData) == 0 || len(summary.Network) == 0 {
				t.Errorf("inspect gives %+v", summary)
			}
			rebuilt := open(t, build(t, folder+"drive.yaml", format))
			difference, err := drive.Diff(t.Context(), stored, rebuilt, true)
			testkit.Must(t, err)
			var changed []string
			for _, file := range difference.Files {
				changed = append(changed, filepath.Base(file.Path))
			}
			// A gateway is also packed as a route, which that release left out, and so the id differs too.
			if !slices.Equal(changed, []string{"meta_data.json", "network_data.json"}) ||
				!slices.Equal(rebuilt.Inspect(false).Network, summary.Network) {
				t.Errorf("the spec now builds another drive: %+v", difference)
			}
		})
	}
}

func open(t *testing.T, path string) *drive.Drive {
	t.Helper()
	opened, err := drive.Open(path)
	testkit.Must(t, err)
	t.Cleanup(func() { opened.Close() })
	return opened
}

func build(t *testing.T, specPath, format string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "drive")
	var problems diag.List
	flags := spec.Settings{}
	flags.SetFlag(spec.Format, []string{format}, &problems)
	flags.SetFlag(spec.Output, []string{path}, &problems)
	testkit.Must(t, problems.Err())
	job, problems := seed.Prepare(t.Context(), seed.Request{Spec: specPath, Flags: flags})
	testkit.Must(t, problems.Err())
	_, err := job.Build(t.Context())
	testkit.Must(t, err)
	return path
}
