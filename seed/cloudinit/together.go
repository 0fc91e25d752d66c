package cloudinit

import (
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/python/pyyaml"
)

// launcherName is the script that starts the agent. Scripts run in the order of their names.
const launcherName = "zzzz-cfgdrive"

func (s *Seed) checkParts(a arrangement, problems *diag.List) {
	ours := s.Boothook || s.User != nil
	stored := map[[2]string]*part{}
	for _, p := range a.parts {
		kind := p.kind
		if p.kind == template {
			kind = p.renders
		}
		name := p.guestName()
		runs := slices.Contains([]partKind{script, perBoot, perInstance, perOnce}, kind)
		switch other := stored[[2]string{string(kind), name}]; {
		case p.foreign != "" && !p.labelled && (s.Boothook || p.kind == unknown && (ours || len(a.parts) > 1)):
			problems.Errorf(p.pos,
				"user-data for %s cannot be joined with the other user-data, cloud user, env or plan of this drive", p.foreign).
				Under("other-reader")
		case p.isInclude() && len(s.UserData) > 1:
			problems.Warnf(p.pos, "a cloud-config that this fetches wins over the scalars of all other user-data files").
				Under("include-wins")
		case !runs || name == "":
		case other != nil:
			problems.Errorf(p.pos, "this script and that at %s are both named %s, so only one would run", other.pos, name).
				Under("script-name").Fix("give each its own filename")
		case kind == script && name == "runcmd" && a.config.Get("runcmd") != nil:
			problems.Errorf(p.pos, "a script named runcmd would be overwritten by the runcmd list").Under("script-name").
				Fix("give it another filename")
		case kind == script && s.Launcher && name >= launcherName:
			problems.Errorf(p.pos, "a script named %s would not run before the agent, which may reboot the node", name).
				Under("script-name").Fix("give it a name that sorts before %s", launcherName)
		}
		stored[[2]string{string(kind), name}] = p
	}
	seedFrom := s.MetaData.get("seedfrom")
	if seedFrom != nil && s.Layout == layout.NoCloud && (ours || len(a.parts) > 0) {
		problems.Errorf(seedFrom.Pos, "with seedfrom, cloud-init takes user-data from there and ignores this drive's").
			Under("seedfrom").Fix("remove seedfrom, or the drive's user-data, cloud user, env and plan")
	}
}

// dropsModule returns the module list that leaves out a module which images run at that stage.
func dropsModule(config *pyyaml.Node, stage, module string) *pyyaml.Node {
	for _, key := range []string{"cloud_init_modules", "cloud_config_modules", "cloud_final_modules"} {
		for _, item := range config.Get(key).Elements() {
			if len(item.Items) > 0 {
				item = item.Items[0]
			}
			if moduleName(item.Text) == module {
				return nil
			}
		}
	}
	return config.Get(stage)
}

// checkReach refuses keys and passwords that no account would get.
func (s *Seed) checkReach(config *pyyaml.Node, problems *diag.List) {
	users := config.Get("users")
	hasDefault, installed := users == nil, map[string]bool{}
	var keyed []Key
	for _, a := range accounts(config) {
		hasDefault = hasDefault || a.name == defaultUser
		for _, key := range keysIn("", a.settings.Get("ssh_authorized_keys"), new(diag.List)) {
			installed[key.blob] = true
			keyed = append(keyed, key)
		}
	}
	missing := func(keys []Key) int {
		return slices.IndexFunc(keys, func(k Key) bool { return k.isWhole() && !installed[k.blob] })
	}
	ofDrive := s.allKeys()
	ofConfig := keysIn("", config.Get("ssh_authorized_keys"), new(diag.List))
	general := slices.Concat(ofDrive, ofConfig)
	allow := config.Get("allow_public_ssh_keys")
	list := config.Get("ssh_authorized_keys")
	modules := dropsModule(config, "cloud_init_modules", "users_groups")
	if modules != nil && (s.User != nil || len(general)+len(keyed) > 0) {
		problems.Errorf(modules.Pos,
			"this list leaves out users-groups, so no user would be made for the SSH keys or the cloud user").
			Under("module-list").Fix("add users-groups and ssh to it")
	} else if modules := dropsModule(config, "cloud_init_modules", "ssh"); modules != nil && missing(general) >= 0 {
		problems.Errorf(modules.Pos, "this list leaves out ssh, so the SSH keys would reach no account").
			Under("module-list").Fix("add ssh to it")
	}
	switch {
	case isFalse(allow) && missing(ofDrive) >= 0 && !containsAll(ofConfig, ofDrive):
		problems.Errorf(allow.Pos, "allow_public_ssh_keys is false, so the SSH key from %s would reach no account",
			ofDrive[missing(ofDrive)].Pos).Under("key-unused").Fix("remove this line, or add a cloud user")
	case list.Is(pyyaml.Null) && missing(ofDrive) >= 0:
		problems.Errorf(list.Pos,
			"an empty ssh_authorized_keys makes cloud-init fail, so the SSH key from %s would reach no account",
			ofDrive[missing(ofDrive)].Pos).Under("key-unused").Fix("remove this line")
	case !hasDefault && !isFalse(config.Get("disable_root")) && missing(general) >= 0:
		problems.Errorf(users.Pos,
			"users leaves out the image's default user, so the SSH key from %s would reach no login account",
			general[missing(general)].Pos).Under("key-unused").
			Fix("add `- default` to users, put the key in a user's ssh_authorized_keys, or name a cloud user")
	}
	password := config.Get("password")
	if !password.IsNull() && hasDefault && len(chpasswdNames(config.Get("chpasswd"))) > 0 {
		problems.Warnf(password.Pos, "cloud-init ignores password when chpasswd lists users").Under("password-unused").
			Fix("list the default user there too, and remove this line")
	} else if !password.IsNull() && !hasDefault {
		problems.Errorf(password.Pos, "password is for the image's default user, which users at %s leaves out", users.Pos).
			Under("password-unused").Fix("add `- default` to users, or give a user plain_text_passwd and `lock_passwd: false`")
	}
}

