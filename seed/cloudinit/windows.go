package cloudinit

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

// Windows runs cloudbase-init. It knows few keys, merges nothing, and runs each part in turn.

const (
	cloudbaseInit      = "cloudbase-init"
	maxWindowsPassword = 20
	maxWindowsName     = 20
)

var (
	windowsKeys = []string{
		"write_files", "timezone", "set_timezone", "hostname", "set_hostname", "ntp", "groups", "users", "runcmd",
	}
	windowsUserKeys = []string{
		"name", "passwd", "gecos", "groups", "primary_group", "expiredate", "inactive", "no_create_home",
		"ssh_authorized_keys",
	}
)

// looksWindows reports whether a cloud-config has only cloudbase-init's keys, and something that no Linux would use.
func (p *part) looksWindows() bool {
	root := p.root
	if root == nil || slices.ContainsFunc(root.Keys(), func(key string) bool { return !slices.Contains(windowsKeys, key) }) {
		return false
	}
	found := root.Get("set_timezone") != nil || root.Get("set_hostname") != nil
	for _, a := range accounts(root) {
		found = found || slices.Contains(slices.Concat(groupNames(a.settings.Get("groups")),
			groupNames(a.settings.Get("primary_group"))), "Administrators")
	}
	for _, file := range windowsFiles(root) {
		found = found || strings.Index(file.Get("path").TextOrEmpty(), ":") == 1
	}
	commands := strings.ToLower(commandsOf(root, "runcmd"))
	return found || strings.Contains(commands, `c:\`) || strings.HasPrefix(strings.TrimSpace(commands), "powershell")
}

// windowsFiles gives the items of write_files, which may also be one map.
func windowsFiles(root *pyyaml.Node) []*pyyaml.Node {
	files := root.Get("write_files")
	if files.Is(pyyaml.Map) {
		return []*pyyaml.Node{files}
	}
	return files.Elements()
}

// checkForWindows stands for check, where the part is known to be for cloudbase-init.
func (p *part) checkForWindows(problems *diag.List) {
	ignored := func(format string, args ...any) *diag.Problem {
		return problems.Errorf(p.pos, "cloudbase-init "+format, args...).Under("part-type")
	}
	switch {
	case p.kind == cloudConfig && !p.labelled && !bytes.HasPrefix(p.body, []byte("#cloud-config")):
		ignored("reads a cloud-config only if its very first characters are #cloud-config").Under("header")
	case p.kind == cloudConfig:
		p.checkConfig(problems)
	case p.kind == template && !p.labelled:
		p.checkTemplate(problems)
	case p.kind == script && p.labelled && p.filename == "":
		ignored("cannot run a script part that has no filename").
			Fix(`add Content-Disposition: attachment; filename="setup.ps1"`)
	case p.kind == script, p.kind == handler, p.isBlank():
	case p.kind == unknown && !p.labelled && isWindowsScript(p.body):
		p.kind = script
	case p.kind == unknown && bytes.HasPrefix(bytes.TrimSpace(p.body), []byte("-----BEGIN CERTIFICATE")): // for WinRM
	case p.kind == unknown && !p.labelled:
		ignored("would ignore all of this, because it has no header that it knows").Under("header").
			Fix("make line 1 #cloud-config, #ps1 or rem cmd")
	case p.isInclude(), slices.Contains([]partKind{configPatch, boothook, template, perBoot, perInstance, perOnce}, p.kind):
		ignored("ignores a part of type %s", p.kind).Fix("use a cloud-config, or a script that starts with #ps1")
	}
}

func isWindowsScript(body []byte) bool {
	words := strings.Fields(string(body[:min(len(body), 64)]))
	startsWith := func(start ...string) bool {
		return len(words) >= len(start) && slices.Equal(words[:len(start)], start) && body[0] == start[0][0]
	}
	return startsWith("#ps1") || startsWith("#ps1_sysnative") || startsWith("#ps1_x86") || startsWith("rem", "cmd") ||
		bytes.Contains(body, []byte("<powershell>")) || bytes.Contains(body, []byte("<script>"))
}

func (p *part) checkWindowsConfig(root *pyyaml.Node, problems *diag.List) {
	checkWindowsKeys(root, windowsKeys, problems)
	for _, key := range []string{"runcmd", "ntp", "groups"} {
		if value := root.Get(key); value != nil {
			keyTable().key(key).check(value, problems)
		}
	}
	for _, file := range windowsFiles(root) {
		if file.Get("path") == nil || file.Get("content") == nil {
			problems.Errorf(file.Pos, "cloudbase-init skips an item of write_files that lacks path or content").
				Under("missing-key")
		}
		checkEncoding(file, problems)
		p.checkContent(file, problems)
	}
	users := root.Get("users")
	if !users.IsNull() && users.Kind != pyyaml.List {
		problems.Errorf(users.Pos, "users must be a list, not %s", users.Kind).Under("wrong-type").
			Fix("start each user with `- name: ...`")
	}
	for _, user := range users.Elements() {
		checkWindowsUser(user, problems)
	}
}

func checkWindowsKeys(n *pyyaml.Node, known []string, problems *diag.List) {
	for _, pair := range n.Pairs {
		key := pair.Key.Text
		if slices.Contains(known, key) {
			continue
		}
		problem := problems.Warnf(pair.Key.Pos, "cloudbase-init ignores the key %.60q", key).Under("unknown-key").
			Fix("here it reads %s", strings.Join(known, ", "))
		if meant := diag.Nearest(key, known); meant != "" {
			problem.Fix("did you mean %q?", meant).Severity = diag.Error
		}
	}
}

func checkWindowsUser(user *pyyaml.Node, problems *diag.List) {
	if user.Get("name") == nil {
		problems.Warnf(user.Pos, "cloudbase-init skips an item of users that has no `name:`").Under("users-shape")
		return
	}
	checkWindowsKeys(user, windowsUserKeys, problems)
	switch password := user.Get("passwd"); {
	case password.IsNull():
	case password.Kind != pyyaml.String:
		problems.Errorf(password.Pos, "passwd must be text, not %s", password.Kind).Under("wrong-type").Fix("put it in quotes")
	default:
		checkWindowsPassword(password.Pos, password.Text, problems)
	}
	keys := user.Get("ssh_authorized_keys")
	keysIn("ssh_authorized_keys", keys, problems)
	if keys.Is(pyyaml.String) {
		problems.Errorf(keys.Pos, "ssh_authorized_keys must be a list, not text").Under("wrong-type")
	}
	if groups := user.Get("groups"); groups != nil && strings.Count(groups.Text, ",") != strings.Count(groups.Text, ", ") {
		problems.Errorf(groups.Pos, "cloudbase-init splits groups only at a comma and a space").Under("wrong-type").
			Fix("write them as a list")
	}
}

func checkWindowsPassword(pos diag.Pos, password string, problems *diag.List) {
	if secret.IsHash(password) || utf8.RuneCountInString(password) > maxWindowsPassword {
		problems.Errorf(pos, "cloudbase-init makes no user whose password is a hash, or longer than %d characters",
			maxWindowsPassword).Under("windows-password").Fix("give the password itself, and keep it that short")
	}
}

// checkWindows is Check for a Windows guest.
func (s *Seed) checkWindows(problems *diag.List) {
	if s.Boothook {
		problems.Errorf(diag.Pos{}, "env and plans need Linux: cloudbase-init runs no boothook").Under("other-reader").
			Fix("remove them from this drive, or name another guest")
	}
	if u := s.User; u != nil {
		checkWindowsPassword(u.Pos, cmp.Or(u.Hash, u.Password), problems)
		if len(u.Name) > maxWindowsName {
			problems.Errorf(u.Pos, "a Windows user's name has at most %d characters", maxWindowsName).Under("user-name")
		}
		if u.Password != "" {
			problems.Notef(u.Pos, "cloudbase-init takes no hash, so the drive holds this user's password as plain text").
				Under("windows-plain-password")
		}
	}
	joined := s.User != nil || len(s.UserData) > 1
	for _, p := range s.windowsParts() {
		if joined && !p.labelled && (p.kind == template || p.kind == unknown) {
			problems.Errorf(p.pos, "cloudbase-init reads this only when it is the drive's one piece of user-data").
				Under("other-reader").Fix("leave out the other user-data and the cloud user")
		}
	}
}

// windowsParts are the user's parts in the order given. cloudbase-init needs a name for each script.
func (s *Seed) windowsParts() (parts []*part) {
	for _, file := range s.UserData {
		for _, p := range filter(file.parts, func(p *part) bool { return !p.isBlank() }) {
			named := *p
			if p.kind == script && p.filename == "" { // Without an ending, its header says how it is run.
				named.filename = fmt.Sprintf("part-%03d.txt", len(parts)+1)
			}
			parts = append(parts, &named)
		}
	}
	return parts
}

// windowsUser is the item of users that makes the cloud user an administrator.
func (s *Seed) windowsUser(password string) *pyyaml.Node {
	entry := pyyaml.NewMap().
		Set("name", pyyaml.NewString(s.User.Name)).
		Set("groups", pyyaml.NewString("Administrators"))
	if s.User.hasPassword() {
		entry.Set("passwd", pyyaml.NewString(password))
	}
	return entry
}
