package cloudinit

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/test/testkit"
)

func keysOf(lines ...string) []Key {
	return ParseKeys(diag.Pos{File: "ops.pub"}, []byte(strings.Join(lines, "\n")), new(diag.List))
}

func TestParseKeys(t *testing.T) {
	keys := keysOf("\ufeff# team\r", "\r", goodKey+"\r", otherKey)
	if len(keys) != 2 || keys[0].Line != goodKey || keys[1].Pos.Line != 4 {
		t.Errorf("got %v", keys)
	}
	for text, want := range map[string]string{
		"# nobody":                          "error: holds no SSH key",
		goodKey + "\n" + goodKey[:40]:       "ops.pub:2:1: error: the SSH key is cut off",
		privateKey:                          "error: the SSH key is a private key",
		"---- BEGIN SSH2 PUBLIC KEY ----\n": "ssh-keygen -i",
	} {
		var problems diag.List
		ParseKeys(diag.Pos{File: "ops.pub"}, []byte(text), &problems)
		verdict(t, text, problems, want)
	}
}

func TestTogether(t *testing.T) {
	keyed := Seed{Keys: keysOf(goodKey)}
	user := Seed{Keys: keysOf(goodKey), User: &User{Name: "ops", Password: "hunter2"}}
	agent := Seed{Boothook: true, Launcher: true, EnvPath: "/etc/env"}
	vendor := Seed{Keys: keyed.Keys, VendorData: LoadVendorData("v", []byte(head+"users: [a]"), new(diag.List))}
	for _, c := range []struct {
		seed       Seed
		file, want string
	}{
		{keyed, "users: [default, a]", ""},
		{keyed, "users: [a]\nuser: b", ""},
		{keyed, "users: [{name: a, ssh_authorized_keys: [" + goodKey + "2]}]", ""},
		{
			keyed, "users: [{name: a, ssh_authorized_keys: [" + otherKey + "]}]",
			"error: users leaves out the image's default user, so the SSH key from ops.pub:1:1",
		},
		{keyed, "users:", "error: users leaves out"},
		{keyed, "ssh_authorized_keys:", "error: an empty ssh_authorized_keys"},
		{keyed, "allow_public_ssh_keys: false", "error: allow_public_ssh_keys is false"},
		{vendor, "timezone: UTC", "v:2:8: error: users leaves out"},
		{vendor, "users: [default]", ""},
		{user, "users: [a, {name: ops, shell: /bin/zsh}]", ""},
		{user, "ssh_authorized_keys: [" + otherKey + "]", ""},
		{user, "users:", "error: users is null here, which would swallow the cloud user"},
		{user, "users: {a: true}", "error: users is a map here, which would swallow"},
		{user, "users: a,b", "error: users is text here"},
		{
			user, "users: [{name: ops, ssh-authorized-keys: [" + otherKey + "]}]",
			"error: users already sets ssh_authorized_keys for ops",
		},
		{Seed{User: &User{Name: "ubuntu", Password: "hunter2"}}, "users: [default]", "error: ubuntu is also the default user"},
		{Seed{User: &User{Name: "a b", Password: "hunter2"}}, "", "cannot be the cloud user's name"},
		{Seed{User: &User{Name: "a", Password: goodHash[:60]}}, "", "error: the cloud user's password hash is cut off"},
		{Seed{User: &User{Name: "a"}}, "", "warning: the cloud user a has neither"},
		{agent, "cloud_final_modules: [[scripts-user, always]]\nruncmd: [reboot, exit 0]", ""},
		{agent, "cloud_final_modules: [final-message]", "error: this list leaves out scripts-user"},
		{agent, "runcmd: [[shutdown, -h, now]]", "error: `shutdown -h` runs before the agent"},
		{agent, "write_files: [{path: /etc//env}]", "error: write_files would overwrite /etc/env"},
		{agent, "autoinstall: {version: 1}", "error: with autoinstall"},
		{Seed{Hostname: "a.example"}, "hostname: b", "note: this hostname wins"},
	} {
		_, problems := seedOf(c.seed, head+c.file)
		verdict(t, c.file, problems, c.want)
	}
	_, problems := seedOf(user, jinjaHead+head+"users:\n  {{ v1.region }}: true\n")
	verdict(t, "a template", problems, "a:4:3: error: users is a map here")
	_, problems = seedOf(agent, `{"ignition": {}}`)
	verdict(t, "Ignition", problems, "error: user-data for Ignition cannot be joined")
	_, problems = seedOf(Seed{}, head+"groups: [a]", head+"groups: b")
	verdict(t, "two forms", problems, "b:2:9: error: groups is text here but a list at a:2:9")
	_, problems = seedOf(Seed{}, head+"runcmd: [a]", head+"merge_how: dict(replace)\nruncmd: [b]")
	verdict(t, "merge_how", problems, "warning: this file's merge_how gives runcmd another value")
}

