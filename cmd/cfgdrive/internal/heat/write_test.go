package heat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestWrite(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"ops.pub": "ssh-ed25519 AAAA\n"})
	key := filepath.Join(dir, "ops.pub")
	files := stackOf("rocky", "", server("s", "key_name: ops, user_data: hello, metadata: {role: db, ports: [1]}"))
	result, problems := importedFiles(t, files, Options{Keys: []string{"ops=" + key}, Nameservers: []string{"192.0.2.53"}})
	if result == nil {
		t.Fatal(problems)
	}
	out := filepath.Join(dir, "out")
	testkit.Must(t, result.Write(t.Context(), out, false))
	for name, want := range map[string]string{
		"s.user-data": "hello",
		"s.meta-data": `{ "meta": { "role": "db", "ports": "[1]" } }`,
		SpecName: "format-version: 1 gateway: 192.0.2.1 dns-nameservers: 192.0.2.53 drives: - hostname: s " +
			"ip: 192.0.2.10/24 mac: 52:54:c0:00:02:0a user-data: s.user-data meta-data: s.meta-data ssh-keys: - " + key,
	} {
		path := filepath.Join(out, name)
		if got := strings.Join(strings.Fields(testkit.ReadFile(t, path)), " "); !strings.HasSuffix(got, want) {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, want)
		}
		info, err := os.Stat(path)
		testkit.Must(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}

	testkit.Must(t, result.Write(t.Context(), out, false)) // Equal files are no obstacle.
	testkit.WriteFiles(t, out, map[string]string{"s.user-data": "edited"})
	edited := filepath.Join(out, "s.user-data")
	err := result.Write(t.Context(), out, false)
	if err == nil || !strings.Contains(err.Error(), "exists, and differs") || testkit.ReadFile(t, edited) != "edited" {
		t.Errorf("an edited file was not protected: %v", err)
	}
	testkit.Must(t, result.Write(t.Context(), out, true))
	if got := testkit.ReadFile(t, edited); got != "hello" {
		t.Errorf("replace left %q", got)
	}
}

func TestWhatDoesNotReachTheDriveIsReported(t *testing.T) {
	for _, c := range [][2]string{
		{server("s", "key_name: ops"), "no public key was given for key_name ops"},
		{server("s", "networks: [{network: a}, {network: b}]"), "a server has several networks"},
		{server("s", "networks: [{fixed_ip: 198.51.100.1}]"), "s asks for 198.51.100.1"},
		{server("s", "metadata: {a: {get_resource: v}}") + "  v: {type: 'OS::Cinder::Volume'}", "the metadata a needs a value"},
		{server("s", "") + "  d: {type: 'OS::Heat::SoftwareDeployment'}", "what d would run is on no drive"},
		{"  s: {type: 'OS::Nova::Server', properties: {user_data: a}}", "without user_data_format: RAW"},
	} {
		if result, problems := imported(t, c[0], Options{}); result == nil || !strings.Contains(problems, c[1]) {
			t.Errorf("%s\nwant the warning %q, got %q", c[0], c[1], problems)
		}
	}
}
