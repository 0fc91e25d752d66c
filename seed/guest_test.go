package seed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/seed/spec"
	"cfgdrive/test/testkit"
)

// prepareWithSamples reads a spec in a folder that has the files, and a Debian 12 image that takes only NoCloud.
func prepareWithSamples(t *testing.T, text string, files map[string]string) (*Job, diag.List) {
	t.Helper()
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS("image/disk/testdata")))
	testkit.WriteFiles(t, dir, files)
	testkit.WriteFiles(t, dir, map[string]string{"drive.yaml": "hostname: a\n" + text})
	testkit.Must(t, os.Mkdir(filepath.Join(dir, "leaky"), 0o755))
	testkit.Must(t, os.Symlink("../drive.yaml", filepath.Join(dir, "leaky/link")))
	return Prepare(t.Context(), Request{Spec: filepath.Join(dir, "drive.yaml"), Flags: spec.Settings{}, Preview: true})
}

func TestWhichGuest(t *testing.T) {
	files := map[string]string{
		"copy.yaml": strings.Replace(string(plan.Builtin("mirror")), "name: mirror", "name: ours", 1),
		"own.yaml":  "format: 1\nname: mirror\nsteps:\n- name: a\n  run: {command: [\"true\"]}\n",
		"xfs":       "XFSB",
	}
	for text, want := range map[string]string{
		"":                                      "",
		"plan: own.yaml":                        "",
		"plan: mirror":                          "ubuntu-16.04",
		"plan: copy.yaml":                       "ubuntu-16.04",
		"plan: mirror\nguest: Ubuntu-24.04":     "ubuntu-24.04",
		"image: xfs":                            "",
		"image: xfs\nguest: rocky-9":            "rocky-9",
		"image: overlay.qcow2\nlayout: nocloud": "debian-12",
	} {
		job, problems := prepareWithSamples(t, "allow: no-master\n"+text, files)
		if job == nil {
			t.Fatalf("%q: %v", text, problems)
		}
		var got string
		if g := job.Drives[0].Guest; g != nil {
			got = g.Name
		}
		if got != want {
			t.Errorf("%q is judged for %q, want %q", text, got, want)
		}
	}
}

func TestFindingsOfGuestAndImage(t *testing.T) {
	files := map[string]string{"xfs": "XFSB", "cut": "QFI\xfb"}
	for text, want := range map[string]string{
		"guest: ubuntu-17.04":                     "unknown guest",
		"image: mbr-zstd.qcow2":                   "[image-datasource]\n  hint: use `layout: nocloud`",
		"image: mbr-zstd.qcow2\narch: arm64":      "[image-arch]",
		"image: mbr-zstd.qcow2\nguest: debian-11": "[guest-differs]",
		"image: xfs":                              "warning: cannot look into the image, so the drive is not checked against it: it holds XFS",
		"image: cut":                              "[image-damaged]",
		"image: leaky":                            "not a file or a disk",
		"image: lost":                             "lost",
	} {
		_, problems := prepareWithSamples(t, text, files)
		if got := problems.Error(); !strings.Contains(got, "drive.yaml:") || !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestGuardsCannotBeAllowed(t *testing.T) {
	every := strings.Join(strings.Fields(testkit.ReadFile(t, "spec/allow/rules.txt")), ",")
	files := map[string]string{
		"user-data": "#cloud-config\n{}\n", "kept/file": "precious", "own/meta-data": "{}",
	}
	for text, want := range map[string]string{
		"user-data: user-data\noutput: user-data":      "would replace this input",
		"image: overlay.qcow2\noutput: overlay.qcow2":  "would replace this input",
		"image: overlay.qcow2\noutput: gpt-zlib.qcow2": "would replace this input",
		"add: kept\noutput: kept/file":                 "would replace this input",
		"add: leaky":                                   "link",
		"layout: nocloud\nadd: own/meta-data":          "in the way of",
		"env: {A: b,c}":                                "a comma ends a value",
	} {
		job, problems := prepareWithSamples(t, "allow: "+every+"\n"+text, files)
		if job != nil || !problems.Blocked() || !strings.Contains(problems.Error(), want) {
			t.Errorf("%q gave %q, want %q", text, problems.Error(), want)
		}
	}
}