func TestMergedAndPacked(t *testing.T) {
	files := []string{
		head + "runcmd: [a]\ntimezone: A # mine\nusers: [default]\n", "#!/bin/sh\n", head + "runcmd: [b]\ntimezone: B\n",
	}
	seed, problems := seedOf(Seed{Keys: keysOf(goodKey, goodKey), User: &User{Name: "admin", Password: "hunter2"}}, files...)
	merged, err := seed.Merged()
	want := head + `runcmd:
  - a
  - b
timezone: B
users:
  - default
  - name: admin
    sudo: ALL=(ALL) NOPASSWD:ALL
    groups: admin
    lock_passwd: false
    primary_group: admin
    passwd: '[hidden]'
    hashed_passwd: '[hidden]'
    ssh_authorized_keys:
      - ` + goodKey + `
# Also packed: "b:1" (text/x-shellscript)
`
	if string(merged) != want || err != nil || len(problems) > 0 {
		t.Errorf("got %v %v\n%s", err, problems, merged)
	}
	pack := func(salt string) []byte {
		packed, err := seed.PackUserData([]byte(salt), []byte("#cloud-boothook\n#!/bin/sh\n"))
		testkit.Must(t, err)
		return packed
	}
	if !bytes.Equal(pack("1"), pack("1")) || bytes.Equal(pack("1"), pack("2")) {
		t.Error("the salt seed alone must decide the bytes")
	}
	onDrive := ReadUserData("drive", pack("1"), &problems)
	got := fmt.Sprint(onDrive.Parts()[:2], onDrive.Parts()[4].Name)
	if got != "[{cfgdrive-boothook text/cloud-boothook 26} {part-002 text/x-shellscript 10}]cfgdrive-user" {
		t.Errorf("got parts %s", got)
	}
	for _, text := range files {
		shown := allText(onDrive, true)
		if !strings.Contains(shown, text) || strings.Contains(shown, "hunter2") || len(problems) > 0 {
			t.Errorf("want %q as it was, and no password, in\n%s%v", text, shown, problems)
		}
	}
}

func TestReadyHashAndDigest(t *testing.T) {
	with := func(password string) *Seed { return &Seed{User: &User{Name: "a", Password: password}} }
	if packed, _ := with(goodHash).PackUserData(nil, nil); !bytes.Contains(packed, []byte("passwd: "+goodHash)) {
		t.Errorf("got %s", packed)
	}
	if !bytes.Equal(with("a").Digest(), with("b").Digest()) || bytes.Equal(with("a").Digest(), with(goodHash).Digest()) {
		t.Error("the digest must cover a hash, and never a password")
	}
}

func TestLogins(t *testing.T) {
	seed, _ := seedOf(Seed{}, head+"users: [default, a, {name: b, ssh_authorized_keys: ["+goodKey+"]}]",
		head+"users: [c]\nchpasswd: {list: ['c:x']}")
	if got := fmt.Sprint(seed.Logins()); got != "[b c]" {
		t.Errorf("got %s", got)
	}
}

