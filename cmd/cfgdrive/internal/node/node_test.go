package node

import (
	"fmt"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/seed"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/spec"
	"cfgdrive/test/testkit"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]Size{
		"512": 512, "512M": 512, "2g": 2048, "1.5GiB": 1536, "20 GB": 20 << 10, "1T": 1 << 20,
		"": 0, "G": 0, "-1G": 0, "512B": 0, "2GG": 0, "NaN": 0, "1,5G": 0, "1e30T": 0,
	} {
		if got, err := ParseSize(text); got != want<<20 || (err == nil) != (want > 0) {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
}

func TestReadHardware(t *testing.T) {
	for flags, want := range map[string]string{
		"":                               "{2147483648 2 0}",
		"memory=512 cpus=3 disk-size=1g": "{536870912 3 1073741824}",
		"memory=1M":                      "--memory: error: memory",
		"cpus=0":                         "--cpus: error: cpus",
		"cpus=two":                       "--cpus: error: cpus",
		"disk-size=big":                  "--disk-size: error: disk-size",
	} {
		settings := spec.Settings{}
		var problems diag.List
		for flag := range strings.FieldsSeq(flags) {
			key, value, _ := strings.Cut(flag, "=")
			settings.SetFlag(spec.Key(key), []string{value}, &problems)
		}
		got := fmt.Sprint(ReadHardware(settings, &problems))
		if problems.Failed() {
			got = problems.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", flags, got)
		}
	}
}

func TestLogin(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
	for _, c := range []struct{ keys, userData, want string }{
		{"", "runcmd: [date]", ""},
		{"", "users: [ops]", ""},
		{"ssh-key: " + key, "runcmd: [date]", UnknownUser},
		{"", "ssh_authorized_keys: [" + key + "]", UnknownUser},
		{"", "{password: secret, ssh_pwauth: true}", UnknownUser},
		{"ssh-key: " + key + "\ncloud-user-name: ops", "runcmd: [date]", "ops"},
		{"", "users: [{name: ops.1, ssh_authorized_keys: [" + key + "]}]", "ops.1"},
	} {
		t.Chdir(t.TempDir())
		testkit.WriteFiles(t, ".", map[string]string{
			"drive.yaml": "hostname: a\nuser-data: user-data\n" + c.keys, "user-data": "#cloud-config\n" + c.userData,
		})
		results, problems := seed.Build(t.Context(), seed.Request{Spec: "drive.yaml", Flags: spec.Settings{}})
		testkit.Must(t, problems.Err())
		d, err := drive.Open(results[0].Path)
		testkit.Must(t, err)
		if got := Read(d).Login; got != c.want {
			t.Errorf("%s %s: got %q", c.keys, c.userData, got)
		}
		d.Close()
	}
}

func TestALoginHoldsNoShell(t *testing.T) {
	for _, name := range []string{"a;reboot;b", "-oProxyCommand", ""} {
		if isPlainWord(name) {
			t.Errorf("%q passes", name)
		}
	}
}
