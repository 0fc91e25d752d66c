package action

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

// newFleetRig is the node n1.lab of a fleet of two.
func newFleetRig(t *testing.T, files map[string]string) *rig {
	r := newRig(t, files)
	fleet := (&inventory.Inventory{Self: "n1.lab", Hosts: []inventory.Host{
		{Hostname: "n1.lab", Address: "192.0.2.1", Groups: []string{"pool"}},
		{Hostname: "m1.lab", Address: "192.0.2.9", Groups: []string{"master"}},
	}}).Vars()
	r.host.Scope = jinja.Context{
		Vars:   r.yaml("{SITE: east, level: plan}"),
		Lookup: func(name string) (*pyyaml.Node, error) { return fleet.Get(name), nil },
	}
	return r
}

func TestTemplateSeesItsVariablesThePlanAndTheNode(t *testing.T) {
	r := newFleetRig(t, map[string]string{
		"/etc/os-release": "ID=rocky\n",
		"/a.j2": "{% if 1 %}\n{{ level }} {{ port }} {{ SITE }} {{ groups.master }} " +
			"{{ ansible_distribution }} {{ ansible_host }}{% endif %}\n",
		"/vars.yml": "{level: file, port: 80}",
		"/s.jinja": "{{ grains.id }} {{ grains.kernel }} {{ grains.os }} {{ grains.roles }} {{ pillar.get('a') }} " +
			"{{ salt['mine.get']('roles:master', 'network.ip_addrs', 'grain') }} " +
			"{{ salt['mine.get']('n*', 'network.ip_addrs') }}",
		"/bad.j2": "\n{{ ansible_nope }}",
		"/old":    "before",
	})
	r.chmod("/old", 0o640)
	r.repeat(&Template{From: "/a.j2", To: "/etc/a", Context: []string{"/vars.yml"}, Vars: r.yaml("level: step")})
	r.holds("/etc/a", 0o600, "step 80 east ['m1.lab'] Rocky 192.0.2.1\n")

	r.fails(&Template{From: "/bad.j2", To: "/old"}, "bad.j2:2: error: 'ansible_nope' is undefined")
	r.fails(&Template{From: "/none.j2", To: "/old"}, "none.j2")
	r.fails(&Template{From: "/a.j2", To: "/old", Context: []string{"/none.yml"}}, "none.yml")
	r.holds("/old", 0o640, "before")
	r.repeat(&Template{From: "/s.jinja", To: "/old", Vars: r.yaml("{grains: {os: Plan9}, pillar: {a: 1}}")})
	r.holds("/old", 0o640, "n1.lab Linux Plan9 ['pool'] 1 {'m1.lab': ['192.0.2.9']} {'n1.lab': ['192.0.2.1']}")
}

func TestTemplateCanAskSaltForThePillar(t *testing.T) {
	r := newFleetRig(t, nil)
	r.on(saltCallLine+"pillar.items", saltSays(`{"a": 1, "b": 1}`))
	r.repeat(&Template{Content: r.yaml("'{{ pillar }}'"), To: "/out", SaltPillar: true, Vars: r.yaml("pillar: {b: 2}")})
	r.holds("/out", 0o600, "{'a': 1, 'b': 2}")
}

func TestTemplateIncludesFromTheDrive(t *testing.T) {
	r := newFleetRig(t, map[string]string{DriveDir + "/part.j2": "{{ SITE }}", StateDir + "/outside.j2": ""})
	r.repeat(&Template{Content: r.yaml(`"{% include 'part.j2' %}"`), To: "/out"})
	r.holds("/out", 0o600, "east")
	r.fails(&Template{Content: r.yaml(`"{% include '../outside.j2' %}"`), To: "/out"}, "outside.j2")
}

