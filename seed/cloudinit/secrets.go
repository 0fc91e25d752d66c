package cloudinit

import (
	"strings"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

func isSecretKey(path string) bool {
	key := path[strings.LastIndexByte(path, '.')+1:]
	return key != "lock_passwd" && key != "key" && secret.IsName(key)
}

// A hider replaces secrets, and notes whether one was in plain text and not just a hash.
type hider struct{ plain bool }

func (u *UserData) holdsSecrets() bool {
	u.scan.Do(func() {
		var h hider
		for _, p := range u.parts {
			if p.kind == cloudConfig && p.config != nil {
				h.node("", p.config)
			} else {
				h.text(string(p.body))
			}
		}
		u.secret = h.plain
	})
	return u.secret
}

// redacted writes a cloud-config that has secrets anew, since a secret may be folded or escaped in its text.
func (p *part) redacted() string {
	var h hider
	if p.kind == cloudConfig && p.config != nil {
		if hidden := h.node("", p.config); !equal(hidden, p.config) {
			text, _ := marshalConfig(hidden) // A failure shows nothing, which is safe.
			return string(text)
		}
	}
	return h.text(string(p.body))
}

func (h *hider) hide(value string) string {
	h.plain = h.plain || !isHash(value)
	return secret.Hidden
}

func (h *hider) node(path string, n *pyyaml.Node) *pyyaml.Node {
	out := &pyyaml.Node{Kind: n.Kind, Text: n.Text}
	for _, item := range n.Items {
		out.Items = append(out.Items, h.node(path, item))
	}
	for _, pair := range n.Pairs {
		value := h.node(path+"."+pair.Key.Text, pair.Value)
		if path == ".write_files" && pair.Key.Text == "content" && n.Get("encoding") != nil {
			if content, _ := fileContent(n); h.text(string(content)) != string(content) {
				value = pyyaml.NewString(secret.Hidden)
			}
		}
		out.Pairs = append(out.Pairs, pyyaml.Pair{Key: pair.Key, Value: value})
	}
	switch {
	case !n.IsScalar() || n.Kind == pyyaml.Null || n.Text == "":
	case path == ".chpasswd.list":
		var lines strings.Builder
		for line := range strings.Lines(n.Text) {
			name, password, found := strings.Cut(line, ":")
			if !found {
				name, password = "", line
			}
			lines.WriteString(name + ":" + h.hide(strings.TrimSpace(password)) + line[len(strings.TrimRight(line, "\n")):])
		}
		return pyyaml.NewString(lines.String())
	case n.Kind != pyyaml.Bool && (isSecretKey(path) || path == ".random_seed.data" || strings.Contains(path, ".headers.")):
		return pyyaml.NewString(h.hide(n.Text))
	case n.Kind == pyyaml.String:
		out.Text = h.text(n.Text)
	}
	return out
}
