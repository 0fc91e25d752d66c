package cloudinit

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

const (
	head       = "#cloud-config\n"
	keyData    = "AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	goodKey    = "ssh-ed25519 " + keyData + " ops"
	otherKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	privateKey = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----"
	goodHash   = "$6$abcdefgh$D7W7qyozKBT.t6FD3DVYHvADbIO0eSyI4.p20LaEUjro8PqTGYYo/EQcuNjhFbzo9Yg5ir1KIEqFY/yJpgFph0"
)

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	w.Close()
	return out.String()
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func multipart(parts ...string) string {
	return "Content-Type: multipart/mixed;\n boundary=\"cut\"\nMIME-Version: 1.0\n\n--cut\n" +
		strings.Join(parts, "\n--cut\n") + "\n--cut--\n"
}

func seedOf(s Seed, files ...string) (*Seed, diag.List) {
	var problems diag.List
	for i, text := range files {
		s.UserData = append(s.UserData, LoadUserDataFor(s.Guest, string(rune('a'+i)), []byte(text), &problems))
	}
	s.Check(&problems)
	return &s, problems
}

func allText(u *UserData, showSecrets bool) (text string) {
	for i := range u.Parts() {
		text += u.PartText(i, showSecrets)
	}
	return text
}

// verdict checks that the problems contain want, with no worse severity than it names. "" wants no problems.
func verdict(t *testing.T, input string, problems diag.List, want string) {
	t.Helper()
	got := problems.Error()
	if !strings.Contains(got, want) || want == "" && got != "" ||
		problems.Failed() && (strings.Contains(want, "warning") || strings.Contains(want, "note:")) ||
		strings.Contains(got, "hunter2") {
		t.Errorf("%.300q\ngot  %.600s\nwant %s", input, got, want)
	}
}

