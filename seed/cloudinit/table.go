package cloudinit

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

func (r *rule) takes(kind pyyaml.Kind) bool {
	return r.anyKind || slices.Contains(r.kinds, kind) ||
		kind == pyyaml.Int && r.takes(pyyaml.Float) || kind == pyyaml.Binary && r.takes(pyyaml.String)
}

// name is the place as messages give it.
func (r *rule) name() string {
	name := strings.NewReplacer("[]", "", "*", "NAME").Replace(r.path)
	if strings.HasSuffix(r.path, "[]") {
		return "an item of " + name
	}
	return name
}

func (r *rule) wanted() string {
	var kinds []string
	for _, kind := range []pyyaml.Kind{pyyaml.List, pyyaml.Map, pyyaml.String, pyyaml.Bool, pyyaml.Int, pyyaml.Float} {
		if slices.Contains(r.kinds, kind) {
			kinds = append(kinds, kind.String())
		}
	}
	return strings.Join(kinds, " or ")
}

func (r *rule) ofUser() bool {
	return strings.HasPrefix(r.path, "users[].") || strings.HasPrefix(r.path, "user.")
}

// check holds n and all below it to the table.
func (r *rule) check(n *pyyaml.Node, problems *diag.List) {
	switch {
	case len(*problems) > maxProblems:
	case n.Kind == pyyaml.String && r.words != nil:
		r.checkWord(n, problems)
	case !r.takes(n.Kind):
		r.wrongKind(n, problems)
	case (n.Kind == pyyaml.Int || n.Kind == pyyaml.Float) && strings.HasSuffix(r.path, "[][]") && n.Str() != n.Text: // It is made text again.
		problems.Errorf(n.Pos, "%s: YAML 1.1 reads %s as %s", r.name(), n.Text, n.Str()).
			Under("wrong-type").Fix("put it in quotes")
	case n.Kind == pyyaml.Map:
		r.checkMap(n, problems)
	case n.Kind == pyyaml.List && r.key("[]") != nil:
		for _, item := range n.Items {
			r.key("[]").check(item, problems)
		}
	}
}

func (r *rule) checkMap(n *pyyaml.Node, problems *diag.List) {
	misspelt := false
	holdsAnchor := r.anchorTest(n)
	for _, pair := range n.Pairs {
		key := r.spelling(pair.Key.Text)
		switch {
		case r.key(key) != nil && key != "[]":
			r.key(key).check(pair.Value, problems)
		case r.key("*") != nil:
			r.key("*").check(pair.Value, problems)
		case r.path == "" && isMisplaced(n, key):
			problems.Errorf(pair.Key.Pos, "%s is beside autoinstall and not under it, which stops the installer", key).
				Under("autoinstall-misplaced").Fix("indent it, and all below it")
		case r.path == "" && (key == "network" || holdsAnchor(pair.Value) && r.meantKey(key) == ""):
		case r.closed && len(*problems) <= maxProblems:
			misspelt = r.unknownKey(pair.Key, problems) || misspelt
		}
	}
	if misspelt || r.path == "" { // No top-level key is required.
		return
	}
	for _, key := range r.names {
		if needed := r.key(key); needed.required && n.Get(key) == nil {
			problem := problems.Warnf(n.Pos, "%s lacks the key %q", r.name(), key).Under("missing-key").
				Fix("add it, and check the indentation of the keys here")
			essential := []string{
				"write_files[].path", "write_files[].source.uri", "power_state.mode", "phone_home.url", "keyboard.layout",
				"autoinstall.identity.username", "autoinstall.identity.password",
			}
			if slices.Contains(essential, needed.path) {
				problem.Severity = diag.Error
			}
		}
	}
}

// spelling gives a key of r's as cloud-init looks it up.
func (r *rule) spelling(key string) string {
	if r.path == "users[]" || r.path == "user" {
		return strings.ReplaceAll(key, "-", "_")
	}
	return key
}

// anchorTest tells whether a value holds an anchor that one of n's known keys uses.
func (r *rule) anchorTest(n *pyyaml.Node) func(*pyyaml.Node) bool {
	var used map[*pyyaml.Node]bool // An alias is the same node as its anchor.
	return func(value *pyyaml.Node) (holds bool) {
		if used == nil {
			used = map[*pyyaml.Node]bool{}
			for _, name := range r.names {
				walk(n.Get(name), func(below *pyyaml.Node) { used[below] = true })
			}
		}
		walk(value, func(below *pyyaml.Node) { holds = holds || used[below] })
		return holds
	}
}

