package cloudinit

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/guest"
	"cfgdrive/test/testkit"
)

const yescrypt = "$y$j9T$abcdefgh$D7W7qyozKBT.t6FD3DVYHvADbIO0eSyI4.p20LaEUjr"

func TestByGuest(t *testing.T) {
	const old, recent, rocky, windows = "ubuntu-16.04", "ubuntu-24.04", "rocky-9", "windows"
	const hashed = "users: [{name: a, lock_passwd: false, passwd: " + yescrypt + "}]"
	for _, c := range []struct{ guest, text, want string }{
		{old, "ca_certs: {trusted: []}", "a:2:1: warning: ca_certs needs cloud-init 22.1, and ubuntu-16.04 has 21.1"},
		{old, "ca-certs: {remove-defaults: true}", ""},
		{old, "write_files: [{path: /a, defer: true}]", "warning: write_files.defer needs cloud-init 21.4"},
		{old, "packages: [{snap: [a]}]", "warning: packages.snap needs cloud-init 23.4"},
		{old, "users: [{name: a, ssh-redirect-user: true}]", ""},
		{old, "users: [a]\nwrite_files: [{path: /a, owner: a}]", "with `install -o` in runcmd"},
		{old, "runcmd: [a, null]", "warning: an empty item"},
		{old, hashed, "error: ubuntu-16.04 cannot read a $y$ hash"},
		{"", hashed, ""},
		{recent, hashed + "\nca_certs: {trusted: []}\nruncmd: [a, null]", ""},
		{recent, "users: [admin]", "error: a group named admin exists before the user"},
		{recent, "users: [{name: admin, primary_group: admin}]", ""},
		{rocky, "users: [admin]", ""},
		{"", "users: [admin, {name: b, primary_group: dev}]", ""},
		{rocky, "users: [{name: b, primary_group: sudo}]", "error: nothing makes the group sudo"},
		{rocky, "users: [{name: b, primary_group: wheel}]", ""},
		{recent, "users: [{name: backup, shell: /bin/sh}]", "warning: the guest has a user backup already"},
		{recent, "users: [www-data]\nwrite_files: [{path: /a, owner: www-data}]", ""},
		{recent, "set_timezone: UTC", "warning: only cloudbase-init reads set_timezone"},
		{recent, "runcmd: ['cat <<< a']", "error: this item of runcmd needs bash"},
		{recent, "runcmd: ['diff <(a) b']", "error: this item of runcmd needs bash"},
		{"", "runcmd: ['a=(1 2)']", "warning: this item of runcmd needs bash"},
		{rocky, "runcmd: ['cat <<< a']", ""},

		{windows, "users: [{name: a, passwd: hunter2}]\nruncmd: ['echo it''s (a']", ""},
		{windows, "write_files: {path: 'C:\\a', content: b}", ""},
		{windows, "packages: [git]", `warning: cloudbase-init ignores the key "packages"`},
		{windows, "users: [{name: a, passwd: '" + goodHash + "'}]", "error: cloudbase-init makes no user whose password"},
		{windows, "users: [{name: a, groups: 'b,c'}]", "error: cloudbase-init splits groups"},
		{"", "users: [{name: a, passwd: hunter2, groups: [Administrators]}]", ""},
		{"", "set_hostname: a\npackages: [a]\nusers: [{name: a, passwd: hunter2}]", "error: passwd must be a whole"},
	} {
		_, problems := seedOf(Seed{Guest: guest.Named(c.guest)}, head+c.text+"\n")
		verdict(t, c.guest+": "+c.text, problems, c.want)
	}
	for _, c := range []struct{ guest, text, want string }{
		{windows, "#ps1_sysnative\nGet-Date", ""},
		{windows, "\n" + head + "hostname: a", "error: cloudbase-init reads a cloud-config only if"},
		{windows, "#include\nhttps://a.example/", "error: cloudbase-init ignores a part"},
		{windows, multipart("Content-Type: text/x-shellscript\n\n#ps1\n"), "error: cloudbase-init cannot run a script part"},
		{old, multipart("Content-Type: text/x-shellscript-per-boot\n\n#!/bin/sh"), "warning: a part of type"},
	} {
		_, problems := seedOf(Seed{Guest: guest.Named(c.guest)}, c.text)
		verdict(t, c.guest+": "+c.text, problems, c.want)
	}
}