func TestTemplateAtBuildTime(t *testing.T) {
	r := newFleetRig(t, nil)
	drive := fstest.MapFS{
		"good.j2":      {Data: []byte("{{ SITE }} {{ port }}")},
		"vars.yml":     {Data: []byte("port: 80")},
		"broken.yml":   {Data: []byte("port: [")},
		"broken.j2":    {Data: []byte("\n{% nonsense %}")},
		"includes.j2":  {Data: []byte("{% include 'broken.j2' %}")},
		"uses-node.j2": {Data: []byte("{{ ansible_kernel }} {{ unknown }}")},
	}
	from := func(name string, context ...string) *Template {
		return &Template{From: DriveDir + "/" + name, Context: context}
	}
	for _, c := range []struct {
		step             *Template
		check, rehearsal string // how each error starts
	}{
		{from("good.j2", DriveDir+"/vars.yml"), "<nil>", "<nil>"},
		{from("good.j2", "/etc/on-the-node.yml"), "<nil>", "<nil>"},
		{&Template{From: "/etc/on-the-node.j2"}, "<nil>", "<nil>"},
		{from("uses-node.j2"), "<nil>", "<nil>"},
		{from("none.j2"), "<nil>", "open none.j2"},
		{from("good.j2"), "<nil>", "good.j2:1"},
		{from("good.j2", DriveDir+"/broken.yml"), "broken.yml:1", "broken.yml:1"},
		{from("broken.j2"), "broken.j2:2", "broken.j2:2"},
		{from("includes.j2"), "broken.j2:2", "broken.j2:2"},
	} {
		check := fmt.Sprint(c.step.CheckDrive(drive))
		rehearsal := fmt.Sprint(c.step.Rehearse(drive, r.host.Scope))
		if !strings.HasPrefix(check, c.check) || !strings.HasPrefix(rehearsal, c.rehearsal) {
			t.Errorf("%s with %q: the check gives %s, and the rehearsal %s", c.step.From, c.step.Context, check, rehearsal)
		}
	}
}

func TestPatchesAddUpAndAreNotRepeated(t *testing.T) {
	r := newRig(t, map[string]string{"/c.yaml": "l: [a]\n"})
	r.chmod("/c.yaml", 0o640)
	patch := func(operations string) *Patch { return &Patch{Path: "/c.yaml", Operations: r.yaml(operations)} }
	first := patch("[{op: add, path: /l/-, value: b}]")
	second := patch("[{op: add, path: /l/-, value: c}]")
	r.repeat(first, second, first)
	r.fails(patch("[{op: add, path: /l/-, value: d}, {op: remove, path: /x}]"), `there is no key "x"`)
	r.fails(&Patch{Path: "/none.yaml", Operations: first.Operations}, "none.yaml")
	r.holds("/c.yaml", 0o640, "l: [a, b, c]\n")
	r.holds("/c.yaml.orig", 0o640, "l: [a]\n")

	r.write("/c.yaml", "l: [z]\n")
	first.Original = "/kept/c.yaml"
	r.repeat(first)
	r.holds("/c.yaml", 0o644, "l: [z, b]\n")
	r.holds("/kept/c.yaml", 0o644, "l: [z]\n")
}

func keyPair(name string) KeyPair {
	return KeyPair{Cert: "/pki/" + name + ".crt", Key: "/pki/" + name + ".key", Name: name}
}

func signedByCA(name string, hosts ...string) *Certificate {
	return &Certificate{KeyPair: keyPair(name), CA: "/pki/ca.crt", CAKey: "/pki/ca.key", Hosts: hosts}
}