func containsAll(keys, wanted []Key) bool {
	return !slices.ContainsFunc(wanted, func(w Key) bool {
		return !slices.ContainsFunc(keys, func(k Key) bool { return k.blob == w.blob })
	})
}

// checkLocks refuses a password that cloud-init would set and then lock.
func checkLocks(config *pyyaml.Node, problems *diag.List) {
	all := accounts(config)
	unlocked := map[string]bool{}
	for _, name := range chpasswdNames(config.Get("chpasswd")) {
		unlocked[name] = true
	}
	for _, a := range all {
		unlocked[a.name] = unlocked[a.name] || isFalse(a.settings.Get("lock_passwd")) ||
			a.name == defaultUser && config.Get("password") != nil
	}
	for _, a := range all {
		if password := a.password(); password != nil && !unlocked[a.name] {
			problems.Errorf(password.Key.Pos, "user %s gets a password but stays locked, so the password would never work",
				a.name).Under("password-locked").Fix("give the user `lock_passwd: false`")
		}
	}
}

// checkEffects looks for settings that undo what the drive is meant to do.
func (s *Seed) checkEffects(config *pyyaml.Node, problems *diag.List) {
	s.checkEarlyFiles(config, problems)
	for _, file := range config.Get("write_files").Elements() {
		target := file.Get("path")
		if s.Boothook && s.EnvPath != "" && target.Is(pyyaml.String) && path.Join("/", target.Text) == s.EnvPath &&
			!isTrue(file.Get("append")) {
			problems.Errorf(target.Pos, "write_files would overwrite %s, where the drive's env goes", s.EnvPath).
				Under("env-overwritten").Fix("give these variables as an env-file instead")
		}
	}
	short, _, _ := strings.Cut(s.Hostname, ".")
	if name := config.Get("hostname"); name.Is(pyyaml.String) && s.Hostname != "" && name.Text != s.Hostname &&
		name.Text != short && !strings.Contains(name.Text, placeholder) {
		problems.Notef(name.Pos, "this hostname wins over the drive's").Under("hostname-overridden")
	}
	if s.Launcher {
		checkLauncher(config, problems)
	}
}

func checkLauncher(config *pyyaml.Node, problems *diag.List) {
	if installer := config.Get("autoinstall"); installer != nil {
		problems.Errorf(installer.Pos, "with autoinstall, the plan would run in the installer and not in the installed system").
			Under("agent-never-starts").Fix("build the plan's drive on its own, and attach it to the installed system as second virtual media")
	}
	if modules := dropsModule(config, "cloud_final_modules", "scripts_user"); modules != nil {
		problems.Errorf(modules.Pos, "this list leaves out scripts-user, so the agent would never start").Under("module-list").
			Fix("add scripts-per-boot and scripts-user to it")
	}
	dir := config.Get("system_info", "paths", "cloud_dir")
	if dir.Is(pyyaml.String) && path.Clean(dir.Text) != "/var/lib/cloud" {
		problems.Errorf(dir.Pos, "with another cloud_dir than /var/lib/cloud, the agent would never start").
			Under("agent-never-starts").Fix("remove this setting")
	}
	for _, command := range slices.Concat(config.Get("bootcmd").Elements(), config.Get("runcmd").Elements()) {
		text := command.Text
		for _, word := range command.Items {
			text += word.Text + " "
		}
		for _, stop := range []string{
			"poweroff", "halt", "shutdown -h", "shutdown -P", "shutdown now", "systemctl poweroff", "systemctl halt",
			"cloud-init clean",
		} {
			if strings.HasPrefix(strings.TrimPrefix(strings.TrimPrefix(text+" ", "sudo "), "/sbin/"), stop+" ") {
				problems.Errorf(command.Pos, "`%s` runs before the agent, which would then never start", stop).
					Under("agent-never-starts").Fix("remove it; power_state acts only after the agent has finished")
			}
		}
	}
}