func TestCloudUserSuitsTheGuest(t *testing.T) {
	for _, c := range []struct{ guest, name, file, want string }{
		{"debian-12", "video", "", "primary_group: video"},
		{"", "deploy", "groups: [deploy]", "primary_group: deploy"},
		{"", "ops", "autoinstall: {version: 1}", "autoinstall:\n  version: 1\n  user-data:\n    users:\n      - name: ops"},
		{"windows", "ops", "", "name: ops\n    groups: Administrators\n    passwd: hunter2\n"},
	} {
		user := &User{Name: c.name, Password: "hunter2"}
		seed, problems := seedOf(Seed{Guest: guest.Named(c.guest), User: user}, head+c.file)
		testkit.Must(t, problems.Strict().Err())
		packed, err := seed.PackUserData(nil, nil)
		testkit.Must(t, err)
		onDrive := ReadUserData("drive", packed, &problems)
		testkit.Must(t, problems.Strict().Err())
		if !strings.Contains(allText(onDrive, true), c.want) || strings.Contains(allText(onDrive, false), "hunter2") {
			t.Errorf("%v: got\n%s", c, allText(onDrive, true))
		}
	}
	for _, c := range []struct{ guest, password, file, want string }{
		{"ubuntu-16.04", yescrypt, "", "error: ubuntu-16.04 cannot read a $y$ hash"},
		{"windows", strings.Repeat("hunter2", 3), "", "error: cloudbase-init makes no user whose password"},
		{"", "a", "set_timezone: UTC", "warning: this looks like user-data for Windows"},
		{
			"", "a", "autoinstall: {version: 1, identity: {username: a, hostname: b, password: '*'}}",
			"warning: the cloud user is made only in the installer",
		},
	} {
		user := &User{Name: "ops", Password: c.password}
		_, problems := seedOf(Seed{Guest: guest.Named(c.guest), User: user}, head+c.file)
		verdict(t, c.guest, problems, c.want)
	}
}

func TestWindowsPartsKeepTheirOrderAndGetNames(t *testing.T) {
	seed, problems := seedOf(Seed{Guest: guest.Named("windows")}, head+"hostname: a\n", "#ps1\nb\n", head+"hostname: c\n")
	packed, err := seed.PackUserData(nil, nil)
	testkit.Must(t, err)
	testkit.Must(t, problems.Err())
	onDrive := ReadUserData("drive", packed, &problems)
	if got := allText(onDrive, true); got != head+"hostname: a\n#ps1\nb\n"+head+"hostname: c\n" || onDrive.parts[1].filename == "" {
		t.Errorf("got %s", packed)
	}
}

func TestTemplatesAreRenderedForTheDrive(t *testing.T) {
	meta := LoadMetaData("m", []byte("rack-name: 'a: b'\nports: [1, 2]\n"), new(diag.List))
	for text, want := range map[string]string{
		"fqdn: {{ v1.local_hostname }}.{{ instance_id }}.{{ ds.meta_data.local_hostname }}": "",
		"{% if distro == 'a' %}\ntimezone: UTC\n{% else %}\ntimezone: CET\n{% endif %}":     "",
		"runcmd:\n{% if v1.distro == 'a' %}\n  - if a; then\n{% endif %}\n  - b":            "",
		"runcmd: {{ sys_info.uname }}\nssh_authorized_keys:\n  - {{ public_ssh_keys[0] }}":  "",
		"final_message: {{ ds.meta_data.absent | default('a') }}":                           "",

		"runcmd:\n  - echo {{ ds.meta_data.rack_name }}":                                    "a:4:5: error: an item of runcmd is read as a map",
		"runcmd:\n{% for p in ds.meta_data.ports %}\n  - a {{ p }}\n{% endfor %}\n  - b: c": "a:7:5: error: an item of runcmd",
		"{% if v1.distro == 'a' %}\nruncmd:\n  - b: c\n{% endif %}":                         "a:5:5: error: an item of runcmd",
		"fqdn: {{ v1.region }}\nruncmd:\n  - echo 'a #b'":                                   "a:5:5: error: YAML cuts",
		"{% if true %}\nusers: [{name: a, plain_text_passwd: b}]\n{% endif %}":              "a:4:19: error: user a gets a password but stays locked",
		"fqdn: {{ v1.local_hostnme }}":                                                      "a:3: warning: 'local_hostnme' is undefined",
		"fqdn: {{ v1.region | b64encode }}":                                                 `a:3: error: cloud-init's Jinja has no filter or test "b64encode"`,
		"runcmd: ['docker ps --format {{.Names}}']":                                         "a:3: error:",
	} {
		for _, laidOut := range []layout.Layout{layout.NoCloud, layout.ConfigDrive} {
			_, problems := seedOf(Seed{Layout: laidOut, Hostname: "node1", MetaData: meta}, jinjaHead+head+text+"\n")
			verdict(t, text, problems, want)
		}
	}
}

// Whatever has a rule can be allowed, and the user's text must then reach the drive.
func TestAllowedTextIsPacked(t *testing.T) {
	texts := slices.Collect(maps.Keys(kindVerdicts))
	for text := range configVerdicts {
		texts = append(texts, head+text+"\n")
	}
	for _, text := range texts {
		seed, problems := seedOf(Seed{Boothook: true}, text)
		if problems.Blocked() || len(problems) == 0 {
			continue
		}
		packed, err := seed.PackUserData(nil, []byte("#cloud-boothook\n#!/bin/sh\n"))
		testkit.Must(t, err)
		var got string
		for _, p := range ReadUserData("drive", packed, new(diag.List)).parts {
			got += string(p.body)
		}
		for _, p := range seed.UserData[0].parts {
			if !strings.Contains(got, string(p.body)) {
				t.Errorf("%q is lost from %q", p.body, text)
			}
		}
		if slices.ContainsFunc(problems, func(p *diag.Problem) bool { return p.Rule == "" }) {
			t.Errorf("a finding has no rule: %v", problems)
		}
	}
}

// The check looks for no missing key at the top, which spares it reading the whole table.
func TestNoTopLevelKeyIsRequired(t *testing.T) {
	root := keyTable()
	for _, name := range root.names {
		if root.key(name).required {
			t.Errorf("%s is required", name)
		}
	}
}
