package action

import (
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

// bench is a folder to run steps in, as the node n1.lab of a fleet of two.
type bench struct {
	*testing.T
	dir      string
	host     *Host
	warnings []string
}

func newBench(t *testing.T, files map[string]string) *bench {
	b := &bench{T: t, dir: t.TempDir()}
	testkit.WriteFiles(t, b.dir, files)
	log, err := os.Create(b.at("log"))
	testkit.Must(t, err)
	t.Cleanup(func() { log.Close() })
	fleet := (&inventory.Inventory{Self: "n1.lab", Hosts: []inventory.Host{
		{Hostname: "n1.lab", Address: "192.0.2.1", Groups: []string{"pool"}}, {Hostname: "m1.lab", Address: "192.0.2.9", Groups: []string{"master"}},
	}}).Vars()
	b.host = &Host{
		Log: log, Dir: b.dir, Warn: func(message string) { b.warnings = append(b.warnings, message) },
		Scope: jinja.Context{Vars: b.yaml("{SITE: east, level: plan}"), Lookup: func(name string) (*pyyaml.Node, error) { return fleet.Get(name), nil }},
	}
	return b
}

func (b *bench) at(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) yaml(text string) *pyyaml.Node {
	document, err := pyyaml.Parse("plan", []byte(text))
	testkit.Must(b, err)
	return document.Root
}

func (b *bench) run(steps ...Action) {
	b.Helper()
	for _, step := range steps {
		testkit.Must(b, step.Run(b.Context(), b.host))
	}
}

func (b *bench) fails(step Action, want string) {
	b.Helper()
	if err := step.Run(b.Context(), b.host); err == nil || !strings.Contains(err.Error(), want) {
		b.Errorf("got %v, want an error with %q", err, want)
	}
}

func (b *bench) holds(name string, mode fs.FileMode, want string) {
	b.Helper()
	info, err := os.Stat(b.at(name))
	testkit.Must(b, err)
	if got := testkit.ReadFile(b, b.at(name)); got != want || info.Mode() != mode {
		b.Errorf("%s is %v %q, want %v %q", name, info.Mode(), got, mode, want)
	}
}

func TestTemplateSeesItsVariablesThePlanAndTheNode(t *testing.T) {
	b := newBench(t, map[string]string{
		"a.j2":     "{% if 1 %}\n{{ level }} {{ port }} {{ SITE }} {{ groups.master }} {{ ansible_system }} {{ ansible_host }}{% endif %}\n",
		"vars.yml": "{level: file, port: 80}",
		"s.jinja": "{{ grains.id }} {{ grains.kernel }} {{ grains.os }} {{ grains.roles }} {{ pillar.get('a') }} " +
			"{{ salt['mine.get']('roles:master', 'network.ip_addrs', 'grain') }} {{ salt['mine.get']('n*', 'network.ip_addrs') }}",
		"bad.j2": "\n{{ ansible_nope }}",
		"old":    "before",
	})
	testkit.Must(t, os.Chmod(b.at("old"), 0o640))
	b.run(&Template{From: b.at("a.j2"), To: b.at("etc/a"), Context: []string{b.at("vars.yml")}, Vars: b.yaml("level: step")})
	b.holds("etc/a", 0o600, "step 80 east ['m1.lab'] Linux 192.0.2.1")

	b.fails(&Template{From: b.at("bad.j2"), To: b.at("old")}, "bad.j2:2: error: 'ansible_nope' is undefined")
	b.holds("old", 0o640, "before")
	b.run(&Template{From: b.at("s.jinja"), To: b.at("old"), Vars: b.yaml("{grains: {os: Plan9}, pillar: {a: 1}}")})
	b.holds("old", 0o640, "n1.lab Linux Plan9 ['pool'] 1 {'m1.lab': ['192.0.2.9']} {'n1.lab': ['192.0.2.1']}")
}

func TestTemplateCanAskSaltForThePillar(t *testing.T) {
	b := newBench(t, map[string]string{"bin/salt-call": "#!/bin/sh\necho '{\"local\": {\"a\": 1, \"b\": 1}}'\n"})
	t.Setenv("PATH", b.at("bin"))
	b.run(&Template{Content: pyyaml.NewString("{{ pillar }}"), To: b.at("out"), SaltPillar: true, Vars: b.yaml("pillar: {b: 2}")})
	b.holds("out", 0o600, "{'a': 1, 'b': 2}")
}

func TestPatchesAddUpAndAreNotRepeated(t *testing.T) {
	b := newBench(t, map[string]string{"c.yaml": "l: [a]\n"})
	testkit.Must(t, os.Chmod(b.at("c.yaml"), 0o640))
	patch := func(operations string) *Patch { return &Patch{Path: b.at("c.yaml"), Operations: b.yaml(operations)} }
	first, second := patch("[{op: add, path: /l/-, value: b}]"), patch("[{op: add, path: /l/-, value: c}]")
	b.run(first, first, second, first, second)
	b.fails(patch("[{op: add, path: /l/-, value: d}, {op: remove, path: /x}]"), `there is no key "x"`)
	b.holds("c.yaml", 0o640, "l: [a, b, c]\n")
	b.holds("c.yaml.orig", 0o640, "l: [a]\n")

	testkit.WriteFiles(t, b.dir, map[string]string{"c.yaml": "l: [z]\n"})
	b.run(first)
	b.holds("c.yaml", 0o640, "l: [z, b]\n")
}

func TestCertificatesAndKubeconfigsAreMadeOnce(t *testing.T) {
	b := newBench(t, nil)
	pair := func(name string) KeyPair {
		return KeyPair{Cert: b.at(name + ".crt"), Key: b.at(name + ".key"), Name: name}
	}
	ca := &CA{pair("ca")}
	leaf := &Certificate{KeyPair: pair("api"), CA: ca.Cert, CAKey: ca.Key, Hosts: []string{"api.lab", "192.0.2.1"}, Groups: []string{"ops"}, Usage: "both"}
	config := &Kubeconfig{Path: b.at("admin.conf"), Server: "https://api.lab", CA: ca.Cert, Cert: leaf.Cert, Key: leaf.Key}
	b.run(ca, leaf, config)
	made := map[string]string{}
	for _, name := range []string{"ca.crt", "ca.key", "api.crt", "api.key", "admin.conf"} {
		made[name] = testkit.ReadFile(t, b.at(name))
	}
	block, _ := pem.Decode([]byte(made["api.crt"]))
	cert, err := x509.ParseCertificate(block.Bytes)
	testkit.Must(t, err)
	if cert.Subject.String() != "CN=api,O=ops" || cert.IsCA || len(cert.ExtKeyUsage) != 2 || cert.DNSNames[0] != "api.lab" || cert.IPAddresses[0].String() != "192.0.2.1" {
		t.Errorf("the certificate is for %s %v %v %v", cert.Subject, cert.DNSNames, cert.IPAddresses, cert.ExtKeyUsage)
	}
	if b.run(ca, leaf, config); b.warnings != nil {
		t.Errorf("a second run warns: %q", b.warnings)
	}

	leaf.Hosts, config.Server = []string{"other.lab"}, "https://other.lab"
	if b.run(leaf, config); len(b.warnings) != 2 || !strings.Contains(b.warnings[0], "not other.lab") {
		t.Errorf("a changed plan warns: %q", b.warnings)
	}
	for name, text := range made {
		b.holds(name, 0o600, text)
	}

	testkit.Must(t, os.Remove(leaf.Cert))
	b.run(leaf)
	b.holds("api.key", 0o600, made["api.key"])
	b.fails(&Certificate{KeyPair: pair("x"), CA: leaf.Cert, CAKey: leaf.Key}, `"api" is not a CA`)
	b.fails(&Certificate{KeyPair: pair("x"), CA: ca.Cert, CAKey: leaf.Key}, "does not match")
	if exists(b.at("x.key")) {
		t.Error("a failed step left a key")
	}
}