var configVerdicts = map[string]string{
	"":                                      "",
	"ssh_pwauth: no\npackage_update: Yes":   "",
	"packages: git\nssh_import_id: 'gh:me'": "",
	"packages: [[git, 1.5], {snap: [lxd]}]": "",
	"mounts: [[sdb, /x, auto, ro, 0, 2], [swap, null]]":                                  "",
	"runcmd: [[sleep, 5], 'echo a: b']":                                                  "",
	"users: [default, {name: a, ssh-authorized-keys: " + goodKey + ", uid: 7}]":          "",
	"users: [{name: a, passwd: '" + goodHash + "', lock-passwd: false}]":                 "",
	"users: [{name: a, passwd: '*'}]":                                                    "",
	"users: [{name: a, plain_text_passwd: x}]\nchpasswd: {list: ['a:y']}":                "",
	"users: []\ndisable_root: false\nssh_authorized_keys: [" + goodKey + "]":             "",
	"ssh_authorized_keys: ['no-pty,command=\"a b\" " + goodKey + "']":                    "",
	"write_files: [{path: /a, permissions: 0o600, encoding: B64, content: YQ==}]":        "",
	"write_files: [{path: /a, encoding: gz+b64, content: " + b64(zipped("a")) + "}]":     "",
	"mine: &a echo\nbase: &b {shell: /bin/sh}\nruncmd: [*a]\nusers: [{<<: *b, name: a}]": "",
	"apt_sources: []\ngrowpart: {mode: off}":                                             "",

	"# {{ v1.region }}\ntimezone: UTC # {{ ds.a }}":                                   "",
	"ansible: {pull: [{url: a, playbook_names: [b]}]}":                                "",
	"runcmd: ['if a; then', [b], fi, 'echo \"a', 'b\"', 'echo ${a.b} $((1+))']":       "",
	"runcmd:\n  - echo 'a' # it's fine":                                               "",
	"write_files:\n  - path: /a\n    content:\n      one line":                        "",
	"write_files: [{path: /a, content: \"#!/bin/sh -e\\nb\"}]":                        "",
	"users: [{name: a, groups: b, primary_group: a}, {name: c, primary_group: a}]":    "",
	"users: [a]\nwrite_files: [{path: /home/a/b}]\nruncmd: [chown -R a /home/a]":      "",
	"autoinstall: {version: 1, late-commands: [a], network: {network: {version: 2}}}": "",

	"runcmd:\n  - echo 'a #1'\n  - echo 'b #2'":                                                                  "a:3:5: error: YAML cuts this item of runcmd",
	"runcmd:\n  - echo it's\n  - echo 'b'":                                                                       "a:3:5: error: this item of runcmd is not valid shell",
	"bootcmd:\n  - a\n  - |\n    b\n    if c; then d":                                                            "a:6: error: this item of bootcmd is not valid shell",
	"runcmd: [[bash, -ec, 'a; done']]":                                                                           "error: this item of runcmd is not valid shell",
	"runcmd: ['cat <<E', ' E']":                                                                                  "warning: this item of runcmd has a here-document",
	"write_files:\n  - path: /a\n    content:\n      a\n      b":                                                 "a:4:5: warning: without |",
	"write_files:\n  - path: /a\n    content:\n      #!/bin/sh\n      b":                                         "warning: without |",
	"write_files:\n  - path: /a\n    content: >\n      #!/bin/sh\n      b":                                       "warning: without |",
	"write_files:\n  - path: /a\n    content: |\n      #!/bin/sh\n      fi":                                      "a:6: warning: this script is not valid",
	"mounts: [[a, /b, ext4, ro,nofail]]":                                                                         "error: this item of mounts has options where",
	"mounts: [[a, /b, ext4, 'ro, nofail', '0', '2']]":                                                            "error: this item of mounts has options where",
	"users: [{default: null}, a]":                                                                                "warning: unknown key \"default\"",
	"users: [{name: root, lock_passwd: false, passwd: '" + goodHash + "'}]":                                      "warning: root exists already",
	"users: [{name: a, groups: 'b, a'}]":                                                                         "warning: a group named a exists before",
	"groups: [{b: [root]}]\nusers: [b]":                                                                          "warning: a group named b exists before",
	"users: [{name: a, primary_group: a}]":                                                                       "warning: nothing makes the group a",
	"users: [{name: a, homedir: /srv/a}]\nwrite_files: [{path: /srv/a/b}]":                                       "warning: files are written before users are made, so root",
	"write_files: [{path: /home/ubuntu/b}]":                                                                      "warning: files are written before users are made, so root",
	"chpasswd: {list: ['root:" + yescrypt + "']}":                                                                "error: cloud-init does not know a $y$ hash here",
	"autoinstall: {version: 1}\nstorage: {}":                                                                     "a:3:1: error: storage is beside autoinstall",
	"autoinstall: {version: 1, late_commands: []}":                                                               `did you mean "late-commands"`,
	"autoinstall: {version: 1, late-commands: ['a \"b']}":                                                        "error: this item of late-commands is not valid shell",
	"autoinstall: {version: 1, user-data: {run_cmd: []}}":                                                        `did you mean "runcmd"`,
	"autoinstall: {version: 1, user-data: {users: [{name: a, plain_text_passwd: b}]}}":                           "stays locked",
	"autoinstall: {version: 1, identity: {username: a, hostname: b, password: hunter2}}":                         "error: identity.password must be",
	"autoinstall:\n  version: 1\n  network:\n    version: 2\n    ethernets:\n      e0: {addresses: [192.0.2.1]}": "a:7:24: error: addresses",

	"hostname: a\n\ttimezone: b":                            "error: not valid YAML",
	"hostname:\ta":                                          "a:2:10: error: not valid YAML: a tab",
	"hostname: caf\xe9":                                     "UTF-8",
	"hostname:a":                                            "a:2:1: error: a cloud-config must be a map",
	"ssh_pwauth: no\nssh_pwauth: no":                        "a:3:1: warning: this line repeats line 2",
	"ssh_pwauth: no\nssh_pwauth: yes":                       "a:3:1: error: key",
	"autoinstall: {version: 1, update: yes}":                "warning: unknown key \"update\" in autoinstall, which the installer",
	"runcmd: [a]\nruncmd: [b]":                              `a:3:1: error: key "runcmd" is already set on line 2`,
	"run_cmd: [a]":                                          `did you mean "runcmd"`,
	"Packages: [a]":                                         `error: unknown key "Packages"`,
	"ssh-authorized-keys: [a]":                              `did you mean "ssh_authorized_keys"`,
	"site_notes: a":                                         `a:2:1: warning: unknown key "site_notes"`,
	"users: [{name: a, runcmd: [b]}]":                       "warning: unknown key \"runcmd\" in an item of users, which cloud-init would ignore [unknown-key]\n  hint: it is a top-level key",
	"users: [{name: a, password: b}]":                       `did you mean "plain_text_passwd"`,
	"runcmd: echo":                                          "error: runcmd must be a list, not text",
	"bootcmd:\n  - echo a: b":                               "a:3:5: error: an item of bootcmd is read as a map",
	"runcmd:\n  - true":                                     "error: an item of runcmd: YAML 1.1 reads true as True",
	"runcmd: [[chmod, 0644, /a]]":                           "error: an item of runcmd: YAML 1.1 reads 0644 as 420",
	"packages: [[git, 1.10]]":                               "error: an item of packages: YAML 1.1 reads 1.10 as 1.1",
	"password: a\nchpasswd: {list: ['root:b']}":             "warning: cloud-init ignores password when",
	"run_cmd: []\nusers: [{name: a, plain_text_passwd: b}]": "stays locked",
	"runcmd: [[echo, yes]]":                                 "error: an item of runcmd: YAML 1.1 reads yes as True",
	"runcmd:\n  -\n  - a":                                   "warning: an empty item",
	"runcmd:":                                               "warning: runcmd is empty",
	"password:":                                             "error: password is empty",
	"password: 0123":                                        "error: password is read as an integer",
	"password: 1234":                                        "warning: password must be text",
	"timezone: Etc/GMT+5":                                   "",
	"timezone: utc":                                         "error: timezone \"utc\" is not the name of a zone",
	"timezone: America/New York":                            "is not the name of a zone",
	"hostname: lab 01":                                      "error: hostname cannot be",
	"hostname: 123":                                         "error: hostname must be text",
	"keyboard: {layout: no}":                                "error: keyboard.layout: YAML 1.1 reads no as False",
	"package_update: 'yes'":                                 "warning: package_update must be a boolean",
	"package_update: ture":                                  "error: package_update must be a boolean",
	"power_state: {mode: restart}":                          "error: power_state.mode cannot be",
	"power_state: {delay: now}":                             `error: power_state lacks the key "mode"`,
	"network: {version: 2}":                                 "error: cloud-init never reads network settings",
	"network: {config: disabled}":                           "warning: cloud-init never reads network settings",
	"merge_how: lists(append)":                              `error: merge_how: there is no merger "lists"`,
	"runcmd: ['echo {{ v1.region }}']":                      "warning: this stays as it is written",

	"write_files: [{path: /a, permissions: 0644}]":                          "warning: write_files.permissions gives mode 0644",
	"write_files: [{path: /a, permissions: 493}]":                           "warning: write_files.permissions gives mode 0755",
	"write_files: [{path: /a, permissions: 644}]":                           "error: write_files.permissions 644 is a decimal number, which gives mode 1204",
	"write_files: [{path: /a, permissions: u+x}]":                           "error: write_files.permissions \"u+x\" is not an octal mode",
	"write_files: [{path: /a, mode: '0600'}]":                               `did you mean "permissions"`,
	"write_files: [{content: a}]":                                           `error: an item of write_files lacks the key "path"`,
	"write_files: [{path: ~/a}]":                                            "error: write_files.path must be a whole path",
	"write_files: [{path: /a, content: {a: 1, b: 2}}]":                      "error: write_files.content must be text",
	"write_files: [{path: /a, encoding: b64, content: hello}]":              "error: write_files.content is not valid b64",
	"write_files: [{path: /a, encoding: gz+b64, content: YQ==}]":            "error: write_files.content is not valid gz+b64",
	"users: [a]\nwrite_files: [{path: /a, owner: 'a:a'}]":                   "warning: files are written before users",
	"ssh_authorized_keys: " + goodKey:                                       "error: ssh_authorized_keys must be a list",
	"ssh_authorized_keys: [" + goodKey[:60] + "]":                           "error: this key in ssh_authorized_keys is cut off",
	"ssh_authorized_keys: [ssh-rsa " + keyData + "]":                        "error: this key in ssh_authorized_keys names a type",
	"ssh_authorized_keys: [" + keyData + "]":                                "error: this key in ssh_authorized_keys does not have the form",
	"ssh_authorized_keys: [~/.ssh/id.pub]":                                  "error: this key in ssh_authorized_keys is the name of a file",
	"ssh_authorized_keys: [<your key>]":                                     "error: this key",
	"ssh_authorized_keys: [<your key>, " + goodKey + "]":                    "warning: this key",
	fmt.Sprintf("ssh_authorized_keys: [%q]", privateKey):                    "error: this key in ssh_authorized_keys is a private key",
	fmt.Sprintf("ssh_keys: {rsa_public: %q}", privateKey):                   "is a private key",
	"ssh_keys: [" + goodKey + "]":                                           "login keys go in ssh_authorized_keys",
	"users: [a]\nssh_authorized_keys: [" + goodKey + "]":                    "a:2:8: error: users leaves out the image's default user",
	"users: [a]\npassword: hunter2":                                         "error: password is for the image's default user",
	"users: [{name: a, passwd: '" + goodHash + "'}]":                        "a:2:19: error: user a gets a password but stays locked",
	"user: {plain_text_passwd: hunter2, lock_passwd: true}":                 "stays locked",
	"users: [{name: a, passwd: hunter2, lock_passwd: false}]":               "error: passwd must be a whole password hash",
	"users: [{name: a, hashed_passwd: '" + goodHash[:50] + "'}]":            "error: hashed_passwd must be a whole password hash",
	"users: [{name: a, lock_passwd: 'false'}]":                              "error: users.lock_passwd is text",
	"users: [{name: a, expiredate: 2030-01-01}]":                            "error: users.expiredate must be text",
	"users: [{name: a, sudo: true}]":                                        "error: sudo must be a sudoers rule",
	"users: [{name: a}, {shell: /bin/sh}]":                                  "error: this item of users has no name",
	"users: {name: a, shell: /bin/sh}":                                      "error: users is a map here",
	"users: [{name: a, system: true, ssh_import_id: [b]}]":                  "error: cloud-init does not make a user that has both",
	"chpasswd: {list: \"root: hunter2\"}":                                   "error: each line of chpasswd.list",
	"chpasswd: {users: [{name: a, password: hunter2}]}":                     "error: chpasswd.users takes this password for a hash",
	"cloud_init_modules: [bootcmd]\nssh_authorized_keys: [" + goodKey + "]": "error: this list leaves out users-groups",
}

