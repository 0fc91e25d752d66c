package spec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

// resolve gives each drive's settings as one line, and the problems.
func resolve(t *testing.T, text string, flags map[Key]string) (lines []string, report string) {
	t.Helper()
	t.Chdir(t.TempDir())
	var problems diag.List
	file, given := &File{}, Settings{}
	if text != "" {
		testkit.WriteFiles(t, ".", map[string]string{"d.yaml": text})
		file = Read("d.yaml", &problems)
		if file == nil {
			return nil, problems.Error()
		}
	}
	for key, value := range flags {
		given.SetFlag(key, []string{value}, &problems)
	}
	for _, drive := range file.Drives(given, &problems) {
		var words []string
		for _, key := range slices.Sorted(maps.Keys(drive.Settings)) {
			for _, value := range drive.Settings[key] {
				words = append(words, string(key)+"="+value.Variable+value.Text)
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines, problems.Error()
}

func TestLayers(t *testing.T) {
	for name, c := range map[string]struct {
		spec  string
		flags map[Key]string
		want  []string
	}{
		"lists replace, env merges, null removes": {
			"user-data: [a, b]\nenv: {A: 1}\nplan: p\ndrives:\n- {user-data: c, env: {B: 2}}\n- {user-data: null, env: {}}\n- {env: null}", nil,
			[]string{"env=A1 env=B2 plan=p user-data=c", "env=A1 plan=p", "plan=p user-data=a user-data=b"},
		},
		"flags win over drives": {
			"drives: [{layout: config-2, env: {A: 1}}]", map[Key]string{Layout: "NoCloud", Env: "A=2"},
			[]string{"env=A1 env=A=2 layout=nocloud"},
		},
		"another plan inherits no secrets": {
			"plan: cfg01\nmodel: m\ndrives: [{plan: cfg01}, {plan: mirror}, {plan: null}, {plan: x, model: own}]",
			map[Key]string{GPGKey: "k"},
			[]string{"gpg-key=k model=m plan=cfg01", "plan=mirror", "", "model=own plan=x"},
		},
		"a network file sets an inherited address aside": {
			"ip: 192.0.2.1\nnetmask: 24\nmac: m\ndrives: [{network-config: n}, {ip: 192.0.2.2/25}, {ip: null}]", nil,
			[]string{"network-config=n", "ip=192.0.2.2/25 mac=m", ""},
		},
		"values stay as written": {
			"\ufeffMAC: 52:54:00:12:34:56\r\nFollow_Links: yes\r\nno-model-check: False\r\nenv: {V: 2019.10}", nil,
			[]string{"env=V2019.10 follow-links=yes mac=52:54:00:12:34:56"},
		},
		"name from hostname":        {"", map[Key]string{Hostname: "a.b.c"}, []string{"hostname=a.b.c name=a"}},
		"hostname from name":        {"", map[Key]string{Name: "n"}, []string{"hostname=n name=n"}},
		"name beside a domain name": {"", map[Key]string{Name: "n", Hostname: "a.b"}, []string{"hostname=a.b name=n"}},
	} {
		if got, report := resolve(t, c.spec, c.flags); !slices.Equal(got, c.want) || report != "" {
			t.Errorf("%s: got %q\n%s", name, got, report)
		}
	}
}

func TestProblems(t *testing.T) {
	for text, want := range map[string]string{
		"hostnmae: a":                        "d.yaml:1:1: error: unknown key \"hostnmae\"\n  hint: did you mean \"hostname\"?",
		"plan: a\nplan: b":                   "d.yaml:2:1: error: key \"plan\" is already set on line 1",
		"ssh-keys: a\nssh_keys: b":           "d.yaml:2:1: error: ssh-keys is set twice",
		"layout: noclod":                     "did you mean \"nocloud\"?",
		"model: [a, b]":                      "d.yaml:1:8: error: model takes one value, not a list",
		"ip: 192.0.2.1/24":                   "d.yaml:1:5: error: ip needs mac or interface",
		"gateway: g\nnetwork-data: n":        "d.yaml:2:15: error: network-data and gateway (d.yaml:1:10) cannot be used together",
		"# nothing":                          "the spec is empty",
		"hostname: ../x":                     "not a valid hostname",
		"name: a.b":                          "name takes a short host name",
		"drives: [a]":                        "d.yaml:1:10: error: a drive is a map",
		"drives: [{drives: []}]":             "unknown key \"drives\"",
		"follow-links: maybe":                "takes true or false",
		"format-version: 2\nnew-key: 1":      "use a newer cfgdrive",
		"#cloud-config\nhostname: a":         "this is not a spec",
		"add:\n- ./images: images":           "d.yaml:2:3: error: add takes SOURCE:DEST",
		"skip-network: on\nnetwork-data: n1": "cannot be used together",
	} {
		if _, report := resolve(t, text, nil); !strings.Contains(report, want) {
			t.Errorf("%q: got %q, want %q", text, report, want)
		}
	}
}

func TestPathsStartAtTheSpec(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", "/home/me")
	testkit.WriteFiles(t, dir, map[string]string{"d.yaml": "user-data: [a, /b, ~/c]"})
	var got []string
	for _, value := range Read(filepath.Join(dir, "d.yaml"), new(diag.List)).top[UserData] {
		got = append(got, value.Path())
	}
	if !slices.Equal(got, []string{filepath.Join(dir, "a"), "/b", "/home/me/c"}) {
		t.Errorf("got %q", got)
	}
}
