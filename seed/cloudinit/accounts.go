package cloudinit

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

// An account is one user that a cloud-config makes or changes.
type account struct {
	name     string
	settings *pyyaml.Node // with _ in its keys
	pos      diag.Pos
}

const defaultUser = "default"

var passwordKeys = [...]string{"passwd", "hashed_passwd", "plain_text_passwd"}

// accounts reads `user` and every form of `users`.
func accounts(root *pyyaml.Node) (all []account) {
	add := func(name string, n *pyyaml.Node) {
		settings := pyyaml.NewMap()
		for _, pair := range n.Pairs {
			key := *pair.Key
			key.Text = strings.ReplaceAll(key.Text, "-", "_")
			settings.Pairs = append(settings.Pairs, pyyaml.Pair{Key: &key, Value: pair.Value})
		}
		all = append(all, account{name, settings, n.Pos})
	}
	var addEntry func(entry *pyyaml.Node)
	addEntry = func(entry *pyyaml.Node) {
		switch name := entry.Get("name"); {
		case entry.Kind == pyyaml.String:
			for name := range strings.SplitSeq(entry.Text, ",") {
				add(strings.TrimSpace(name), entry)
			}
		case name != nil:
			add(name.Text, entry)
		case entry.Kind == pyyaml.Map && entry.Get("snapuser") == nil:
			add(defaultUser, entry)
		}
		for _, item := range entry.Items {
			addEntry(item)
		}
	}
	if user := root.Get("user"); !user.IsNull() {
		add(defaultUser, user)
	}
	if users := root.Get("users"); users != nil && users.Kind != pyyaml.Map {
		addEntry(users)
	} else if users != nil {
		for _, pair := range users.Pairs {
			if pair.Value.Kind == pyyaml.Map || pair.Value.Bool() {
				add(pair.Key.Text, pair.Value)
			}
		}
	}
	return all
}

func checkAccounts(root *pyyaml.Node, problems *diag.List) {
	checkUsersShape(root.Get("users"), problems)
	var faults diag.List
	hasLogin := slices.ContainsFunc(keysIn("ssh_authorized_keys", root.Get("ssh_authorized_keys"), &faults), Key.isWhole)
	lists := []*pyyaml.Node{root.Get("ssh_authorized_keys")}
	for _, a := range accounts(root) {
		list := a.settings.Get("ssh_authorized_keys")
		keys := keysIn("ssh_authorized_keys", list, &faults)
		hasLogin = hasLogin || a.password() != nil || slices.ContainsFunc(keys, Key.isWhole)
		lists = append(lists, list)
		a.check(problems)
	}
	// A reminder such as <key of Bob> is harmless if the user has another way to log in.
	for _, list := range lists {
		for _, text := range keyNodes(list) {
			at := slices.IndexFunc(faults, func(p *diag.Problem) bool { return p.Pos == text.Pos })
			if at >= 0 && hasLogin && strings.HasPrefix(text.Text, "<") && strings.HasSuffix(text.Text, ">") &&
				!isPrivateKey(text.Text) {
				faults[at].Severity = diag.Warning
			}
		}
	}
	*problems = append(*problems, faults...)
	checkHostKeys(root.Get("ssh_keys"), problems)
	checkChpasswd(root.Get("chpasswd"), problems)
}

func checkUsersShape(users *pyyaml.Node, problems *diag.List) {
	if users == nil {
		return
	}
	for _, pair := range users.Pairs {
		if _, isFlag := pyyaml.ParseBool(pair.Value.Text); pair.Value.Kind == pyyaml.Map {
			keyTable().key("users").key("[]").check(pair.Value, problems)
		} else if !isFlag {
			problems.Errorf(pair.Key.Pos, "users is a map here, so %.40q is taken for a user's name, and no such user is made",
				pair.Key.Text).Under("users-shape").
				Fix("make users a list: start each user with `- name: ...`")
			return
		}
	}
	for _, entry := range users.Items {
		if entry.Kind == pyyaml.Map && entry.Get("name") == nil && entry.Get("snapuser") == nil &&
			entry.Get("username") == nil && entry.Get(defaultUser) == nil {
			problem := problems.Errorf(entry.Pos,
				"this item of users has no name, so its settings would go to the image's default user").Under("users-shape").
				Fix("add `name:`, or remove the `- ` if these lines belong to the user above")
			if len(users.Items) == 1 && len(entry.Pairs) > 0 &&
				keyTable().key("users").key("[]").key(entry.Pairs[0].Key.Text) != nil {
				problem.Severity = diag.Warning
			}
		}
	}
}

// password is the setting that gives the account a usable password, if one does.
func (a account) password() *pyyaml.Pair {
	for i, pair := range a.settings.Pairs {
		locks := pair.Key.Text != "plain_text_passwd" && strings.IndexAny(pair.Value.Text, "*!") == 0
		if slices.Contains(passwordKeys[:], pair.Key.Text) && pair.Value.Text != "" && !locks {
			return &a.settings.Pairs[i]
		}
	}
	return nil
}

