package action

import (
	"errors"
	"testing"

	"cfgdrive/internal/python/pyyaml"
)

func TestChecksNameTheMistake(t *testing.T) {
	r := newRig(t, nil)
	pair := KeyPair{Cert: "/a.crt", Key: "/a.key"}
	program := []string{"etcd"}
	for _, c := range []struct {
		step Checker
		want string
	}{
		{&File{Path: "/a/b", Content: new(""), From: "/c"}, "not both"},
		{&File{Path: "/a/b", From: "/c", State: "directory"}, "state: only a file"},
		{&File{Path: "/srv/", State: "absent"}, "path: will not remove /srv/"},
		{&File{Path: "/srv/a/..", State: "empty"}, "path: will not remove"},
		{&Replace{With: new("")}, "either `old` or `pattern`"},
		{&Replace{Old: "a"}, "needs `new`"},
		{&Replace{Pattern: "(", With: new("")}, "pattern: error parsing"},
		{&Run{}, "either `command` or `shell`"},
		{&Run{Shell: "echo {{ NAME | upper }}"}, `shell: is not a template: write "$NAME"`},
		{&Run{Command: []string{"ls -l"}}, "command: must be a list of words"},
		{&Git{Mirror: true, Ref: "a"}, "a mirror holds every ref"},
		{&Git{Ref: "--force"}, "ref: must not start with a dash"},
		{&Repository{Name: "../a"}, "name: apt reads only"},
		{&Repository{Name: "a", Lines: []string{"deb http://a.test"}}, "lines: each must read"},
		{&Packages{Names: []string{" "}}, "names: must be"},
		{&Packages{Names: []string{"vim --force-yes"}}, "names: must be"},
		{&Service{Names: program}, "needs `state` or `enabled`"},
		{&Service{Names: []string{"a b"}, State: "started"}, "name: must be a unit's name"},
		{&Daemon{Name: "../a", Command: program}, "name: must be"},
		{&Daemon{Name: "a", Command: program, User: "a\nUser=root"}, "user: must be"},
		{&Daemon{Name: "a", Command: program, Service: map[string]string{"Nice": `1\`}}, "service: must be"},
		{&Daemon{Name: "a", Command: []string{"etcd --name=a"}}, "command: must be a list"},
		{&Salt{}, "either `state` or `call`"},
		{&Salt{States: []string{""}}, "state: is empty"},
		{&Salt{Call: []string{"state.apply", "a"}}, "call: apply states with `state`"},
		{&Wait{}, "needs one of"},
		{&Wait{TCP: ":80"}, "tcp: must be HOST:PORT"},
		{&Wait{Command: []string{"a | b"}}, "command: must be a list"},
		{&Wait{HTTP: HTTP{URL: "a.test/ready"}}, "http: must be a URL"},
		{&Wait{HTTP: HTTP{URL: "https://a.test", Cert: "/a.crt"}}, "go together"},
		{&Template{}, "either `from` or `content`"},
		{&Template{Content: r.yaml("{a: b}")}, "content: must be text"},
		{&Template{From: "/a", Vars: r.yaml("[a]")}, "vars: must be a map"},
		{&Template{Content: r.yaml("|\n  fine\n  {% nonsense %}\n")}, "plan:3"},
		{&Patch{Path: "/a", Original: "/a"}, "original: must be another file"},
		{&Patch{Path: "/a", Operations: r.yaml("[{op: grow, path: /a}]")}, "grow"},
		{&CA{KeyPair{Days: new(0)}}, "days: must be from 1"},
		{&CA{KeyPair{Cert: "/a", Key: "/a"}}, "key: must be another file"},
		{&Certificate{KeyPair: pair, Hosts: []string{"a.test", "10.0.0"}}, `hosts: "10.0.0" is neither`},
		{&Certificate{KeyPair: pair, Usage: "server"}, "usage: a server's certificate needs `hosts`"},
		{&Kubeconfig{Cert: "/a.crt"}, "either `cert` and `key`, or `token`"},
		{&Kubeconfig{Token: "a", Server: "http://a.test"}, "server: must be a URL"},
	} {
		wantError(t, c.step.Check(), c.want)
	}
}

func TestAScriptMayHoldGoTemplates(t *testing.T) {
	if err := (&Run{Shell: "docker ps --format '{{range .Names}}{{.}}{{end}}'"}).Check(); err != nil {
		t.Error(err)
	}
}

func TestAPatchIsJudgedOnceItsTemplatesAreRendered(t *testing.T) {
	r := newRig(t, nil)
	for operations, waits := range map[*pyyaml.Node]bool{
		r.yaml("'{{ all }}'"):                              true,
		r.yaml("[{op: '{{ op }}', path: /a}]"):             true,
		r.yaml("[{op: grow, path: /a, value: '{{ a }}'}]"): false,
	} {
		err := (&Patch{Path: "/a", Operations: operations}).Check()
		if _, isField := errors.AsType[*FieldError](err); err == nil || isField != waits {
			t.Errorf("%s: got %v", operations.Repr(), err)
		}
	}
}
