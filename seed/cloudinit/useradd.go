package cloudinit

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// usualGroups are those that an unknown guest may well have.
var usualGroups = [...]string{"admin", "adm", "operator", "staff", "users", "sudo", "wheel", "docker", "lxd", "netdev"}

// groupNames reads every form of `groups`, at the top or in a user.
func groupNames(groups *pyyaml.Node) (names []string) {
	if groups.Is(pyyaml.String) {
		return strings.FieldsFunc(groups.Text, func(r rune) bool { return r == ',' || r == ' ' })
	}
	for _, item := range groups.Elements() {
		names = append(names, groupNames(item)...)
	}
	return append(names, groups.Keys()...)
}

// madeGroups lists the groups that cloud-init makes just before it adds the account.
func (a account) madeGroups() []string {
	names := groupNames(a.settings.Get("groups"))
	if len(names) == 0 || isFalse(a.settings.Get("create_groups")) {
		return nil
	}
	return append(names, groupNames(a.settings.Get("primary_group"))...)
}

// hasGroup reports whether the guest may have the group once config is applied.
func (s *Seed) hasGroup(config *pyyaml.Node, name string) bool {
	return slices.Contains(usualGroups[:], name) || slices.Contains(s.guest().Groups, name) ||
		slices.Contains(groupNames(config.Get("groups")), name) ||
		slices.ContainsFunc(accounts(config), func(a account) bool { return slices.Contains(a.madeGroups(), name) })
}

func (s *Seed) hasUser(name string) bool {
	return name == "root" || slices.Contains(s.guest().Users, name)
}

// checkUseradd follows cloud-init as it makes the groups and then each user.
func (s *Seed) checkUseradd(config *pyyaml.Node, problems *diag.List) {
	groups := map[string]bool{}
	add := func(names ...string) {
		for _, name := range names {
			groups[name] = true
		}
	}
	add(s.guest().Groups...)
	add(groupNames(config.Get("groups"))...)
	early := commandsOf(config, "bootcmd")
	seen := map[string]bool{defaultUser: true}
	for _, a := range accounts(config) {
		if s.hasUser(a.name) {
			checkExisting(a, problems)
			continue
		}
		add(a.madeGroups()...)
		if !seen[a.name] && !strings.Contains(early, "useradd") && !strings.Contains(early, "groupadd") {
			s.checkGroups(a, groups, problems)
		}
		seen[a.name] = true
		groups[a.name] = groups[a.name] || a.settings.Get("primary_group") == nil
	}
}

func (s *Seed) checkGroups(a account, groups map[string]bool, problems *diag.List) {
	const lost = "so useradd fails, and neither this user nor those after it are made"
	known := len(s.guest().Groups) > 0
	primary := a.settings.Get("primary_group")
	var problem *diag.Problem
	switch name := primary.TextOrEmpty(); {
	case name == "" && groups[a.name] && !isTrue(a.settings.Get("no_user_group")):
		problem = problems.Warnf(a.pos, "a group named %s exists before the user of that name, %s", a.name, lost).
			Under("user-group-clash").Fix("give the user `primary_group: %s`", a.name)
	case name == "", groups[name], strings.Trim(name, "0123456789") == "":
		return
	case known || name == a.name && !slices.Contains(usualGroups[:], name):
		problem = problems.Warnf(primary.Pos, "nothing makes the group %.40s, %s", name, lost).
			Under("group-missing").Fix("add it to the top-level `groups`")
	default:
		return
	}
	if known { // Else the image may have the user or the group already.
		problem.Severity = diag.Error
	}
}

// checkExisting reports the settings that only useradd would apply.
func checkExisting(a account, problems *diag.List) {
	if hash := a.password(); hash != nil && a.settings.Get("hashed_passwd") == nil &&
		a.settings.Get("plain_text_passwd") == nil {
		problems.Warnf(hash.Key.Pos, "%s exists already, so cloud-init ignores its passwd", a.name).
			Under("user-exists").Fix("write hashed_passwd instead")
	}
	for _, key := range []string{"groups", "homedir", "primary_group", "shell", "uid"} {
		if value := a.settings.Get(key); value != nil && a.name != "root" {
			problems.Warnf(cmp.Or(value.Pos, a.pos), "the guest has a user %s already, so cloud-init ignores its %s", a.name, key).
				Under("user-exists").Fix("choose another name, or change the account with usermod in runcmd")
			return
		}
	}
}

// checkEarlyFiles reports files that are written before the user whom they are for is made.
func (s *Seed) checkEarlyFiles(config *pyyaml.Node, problems *diag.List) {
	homes := s.newHomes(config)
	residents := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(homes)) {
		residents[homes[name]] = name
	}
	hint := "add `defer: true`"
	if s.guest().CloudInit.Before(deferSince) {
		hint = "write it elsewhere as root, and put it in place with `install -o` in runcmd"
	}
	mended := strings.Contains(commandsOf(config, "runcmd"), "chown")
	for _, file := range config.Get("write_files").Elements() {
		if isTrue(file.Get("defer")) {
			continue
		}
		owner, _, _ := strings.Cut(file.Get("owner").TextOrEmpty(), ":")
		if homes[owner] != "" {
			problems.Warnf(file.Get("owner").Pos,
				"files are written before users are made, so this fails unless the image already has the user %s", owner).
				Under("file-before-user").Fix("%s", hint)
			continue
		}
		target := file.Get("path")
		const longestPath = 4096
		whole := path.Join("/", target.TextOrEmpty())
		for dir := path.Dir(whole); dir != "/" && len(whole) <= longestPath; dir = path.Dir(dir) {
			if name := residents[dir]; name != "" && !mended {
				problems.Warnf(target.Pos, "files are written before users are made, so root would own the home of %s", name).
					Under("file-before-user").Fix("%s", hint)
			}
		}
	}
}

// newHomes gives the home of each user that cloud-init will make.
func (s *Seed) newHomes(config *pyyaml.Node) map[string]string {
	homes := map[string]string{}
	all := accounts(config)
	if config.Get("users") == nil {
		all = append(all, account{name: defaultUser})
	}
	for _, a := range all {
		names := []string{a.name}
		if renamed := a.settings.Get("name"); a.name == defaultUser && renamed != nil {
			names = []string{renamed.Text}
		} else if a.name == defaultUser {
			names = usualDefaultNames[:]
		}
		for _, name := range names {
			if name != "" && !s.hasUser(name) {
				homes[name] = path.Clean(cmp.Or(a.settings.Get("homedir").TextOrEmpty(), "/home/"+name))
			}
		}
	}
	return homes
}

// commandsOf gives the words of a list of commands, for searching.
func commandsOf(config *pyyaml.Node, key string) string {
	var text strings.Builder
	walk(config.Get(key), func(n *pyyaml.Node) { text.WriteString(n.Text + " ") })
	return text.String()
}
