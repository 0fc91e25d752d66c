package seed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/seed/source"
	"cfgdrive/test/aptrepo"
	"cfgdrive/test/testkit"
)

const formulaPlan = `format: 1
name: test
reclass-node: node
variables: {FORMULAS: {default: "salt-formula-*", may-be-empty: true}}
steps:
  - {name: a, salt: salt}
  - {name: b, salt: [web.server]}
  - {name: c, when: "exists('/opt/maybe')", salt: uncertain}
`

func formulaFiles(t *testing.T) map[string]string {
	t.Helper()
	salt := aptrepo.Package{Name: "salt-formula-salt", Version: "1", Files: map[string]string{
		"env/salt/init.sls": "", "reclass/service/salt-master/init.yml": "parameters: {port: 1, salt: {master: {enabled: true}}}",
	}}
	web := aptrepo.Package{
		Name: "salt-formula-web", Version: "1", Fields: "Depends: salt-formula-salt, python",
		Files: map[string]string{"env/web/server.sls": "", "reclass/service/web/init.yml": "parameters: {a: '${unset}'}"},
	}
	return map[string]string{
		"drive.yaml": "hostname: node\nplan: plan.yaml\nmodel: model\nformula-packages: debs\n", "plan.yaml": formulaPlan,
		"model/nodes/node.yml": "classes: [service.salt_master]\nparameters: {url: '${port}'}", "model/classes/.keep": "",
		"debs/salt.deb": salt.Deb(t), "debs/pool/web.DEB": web.Deb(t), "debs/README": "", "debs/._salt.deb": "",
	}
}

func prepareFormulas(t *testing.T, files map[string]string, cache string) (*Job, diag.List) {
	t.Helper()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, files)
	return Prepare(t.Context(), Request{Spec: filepath.Join(dir, "drive.yaml"), Preview: true, Sources: source.Options{Cache: cache}})
}

func TestFormulaChecks(t *testing.T) {
	type files = map[string]string
	const onlySalt = "env: {FORMULAS: salt-formula-salt}\n"
	deb := func(name, fields string) string {
		return aptrepo.Package{Name: name, Version: "1", Fields: fields}.Deb(t)
	}
	pillar := func(formula string) files {
		return files{"model/nodes/node.yml": "parameters: {salt: {master: {enabled: true, environment: {prd: {formula: {web: " + formula + "}}}}}}"}
	}
	cache := t.TempDir()
	for name, c := range map[string]struct {
		spec  string
		files files
		want  string // nothing, if the drive is good
	}{
		"good":               {},
		"by a dependency":    {spec: "env: {FORMULAS: salt-formula-web}"},
		"the image has them": {spec: "env: {FORMULAS: ''}", files: files{"model/nodes/node.yml": "classes: [service.any]\nparameters: {salt: {master: {enabled: true}}}"}},
		"another drive has them": {
			spec: onlySalt, files: files{"plan.yaml": formulaPlan + "drive: {url: 'https://drives.example/a.iso'}"},
		},
		"not installed":       {spec: onlySalt, want: "[state-missing]\n  hint: salt-formula-web 1 holds it"},
		"allowed":             {spec: onlySalt + "allow: [state-missing]"},
		"in no package":       {files: files{"plan.yaml": formulaPlan + "  - {name: d, salt: web}"}, want: "the state web, which no"},
		"may fail":            {files: files{"plan.yaml": formulaPlan + "  - {name: d, salt: web, on-failure: warn}"}},
		"added":               {spec: onlySalt + "add: [states]", files: files{"states/web/server/init.sls": ""}},
		"in user-data":        {spec: onlySalt + "user-data: u", files: files{"u": "#!/bin/sh\ntouch /srv/salt/web/server.sls\n"}},
		"the pillar installs": {spec: onlySalt, files: pillar("{source: pkg, name: salt-formula-web}")},
		"the pillar clones":   {spec: onlySalt, files: pillar("{source: git}")},
		"the pillar errs":     {spec: onlySalt, files: pillar("{source: pkg, name: other}"), want: "[pillar-formula-missing]"},
		"no such name":        {spec: "env: {FORMULAS: salt-formula-wbe}", want: "[formula-missing]\n  hint: did you mean"},
		"dependency":          {files: files{"debs/x.deb": deb("salt-formula-x", "Depends: salt-formula-y")}, want: "[formula-dependency]"},
		"too old":             {files: files{"debs/x.deb": deb("salt-formula-x", "Depends: salt-formula-web (>= 2)")}, want: "(>= 2), which"},
		"not wanted":          {files: files{"debs/x.deb": deb("x", "Depends: salt-formula-y")}},
		"conflict":            {files: files{"debs/x.deb": deb("salt-formula-x", "Conflicts: salt-formula-web")}, want: "[formula-conflict]"},
		"twins":               {files: files{"debs/x.deb": deb("salt-formula-web", "")}, want: "but differ"},
		"damaged":             {files: files{"debs/x.deb": "<html>"}, want: "x.deb: error: this is not a sound package"},
		"class not installed": {spec: onlySalt, files: files{"model/nodes/node.yml": "classes: [service.web]"}, want: "service.web not found"},
		"class broken":        {files: files{"model/nodes/node.yml": "classes: [service.web]"}, want: "/usr/share/salt-formulas/reclass/service/web/init.yml:1"},
		"needless key":        {spec: "formula-key: k", want: "[formula-key-unused]"},
	} {
		t.Run(name, func(t *testing.T) {
			all := formulaFiles(t)
			all["drive.yaml"] += c.spec
			for name, text := range c.files {
				all[name] = text
			}
			job, problems := prepareFormulas(t, all, cache)
			if !strings.Contains(problems.Error(), c.want) || (c.want != "") != problems.Strict().Failed() {
				t.Fatalf("got %q, want %q", problems.Error(), c.want)
			}
			if job != nil && job.Drives[0].root.Lookup(manifest.FormulasPath+"/salt-formula-web_1_all.deb") == nil {
				t.Error("the packages are not on the drive")
			}
		})
	}
}

func TestLocalPackagesNeedNoCache(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	if _, problems := prepareFormulas(t, formulaFiles(t), os.DevNull+"/cache"); len(problems) > 0 {
		t.Error(problems)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestTheKeyIsPackedOnlyWithoutPackages(t *testing.T) {
	signer := aptrepo.NewSigner(t)
	files := signer.Files(t, aptrepo.Repository{Flat: true, Packages: []aptrepo.Package{{Name: "a", Version: "1"}, {Name: "b", Version: "1"}}})
	files["key"] = signer.Key(t)
	files["plan.yaml"] = "format: 1\nname: test\nvariables: {WHICH: a, FORMULAS: '{{ WHICH }}'}\nsteps: [{name: a, run: [ls]}]"
	for more, want := range map[string]string{
		"": "formula-key",
		"formula-packages: apt::. ./\nenv: {WHICH: b}": "formulas formulas/Packages formulas/Release formulas/b_1_all.deb",
	} {
		files["drive.yaml"] = "hostname: node\nplan: plan.yaml\nformula-key: key\n" + more
		job, problems := prepareFormulas(t, files, t.TempDir())
		testkit.Must(t, problems.Err())
		var got []string
		for at := range job.Drives[0].root.Lookup("mcp").All() {
			got = append(got, at)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: mcp/ holds %v", more, got)
		}
	}
}