func TestCloudConfig(t *testing.T) {
	for text, want := range configVerdicts {
		_, problems := seedOf(Seed{}, head+text+"\n")
		verdict(t, text, problems, want)
	}
}

const jinjaHead = "## template: jinja\n"

var kindVerdicts = map[string]string{
	"":                                  "",
	"\n #Cloud-Config\ntimezone: UTC":   "",
	"#!/usr/bin/env python3\n":          "",
	"#cloud-boothook\n#!/bin/sh\n":      "",
	"#include\n# a\nhttps://a.example/": "",
	zipped(head + "timezone: UTC\n"):    "",
	jinjaHead + head + "{% for a in ['%}'] %}\nfinal_message: x{{ a }}{{ {'a': {}}.a }}\n{%- endfor %}{% raw %}{{{% endraw %}": "",
	multipart("Content-Type: text/cloud-config\n\ntimezone: UTC", "Content-Type: text/x-shellscript\n\n"+head):                 "",
	multipart("\n#part-handler\nlist_types handle_part", "Content-Type: text/x-mine\n\nmine"):                                  "",

	"timezone: UTC":                          "make line 1 #cloud-config",
	"# cloud-config\ntimezone: UTC":          "write line 1 exactly as #cloud-config",
	"---\n" + head:                           "move #cloud-config up",
	"#cloud-config timezone: UTC":            "error: the settings are on the #cloud-config line",
	b64(head + "timezone: UTC"):              "it is base64",
	"#\x00c\x00":                             "save it as UTF-8",
	"\n#!/bin/sh\n":                          "error: the script cannot be started",
	"#! cloud-config\npackages: [a]":         "write line 1 exactly as #cloud-config",
	"#!/bin/sh\n" + head + "packages: [a]":   "warning: the #! line makes cloud-init run",
	"#!/usr/bin/env bash\na\nif b; then\n":   "a:3: error: this script is not valid shell",
	"#cloud-boothook\n#!/bin/sh\ndone\n":     "a:3: error: this script is not valid shell",
	"#!/bin/bash\na=(1)\nexit\n)'archive":    "",
	"#!/usr/bin/perl\n)'":                    "",
	"#!bash\n":                               "error: the #! line",
	"#!/bin/sh\necho \xe9\n":                 "a:2:6: error: this is not UTF-8",
	"#cloud-boothook\necho\n":                "error: the script cannot be started",
	"#include\nsite.yaml\n":                  "a:2:1: error: this line of the #include is not a URL",
	"#cloud-config-jsonp\n[{]":               "a:2:3: error: not valid JSON",
	"#cloud-config-archive\ntype: a":         "error: a #cloud-config-archive must be a list",
	"#ps1_sysnative\nGet-Date":               "warning: this is user-data for cloudbase-init",
	zipped(head + "runcmds: []"):             `did you mean "runcmd"`,
	zipped(head + "timezone: UTC")[:20]:      "error: the gzip data is damaged",
	jinjaHead + "runcmd: []":                 "a:2:1: error: cloud-init would ignore the rendered template",
	jinjaHead + head + "{% if a %}\n":        "a:3: error: this tag has no {% endif %}",
	jinjaHead + head + "a: {{ b }\n":         "a:3: error: ",
	jinjaHead + "#!/bin/sh\necho ${#a}\n":    "error: this comment has no #}",
	jinjaHead + head + "runcmds: {{ a }}":    `a:3:1: error: unknown key "runcmds"`,
	head + jinjaHead + "hostname: '{{ a }}'": "error: \"## template: jinja\" counts only on line 1",

	multipart("\n#!/bin/sh", "\n"+head+"runcmds: []"):                                                               "a:11:1: error: unknown key",
	multipart("Content-Transfer-Encoding: base64\n\n" + b64(head+"runcmds: []")):                                    "a (part 1):2:1: error: unknown key",
	multipart("Content-Type: application/x-gzip\nContent-Transfer-Encoding: base64\n\n" + b64(zipped("#!sh"))):      "error: the #! line",
	multipart("Content-Type: text/cloud-config\n\n" + jinjaHead + head + "hostname: '{{ a }}'"):                     "label it text/jinja2",
	multipart("Content-Type: text/x-shell-script\n\n#!/bin/sh"):                                                     "label it text/x-shellscript",
	multipart("\n" + head + "final_message: é"):                                                                     "note: cloud-init corrupts raw non-ASCII",
	strings.Replace(multipart("\n"+head), "MIME-Version: 1.0\n", "", 1):                                             "add that header",
	strings.Replace(multipart("\n"+head), `"cut"`, "other", 1):                                                      "error: the MIME boundary \"other\" starts no part",
	multipart("Content-Disposition: a; filename=x\n\n#!/bin/sh", "Content-Disposition: a; filename=x\n\n#!/bin/sh"): "both named x",
}

