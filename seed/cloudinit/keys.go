package cloudinit

import (
	"bytes"
	"encoding/base64"
	"math/big"
	"strings"

	"golang.org/x/crypto/ssh"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// Key is one public SSH key.
type Key struct {
	Line string // as in authorized_keys, with its options and comment
	Pos  diag.Pos
	blob string // empty if the line is no key
}

func (k Key) isWhole() bool { return k.blob != "" }

// ParseKeys reads authorized_keys text. If pos has no line, the text is a whole file, or a flag's.
func ParseKeys(pos diag.Pos, text []byte, problems *diag.List) []Key {
	before := len(*problems)
	keys := parseKeys("the SSH key", pos, string(textfile.Clean(text)), problems)
	if len(keys) == 0 && len(*problems) == before {
		problems.Errorf(pos, "holds no SSH key").Fix("give a public key, such as the content of id_ed25519.pub")
	}
	return keys
}

func isPrivateKey(text string) bool {
	return strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, "PuTTY-User-Key-File")
}

// parseKeys keeps a line that it finds fault with, since `allow` packs it as it stands.
func parseKeys(what string, pos diag.Pos, text string, problems *diag.List) (keys []Key) {
	switch {
	case isPrivateKey(text):
		problems.Errorf(pos, "%s is a private key, which must never be put on a drive", what).
			Fix("give the public one: the .pub file, or the output of `ssh-keygen -y -f FILE`")
		return nil
	case strings.Contains(text, "BEGIN") && strings.Contains(text, "PUBLIC KEY"):
		problems.Errorf(pos, "%s is not in OpenSSH's one-line form", what).Under("ssh-key").
			Fix("convert it with `ssh-keygen -i -f FILE`, adding `-m PKCS8` for PEM")
		return []Key{{Line: strings.TrimSpace(text), Pos: pos}}
	}
	inFile := pos.Line == 0 && !strings.HasPrefix(pos.File, "--")
	failures := 0
	for line := range strings.Lines(text) {
		if inFile {
			pos.Line, pos.Column = pos.Line+1, 1
		}
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		blob, fault := keyBlob(line)
		keys = append(keys, Key{line, pos, blob})
		if fault == "" {
			continue
		}
		failures++
		if failures == 1 || inFile && failures < 10 {
			problems.Errorf(pos, "%s %s, so it would let nobody in", what, fault).Under("ssh-key").
				Fix("paste the whole line of the .pub file, with no line break inside it")
		}
	}
	return keys
}

// keyBlob decodes the key in a line. A fault never quotes the line, which may be a secret.
func keyBlob(line string) (blob, fault string) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	fields := strings.Fields(line)
	if err == nil {
		for i, field := range fields[1:] {
			if fields[i] == key.Type() && strings.HasPrefix(field, "AAAA") {
				return string(key.Marshal()), ""
			}
		}
	}
	for i, field := range fields[:len(fields)-1] {
		if !strings.HasPrefix(field, "ssh-") && !strings.HasPrefix(field, "ecdsa-") && !strings.HasPrefix(field, "sk-") {
			continue
		}
		data, _ := base64.StdEncoding.DecodeString(fields[i+1])
		var dsa struct {
			Type       string
			P, Q, G, Y *big.Int
		}
		if ssh.Unmarshal(data, &dsa) == nil && dsa.Type == field { // The library refuses some that OpenSSH takes.
			return string(data), ""
		}
		if len(data) > 4+len(field) && !bytes.HasPrefix(data[4:], []byte(field)) {
			return "", "names a type that its data does not have"
		}
		return "", "is cut off or damaged"
	}
	if strings.HasPrefix(line, "/") || strings.HasPrefix(line, "~") || strings.HasSuffix(line, ".pub") {
		return "", "is the name of a file, not its content"
	}
	return "", "does not have the form TYPE BASE64 [COMMENT]"
}

// keyNodes lists the texts of a key list, in each form that cloud-init takes.
func keyNodes(n *pyyaml.Node) (texts []*pyyaml.Node) {
	if n == nil {
		return nil
	}
	if n.Kind == pyyaml.String {
		return []*pyyaml.Node{n}
	}
	for _, pair := range n.Pairs {
		texts = append(texts, keyNodes(pair.Value)...)
	}
	for _, item := range n.Items {
		if item.Kind == pyyaml.String {
			texts = append(texts, item)
		}
	}
	return texts
}

// keysIn parses a key list of a cloud-config or of meta-data.
func keysIn(name string, n *pyyaml.Node, problems *diag.List) (keys []Key) {
	for _, text := range keyNodes(n) {
		keys = append(keys, parseKeys("this key in "+name, text.Pos, text.Text, problems)...)
	}
	return keys
}