func TestMetaData(t *testing.T) {
	var problems diag.List
	file := LoadMetaData("m",
		[]byte("\ufeffinstance-id: 0123\r\nlocal-hostname: a\r\ndsmode: local\r\nrack: 7\r\npublic-keys: {x: "+otherKey+"}"),
		&problems)
	for laidOut, want := range map[layout.Layout]string{
		layout.NoCloud: `instance-id: "0123" local-hostname: b.example public-keys: - ` + otherKey + " - " + goodKey +
			" dsmode: local rack: 7",
		layout.ConfigDrive: `{ "uuid": "0123", "hostname": "b.example", "name": "b", "public_keys": { "0": "` + otherKey +
			`", "1": "` + goodKey +
			`" }, "dsmode": "local", "rack": 7, "meta": { "dsmode": "local" } }`,
	} {
		packed, err := (&Seed{
			Layout: laidOut, Hostname: "b.example", Name: "b", Keys: keysOf(goodKey), MetaData: file,
		}).PackMetaData(file.InstanceID)
		again := ReadMetaData(laidOut, "packed", packed, &problems)
		got := strings.Join(strings.Fields(string(packed)), " ")
		if got != want || err != nil || len(problems) > 0 || again.InstanceID != "0123" || len(again.Keys) != 2 {
			t.Errorf("got  %s\nwant %s\n%v %v", got, want, err, problems)
		}
	}
	for text, want := range map[string]string{
		"":                 "",
		"instance_id: a":   `did you mean "instance-id"`,
		"instance-id:a":    "error: meta-data must be a map",
		"dsmode: disabled": "error: with dsmode",
		"public-keys: [a]": "error: this key in public-keys",
		"runcmd: [a]":      "error: runcmd does nothing in meta-data",
	} {
		problems = nil
		LoadMetaData("m", []byte(text), &problems)
		verdict(t, text, problems, want)
	}
	for text, want := range map[string]string{
		"{}": "error: has no uuid", "": "error: not valid JSON", "{\n\"uuid\": \"a\",}": "m:2:13: error: not valid JSON",
	} {
		problems = nil
		ReadMetaData(layout.ConfigDrive, "m", []byte(text), &problems)
		verdict(t, text, problems, want)
	}
}

func TestVendorData(t *testing.T) {
	const config, inJSON = head + "timezone: UTC\n", `"#cloud-config\ntimezone: UTC\n"`
	for _, text := range []string{
		config, zipped(config), inJSON, "[" + inJSON + ", \"#!/bin/sh\"]", `{"cloud-init": ` + inJSON + `}`,
	} {
		for _, laidOut := range []layout.Layout{layout.NoCloud, layout.ConfigDrive} {
			for _, hook := range []string{"", "#cloud-boothook\n#!/bin/sh\n"} {
				var problems diag.List
				seed := Seed{
					Layout: laidOut, VendorData: LoadVendorData("v", []byte(text), &problems),
					RouteHook: append([]byte(nil), hook...),
				}
				packed, err := seed.PackVendorData()
				got := allText(ReadVendorData(laidOut, "packed", packed, &problems).AsUserData(), true)
				if !strings.Contains(got, config) || !strings.Contains(got, hook) || err != nil || len(problems) > 0 {
					t.Errorf("%q for %s: %s %v %v", text, laidOut, packed, err, problems)
				}
			}
		}
	}
	for text, want := range map[string]string{
		`{"cloud-init": {"runcmd": []}}`: "error: cloud-init drops vendor-data that is a map",
		`{"runcmd": []}`:                 "error: cloud-init ignores vendor-data",
		`{"rack": 7}`:                    "warning: cloud-init ignores vendor-data",
		`"#cloud-config\nruncmds: []"`:   `did you mean "runcmd"`,
	} {
		var problems diag.List
		LoadVendorData("v", []byte(text), &problems)
		verdict(t, text, problems, want)
	}
}