func TestKinds(t *testing.T) {
	for text, want := range kindVerdicts {
		_, problems := seedOf(Seed{}, text)
		verdict(t, text, problems, want)
	}
}

func TestLimits(t *testing.T) {
	nested := "\n#!/bin/sh"
	for i := range maxNesting + 1 {
		nested = strings.ReplaceAll(multipart(nested), "cut", fmt.Sprint("b", i, "x"))
	}
	for text, want := range map[string]string{
		zipped(strings.Repeat("#", textfile.MaxSize+1)):                        "gzip unpacks past the limit",
		multipart(strings.Split(strings.Repeat("\n#!/bin/sh|", 1000), "|")...): "past the limit of 900 parts",
		nested: "nested deeper than the limit",
		head + "runcmd: [" + strings.Repeat("{a: b}, ", 20_000) + "]":                          "stopped at the limit",
		head + "write_files: [" + strings.Repeat("{path: /a, permissions: 0644}, ", 300) + "]": "note: more problems are not shown",
	} {
		_, problems := seedOf(Seed{}, text)
		verdict(t, text, problems, want)
	}
}

func TestSavedFormsPackAlike(t *testing.T) {
	const clean = head + "final_message: |\n  grüß\n  dich\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, text := range []string{clean, crlf, "\ufeff" + clean, utf16, strings.TrimSpace(clean), zipped(utf16)} {
		seed, problems := seedOf(Seed{}, text)
		if packed, _ := seed.PackUserData(nil, nil); string(packed) != clean || problems.Failed() {
			t.Errorf("%q was packed as %q\n%v", text, packed, problems)
		}
	}
	for _, text := range []string{zipped(clean), "#!/bin/sh\nprintf 'a\r\n'", multipart("\n" + head)} {
		seed, _ := seedOf(Seed{}, text)
		if packed, _ := seed.PackUserData(nil, nil); string(packed) != text {
			t.Errorf("%q was changed to %q", text, packed)
		}
	}
	for text, want := range map[string]string{
		utf16: "error: saved as UTF-16", "\ufeff" + clean: "error: saved with a byte order mark",
		multipart("\n" + clean): "error: cloud-init corrupts",
	} {
		var problems diag.List
		ReadUserData("drive", []byte(text), &problems)
		verdict(t, text, problems, want)
	}
}