func (a account) check(problems *diag.List) {
	if strings.ContainsAny(a.name, " \t:/,") || strings.HasPrefix(a.name, "-") {
		problems.Errorf(a.pos, "%.40q cannot be a user's name", a.name).Under("user-name").
			Fix("use letters, digits, _ and -, and put a space after the colon of `name:`")
	}
	for _, key := range passwordKeys[:2] {
		hash := a.settings.Get(key)
		if hash.Is(pyyaml.String) && hash.Text != "" && strings.IndexAny(hash.Text, "*!") != 0 && !secret.IsHash(hash.Text) &&
			!isOldHash(hash.Text) {
			problems.Errorf(hash.Pos, "%s must be a whole password hash, and this is not one, so no password would match", key).
				Under("password-hash").Fix("make one with `openssl passwd -6`, or use plain_text_passwd")
		}
	}
	for _, clash := range [][2]string{
		{"ssh_redirect_user", "ssh_authorized_keys"}, {"ssh_redirect_user", "ssh_import_id"},
		{"no_create_home", "ssh_authorized_keys"}, {"no_create_home", "ssh_import_id"}, {"system", "ssh_authorized_keys"},
		{"system", "ssh_import_id"},
	} {
		if flag := a.settings.Get(clash[0]); isTrue(flag) && len(keyNodes(a.settings.Get(clash[1]))) > 0 {
			problems.Errorf(flag.Pos, "cloud-init does not make a user that has both %s and %s, nor those after it",
				clash[0], clash[1]).Under("user-keys-clash").Fix("remove one of the two")
		}
	}
	for _, rule := range append([]*pyyaml.Node{a.settings.Get("sudo")}, a.settings.Get("sudo").Elements()...) {
		if rule != nil && (rule.Kind == pyyaml.Bool && rule.Bool() ||
			rule.Is(pyyaml.String) && rule.Text != "" && !strings.Contains(rule.Text, "=")) {
			problems.Errorf(rule.Pos, "sudo must be a sudoers rule").Under("sudo-rule").
				Fix("write it as in `sudo: ALL=(ALL) NOPASSWD:ALL`, or remove it")
		}
	}
}

func isTrue(n *pyyaml.Node) bool { return n != nil && n.Bool() }

func isFalse(n *pyyaml.Node) bool {
	if n == nil {
		return false
	}
	value, ok := pyyaml.ParseBool(n.Text)
	return ok && !value
}

func isOldHash(text string) bool {
	return len(text) == 13 && strings.Trim(text, secret.HashDigits) == ""
}

func checkHostKeys(keys *pyyaml.Node, problems *diag.List) {
	if keys == nil {
		return
	}
	for _, pair := range keys.Pairs {
		switch name := pair.Key.Text; {
		case !pair.Value.Is(pyyaml.String):
		case strings.HasSuffix(name, "_public"):
			keysIn("ssh_keys."+name, pair.Value, problems)
		case strings.HasSuffix(name, "_private") &&
			(!isPrivateKey(pair.Value.Text) || !strings.Contains(strings.TrimSpace(pair.Value.Text), "\n")):
			problems.Errorf(pair.Value.Pos, "ssh_keys.%s is not a private key with its line breaks, so sshd could not load it",
				name).Under("host-key").
				Fix("write `%s: |` and indent the key's lines below it", name)
		}
	}
}

// chpasswdNames lists the users whose password chpasswd sets, which also unlocks them.
func chpasswdNames(chpasswd *pyyaml.Node) (names []string) {
	for _, text := range keyNodes(chpasswd.Get("list")) {
		for line := range strings.Lines(text.Text) {
			name, _, _ := strings.Cut(line, ":")
			names = append(names, name)
		}
	}
	for _, user := range chpasswd.Get("users").Elements() {
		if name := user.Get("name"); name != nil {
			names = append(names, name.Text)
		}
	}
	return names
}

func checkChpasswd(chpasswd *pyyaml.Node, problems *diag.List) {
	for _, text := range keyNodes(chpasswd.Get("list")) {
		for line := range strings.Lines(text.Text) {
			if name, password, ok := strings.Cut(line, ":"); !ok || strings.Contains(name, " ") ||
				strings.HasPrefix(password, " ") {
				problems.Errorf(text.Pos, "each line of chpasswd.list must be NAME:PASSWORD, with no space around the colon").
					Under("chpasswd-form").Fix("mend the line; an empty one fails too")
				break
			}
		}
	}
	for _, user := range chpasswd.Get("users").Elements() {
		kind := user.Get("type")
		password := user.Get("password")
		switch {
		case user.Kind != pyyaml.Map:
		case user.Get("name") == nil || password == nil && (kind == nil || kind.Text != "RANDOM"):
			problems.Errorf(user.Pos, "an item of chpasswd.users needs a name, and a password or `type: RANDOM`").
				Under("chpasswd-form")
		case password.Is(pyyaml.String) && (kind == nil || kind.Text == "hash") && !secret.IsHash(password.Text) &&
			!isOldHash(password.Text) && strings.IndexAny(password.Text, "*!") != 0:
			problems.Errorf(password.Pos,
				"chpasswd.users takes this password for a hash, and it is not one, so no password would match").
				Under("password-hash").Fix("add `type: text`, or give a whole hash")
		}
	}
}