func TestCertificatesAreMadeOnce(t *testing.T) {
	r := newRig(t, nil)
	leaf := signedByCA("api", "api.lab", "192.0.2.1", "api.lab")
	leaf.Groups = []string{"ops"}
	leaf.Usage = "both"
	leaf.Days = new(30)
	leaf.Mode = Mode{0o644, true}
	r.repeat(&CA{keyPair("ca")}, leaf)
	r.warned()
	for name, mode := range map[string]fs.FileMode{"ca.crt": 0o600, "ca.key": 0o600, "api.crt": 0o644, "api.key": 0o600} {
		r.hasMode("/pki/"+name, mode)
	}
	block, _ := pem.Decode([]byte(r.read(leaf.Cert)))
	cert, err := x509.ParseCertificate(block.Bytes)
	testkit.Must(t, err)
	days := time.Until(cert.NotAfter).Round(24*time.Hour).Hours() / 24
	got := fmt.Sprintln(cert.Subject, cert.Issuer, cert.IsCA, len(cert.ExtKeyUsage), cert.DNSNames, cert.IPAddresses, days)
	if got != "CN=api,O=ops CN=ca false 2 [api.lab] [192.0.2.1] 30\n" {
		t.Errorf("the certificate has %s", got)
	}

	before := r.snapshot()
	r.run(signedByCA("api", "other.lab"))
	r.warned("not other.lab")
	if r.snapshot() != before {
		t.Error("a changed plan replaced a certificate")
	}

	key := r.read(leaf.Key)
	testkit.Must(t, os.Remove(r.at(leaf.Cert)))
	r.repeat(leaf)
	r.holds(leaf.Key, 0o600, key)
	r.warned()
}

func TestAFailedCertificateLeavesNoKey(t *testing.T) {
	r := newRig(t, nil)
	r.fails(signedByCA("x"), "ca.crt: no such file")
	r.run(&CA{keyPair("ca")}, signedByCA("api"))
	r.fails(&Certificate{KeyPair: keyPair("x"), CA: "/pki/api.crt", CAKey: "/pki/api.key"}, `"api" is not a CA`)
	r.fails(&Certificate{KeyPair: keyPair("x"), CA: "/pki/ca.crt", CAKey: "/pki/api.key"}, "does not match")
	unowned := signedByCA("x")
	unowned.Owner = "stranger"
	r.fails(unowned, `has no "stranger"`)
	r.lists("/pki", "api.crt:600 api.key:600 ca.crt:600 ca.key:600")
}

func TestKubeconfigHoldsItsCredentials(t *testing.T) {
	r := newRig(t, nil)
	const server, ca = "https://api.lab", "/pki/ca.crt"
	admin := &Kubeconfig{Path: "/admin.conf", Server: server, CA: ca, Cert: "/pki/admin.crt", Key: "/pki/admin.key"}
	node := &Kubeconfig{Path: "/node.conf", Server: server, CA: ca, Token: "123"}
	r.repeat(&CA{keyPair("ca")}, signedByCA("admin"), admin, node)
	r.warned()
	embedded := func(name string) string { return base64.StdEncoding.EncodeToString([]byte(r.read(name))) }
	const config = `{apiVersion: v1, kind: Config,
		clusters: [{name: default, cluster: {server: "%s", certificate-authority-data: "%s"}}],
		users: [{name: default, user: {%s}}],
		contexts: [{name: default, context: {cluster: default, user: default}}], current-context: default}`
	adminUser := "client-certificate-data: " + embedded(admin.Cert) + ", client-key-data: " + embedded(admin.Key)
	for name, user := range map[string]string{admin.Path: adminUser, node.Path: "token: '123'"} {
		r.hasMode(name, 0o600)
		want := strings.ReplaceAll(fmt.Sprintf(config, server, embedded(ca), user), "\t", " ")
		if !r.yaml(r.read(name)).Equal(r.yaml(want)) {
			t.Errorf("%s holds\n%s", name, r.read(name))
		}
	}

	before := r.snapshot()
	node.Token = "456"
	r.run(node)
	r.warned("/node.conf is kept, but is not what the plan asks for")
	r.fails(&Kubeconfig{Path: "/x", CA: "/none"}, "no such file")
	r.fails(&Kubeconfig{Path: "/x", CA: admin.Key}, "holds no certificate")
	r.fails(&Kubeconfig{Path: "/x", CA: ca, Cert: admin.Cert, Key: "/none"}, "no such file")
	r.fails(&Kubeconfig{Path: "/x", CA: ca, Cert: admin.Cert, Key: "/pki/ca.key"}, "does not match")
	if r.snapshot() != before {
		t.Error("a kubeconfig was replaced, or a failed one written")
	}
}