// walk visits n and every key and value below it.
func walk(n *pyyaml.Node, visit func(*pyyaml.Node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, item := range n.Items {
		walk(item, visit)
	}
	for _, pair := range n.Pairs {
		visit(pair.Key)
		walk(pair.Value, visit)
	}
}

// meantKey knows the wrong names that people carry over from other tools.
func (r *rule) meantKey(key string) string {
	user := r.path == "users[]" || r.path == "user"
	switch {
	case len(key) > 60:
		return ""
	case user && key == "password":
		return "plain_text_passwd"
	case user && key == "username":
		return "name"
	case user && key == "ssh_keys", (user || r.path == "") && (key == "authorized_keys" || key == "ssh_public_keys"):
		return "ssh_authorized_keys"
	case r.path == "" && key == "passwd":
		return "password"
	case r.path == "write_files[]" && (key == "mode" || key == "perms"):
		return "permissions"
	}
	return diag.Nearest(key, r.names)
}

func (r *rule) unknownKey(key *pyyaml.Node, problems *diag.List) (misspelt bool) {
	where := ""
	if r.path != "" {
		where = " in " + r.name()
	}
	reader := "cloud-init"
	if r.path == "autoinstall" {
		reader = "the installer"
	}
	problem := problems.Warnf(key.Pos, "unknown key %.60q%s, which %s would ignore", key.Text, where, reader).
		Under("unknown-key")
	root := keyTable()
	switch meant := r.meantKey(key.Text); {
	case r.path == "users[]" && key.Text == defaultUser:
		problem.Fix("for the image's default user write `- default`, with no colon; its settings go under `user`")
	case r.path == "autoinstall" && root.key(key.Text) != nil && meant == "":
		problem.Fix("cloud-config for the installed system goes under autoinstall's user-data")
	case r != root && root.key(key.Text) != nil && key.Text != "password" && key.Text != "ssh_keys" &&
		key.Text != "user" && meant == "":
		problem.Fix("it is a top-level key: check its indentation")
	case r.path == "autoinstall" && meant == "updates": // `update` is common, and its loss is harmless.
		problem.Fix("did you mean %q?", meant)
	case meant != "":
		problem.Fix("did you mean %q?", meant).Severity = diag.Error
		return true
	case r == root && root.key("users").key("[]").key(key.Text) != nil:
		problem.Fix("it belongs in an item of users: check its indentation")
	case r == root && root.key("write_files").key("[]").key(key.Text) != nil:
		problem.Fix("it belongs in an item of write_files: check its indentation")
	}
	return false
}

func (r *rule) checkWord(n *pyyaml.Node, problems *diag.List) {
	word := n.Text
	if r.path == "write_files[].encoding" || r.path == "random_seed.encoding" {
		word = strings.ToLower(strings.TrimSpace(word))
	}
	_, isBool := pyyaml.ParseBool(word)
	switch {
	case slices.Contains(r.words, word), word == "", r.path == "fs_setup[].partition" && pyyaml.KindOf(word) == pyyaml.Int:
	case isBool && r.takes(pyyaml.Bool):
	case strings.HasSuffix(r.path, "_modules[]"): // Releases and images have modules of their own.
		if meant := diag.Nearest(word, r.words); meant != "" && moduleName(meant) != moduleName(word) {
			problems.Warnf(n.Pos, "unknown module %q", word).Under("unknown-word").Fix("did you mean %q?", meant)
		}
	default:
		problem := problems.Warnf(n.Pos, "%s cannot be %.60q", r.name(), word).
			Under("unknown-word").Fix("use one of %s", strings.Join(r.words, ", "))
		// Other lists of words grow from release to release.
		if diag.Nearest(word, r.words) != "" || r.takes(pyyaml.Bool) ||
			slices.Contains([]string{"write_files[].encoding", "power_state.mode", "chpasswd.users[].type"}, r.path) {
			problem.Severity = diag.Error
		}
	}
}

func moduleName(name string) string {
	return strings.TrimPrefix(strings.ReplaceAll(name, "-", "_"), "cc_")
}