func TestSecretsAreFoundAndHidden(t *testing.T) {
	for text, plain := range map[string]bool{
		head + "password: \"hun\\\n  ter2\"":                                                                true,
		head + "chpasswd:\n  list: |\n    root:hunter2\n":                                                   true,
		head + "users: [{name: a, passwd: '$6$hunter2" + goodHash[11:] + "'}]":                              false,
		head + "apt: {proxy: 'http://me:hunter2@proxy'}":                                                    true,
		head + "runcmd: ['echo root:hunter2 | chpasswd', 'join --token hunter2']":                           true,
		head + fmt.Sprintf("write_files: [{path: /k, content: %q}]", privateKey):                            true,
		head + "write_files: [{path: /k, encoding: gz+b64, content: " + b64(zipped("TOKEN=hunter2")) + "}]": true,
		head + "password: hunter2\n  broken: [":                                                             true,
		jinjaHead + head + "password: hunter2\n":                                                            true,
		"#!/bin/sh\nexport DB_PASSWORD='a'\\''\nhunter2'\n":                                                 true,
		"#!/bin/sh\ncat <<E\n" + b64("export A='aaaaaaaaaaaaaaa'\nPW_SECRET=hunter2") + "\nEND_OF_FILE\n":   true,
	} {
		seed, _ := seedOf(Seed{}, text)
		shown := allText(seed.UserData[0], false)
		if seed.HoldsSecrets() != plain || strings.Contains(shown, "ter2") || !strings.Contains(shown, "[hidden]") {
			t.Errorf("%q: holds plain secrets %t, shown as\n%s", text, seed.HoldsSecrets(), shown)
		}
	}
	const open = head + "# note\nssh_pwauth: true\nssh_authorized_keys: [" + goodKey + "]\nruncmd: ['TOKEN=$(cat /t) a']\n"
	if seed, _ := seedOf(Seed{}, open); seed.HoldsSecrets() || allText(seed.UserData[0], false) != open {
		t.Errorf("hid too much:\n%s", allText(seed.UserData[0], false))
	}
}

// Whatever passes must still pass, with the same parts, once it is packed beside ours.
func FuzzUserData(f *testing.F) {
	for text := range configVerdicts {
		f.Add(head + text)
	}
	for text := range kindVerdicts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		seed, problems := seedOf(Seed{Boothook: true, Launcher: true}, text)
		allText(seed.UserData[0], false)
		if problems.Failed() {
			return
		}
		packed, err := seed.PackUserData(nil, []byte("#cloud-boothook\n#!/bin/sh\n"))
		again := ReadUserData("packed", packed, &problems)
		want := len(arrange(seed.UserData, &problems).parts) + 1
		if err != nil || problems.Failed() || len(again.parts) != want {
			t.Errorf("%v: %d parts, want %d\n%v", err, len(again.parts), want, problems)
		}
	})
}
