package cloudinit

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"cfgdrive/internal/envfile"
	"cfgdrive/internal/pyyaml"
)

func isSecretKey(path string) bool {
	key := path[strings.LastIndexByte(path, '.')+1:]
	return key != "lock_passwd" && key != "key" && len(envfile.Credentials(key, "x")) > 0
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

func (h *hider) hide(secret string) string {
	h.plain = h.plain || !isHash(secret)
	return envfile.Hidden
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
				value = pyyaml.NewString(envfile.Hidden)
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

// Each pattern's last group is the secret.
var secretPatterns = sync.OnceValue(func() (p struct{ privateKey, setting, command, hash, base64 *regexp.Regexp }) {
	p.privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?(?:-----END [A-Z ]*-----|$))`)
	p.setting = regexp.MustCompile(`([A-Za-z_][\w-]*)["']?[ \t]*(?:=[ \t]*|:[ \t]+|:["'])("[^"\n]*"|'(?:[^']|'\\'')*'|[^\n]*)`)
	p.command = regexp.MustCompile(`(?i)(?:--(?:password|token|secret|auth-?key)[ \t]+|bearer[ \t]+|sshpass[ \t]+-p[ \t]*)("[^"\n]*"|'[^'\n]*'|\S+)|[\w.-]+:([^\n|]+)\|[ \t]*(?:sudo )?chpasswd`)
	p.hash = regexp.MustCompile(`(\$(?:[1567y]|2[aby])\$[\w./$=]{20,})`)
	p.base64 = regexp.MustCompile(`((?:[A-Za-z0-9+/]{16,}\n[ \t]*)*[A-Za-z0-9+/]{4,}={0,2})`)
	return p
})

// text hides what looks secret in a script or any other text.
func (h *hider) text(text string) string {
	lower := strings.ToLower(text)
	if slices.ContainsFunc([]string{"pass", "pw", "psk", "key", "token", "secret", "cred", "bearer", "$", "@", "?"}, func(s string) bool { return strings.Contains(lower, s) }) {
		patterns := secretPatterns()
		for _, pattern := range []*regexp.Regexp{patterns.privateKey, patterns.hash, patterns.command} {
			text = replaceSecrets(pattern, text, h.hide)
		}
		text = h.settings(text)
		if secrets := envfile.Credentials("", strings.ReplaceAll(text, "PRIVATE KEY", "")); len(secrets) > 0 {
			h.plain, text = true, envfile.Redactor(secrets).Replace(text)
		}
	}
	if !hasBase64Run(text) {
		return text
	}
	return replaceSecrets(secretPatterns().base64, text, func(run string) string {
		// A last line that is not part of the run may have been taken with it.
		for _, digits := range []string{run, run[:strings.LastIndexByte(run, '\n')+1]} {
			if data, _ := decodeBase64(digits + "="); len(data) >= 8 && utf8.Valid(data) && h.text(string(data)) != string(data) {
				return envfile.Hidden
			}
		}
		return run
	})
}

// settings hides the values of NAME=value and NAME: value where the name says that they are secret.
func (h *hider) settings(text string) string {
	var out strings.Builder
	for {
		at := secretPatterns().setting.FindStringSubmatchIndex(text)
		if at == nil {
			return out.String() + text
		}
		name, value := text[at[2]:at[3]], strings.Trim(text[at[4]:at[5]], `"' `)
		out.WriteString(text[:at[4]])
		found := envfile.Credentials(name, value)
		if len(found) == 1 && found[0] == value && !strings.HasPrefix(value, envfile.Hidden) && !strings.Contains(value, "PRIVATE KEY") && !isReference(text[at[4]:at[5]]) {
			out.WriteString(h.hide(value))
			text = text[at[5]:]
		} else {
			text = text[at[4]:]
		}
	}
}

// isReference reports whether a value only says where the secret comes from.
func isReference(value string) bool {
	value = strings.TrimPrefix(value, `"`)
	return strings.HasPrefix(value, "$(") || strings.HasPrefix(value, "{{") || strings.HasPrefix(value, "${") && !strings.Contains(value, ":-")
}

func hasBase64Run(text string) bool {
	run := 0
	for _, c := range text {
		if run++; !isBase64Digit(c) {
			run = 0
		} else if run == 16 {
			return true
		}
	}
	return false
}

// replaceSecrets replaces the last group that took part in each match.
func replaceSecrets(pattern *regexp.Regexp, text string, replace func(string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
		for at[len(at)-1] < 0 {
			at = at[:len(at)-2]
		}
		out.WriteString(text[done:at[len(at)-2]] + replace(text[at[len(at)-2]:at[len(at)-1]]))
		done = at[len(at)-1]
	}
	return out.String() + text[done:]
}
