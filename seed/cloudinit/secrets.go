package cloudinit

import (
	"strings"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

func (u *UserData) holdsSecrets() bool {
	u.scan.Do(func() {
		var scanner secret.Scanner
		for _, p := range u.parts {
			if p.kind == cloudConfig && p.config != nil {
				hideConfig(&scanner, "", p.config)
			} else {
				scanner.Text(string(p.body))
			}
		}
		u.secret = scanner.FoundPlain()
	})
	return u.secret
}

// hideConfig copies a cloud-config's node with its secrets hidden. path is the keys that lead to it, as in .users.passwd.
func hideConfig(scanner *secret.Scanner, path string, n *pyyaml.Node) *pyyaml.Node {
	out := &pyyaml.Node{Kind: n.Kind, Text: n.Text}
	for _, item := range n.Items {
		out.Items = append(out.Items, hideConfig(scanner, path, item))
	}
	for _, pair := range n.Pairs {
		below := path + "." + pair.Key.Text
		value := hideConfig(scanner, below, pair.Value)
		if below == ".write_files.content" && n.Get("encoding") != nil {
			if content, _ := fileContent(n); scanner.Text(string(content)) != string(content) {
				value = pyyaml.NewString(secret.Hidden)
			}
		}
		out.Pairs = append(out.Pairs, pyyaml.Pair{Key: pair.Key, Value: value})
	}
	switch {
	case !n.IsScalar() || n.Kind == pyyaml.Null || n.Text == "":
	case path == ".chpasswd.list":
		return pyyaml.NewString(hidePasswordList(scanner, n.Text))
	case n.Kind != pyyaml.Bool && isSecretPlace(path):
		return pyyaml.NewString(scanner.Value(n.Text))
	case n.Kind == pyyaml.String:
		out.Text = scanner.Text(n.Text)
	}
	return out
}

func isSecretPlace(path string) bool {
	return isSecretKey(path) || path == ".random_seed.data" || strings.Contains(path, ".headers.")
}

// isSecretKey goes by the last key of a path. lock_passwd is only a switch, and a bare key is a public one, as in apt.
func isSecretKey(path string) bool {
	key := path[strings.LastIndexByte(path, '.')+1:]
	return key != "lock_passwd" && key != "key" && secret.IsName(key)
}

// hidePasswordList takes lines of USER:PASSWORD, and leaves the users.
func hidePasswordList(scanner *secret.Scanner, list string) string {
	var out strings.Builder
	for line := range strings.Lines(list) {
		user, password, found := strings.Cut(line, ":")
		if !found {
			user, password = "", line
		}
		out.WriteString(user + ":" + scanner.Value(strings.TrimSpace(password)))
		if strings.HasSuffix(line, "\n") {
			out.WriteString("\n")
		}
	}
	return out.String()
}
