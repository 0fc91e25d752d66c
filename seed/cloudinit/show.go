package cloudinit

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

// PartText is the content of the part that Parts lists at index i, or "" if that is not text.
func (u *UserData) PartText(i int, showSecrets bool) string {
	if showSecrets {
		return u.ScreenedText(i, nil)
	}
	return u.ScreenedText(i, new(secret.Screen))
}

// ScreenedText is PartText through a screen that may know of other texts. Without one it has its secrets.
func (u *UserData) ScreenedText(i int, screen *secret.Screen) string {
	p := u.parts[i]
	switch {
	case !utf8.Valid(p.body):
		return ""
	case screen == nil:
		return string(p.body)
	case p.kind != cloudConfig || p.config == nil:
		return screen.Text(string(p.body))
	}
	// A cloud-config that has secrets is written anew, since YAML may fold or escape one past finding.
	if shown := showConfig(screen, p.config); !equal(shown, p.config) {
		text, _ := marshalConfig(shown) // A failure shows nothing, which is safe.
		return string(text)
	}
	return screen.Text(string(p.body))
}

// AsUserData gives the parts of all of v's texts, for showing.
func (v *VendorData) AsUserData() *UserData { return &UserData{parts: v.parts()} }

// ShowMerged hides the secrets in what [Seed.Merged] gives.
func ShowMerged(merged []byte) ([]byte, error) {
	document, err := pyyaml.Parse("the merged user-data", merged)
	if err != nil {
		return nil, err
	}
	screen := new(secret.Screen)
	screen.Learn(string(merged))
	shown, err := marshalConfig(showConfig(screen, document.Root))
	for line := range strings.Lines(string(merged)) {
		if strings.HasPrefix(line, "# ") { // The notes on other parts.
			shown = append(shown, line...)
		}
	}
	return shown, err
}

// showConfig copies a cloud-config with all hidden that may be secret.
func showConfig(screen *secret.Screen, config *pyyaml.Node) *pyyaml.Node {
	return hideConfig(new(secret.Scanner), "", showValues(screen, nil, showFiles(screen, config)))
}

// showValues judges each value by the keys that lead to it, and a list as a command too.
func showValues(screen *secret.Screen, keys []string, n *pyyaml.Node) *pyyaml.Node {
	if n.IsScalar() {
		if text := screen.Value(keys, n.Text); n.Kind != pyyaml.Null && n.Kind != pyyaml.Bool && text != n.Text {
			return pyyaml.NewString(text)
		}
		return n
	}
	out := &pyyaml.Node{Kind: n.Kind}
	var words []string
	for _, item := range n.Items {
		words = append(words, item.Text)
		shown := showValues(screen, keys, item)
		if shown == item && screen.HidesArgument(words) {
			shown = pyyaml.NewString(secret.Hidden)
		}
		out.Items = append(out.Items, shown)
	}
	for _, pair := range n.Pairs {
		below := append(slices.Clip(keys), pair.Key.Text)
		if pair.Key.Text == "value" { // as in a list of variables
			below = append(below, n.Get("name").TextOrEmpty())
		}
		out.Pairs = append(out.Pairs, pyyaml.Pair{Key: pair.Key, Value: showValues(screen, below, pair.Value)})
	}
	return out
}

// showFiles judges the content of each file that is written by its path and permissions, at any depth.
func showFiles(screen *secret.Screen, n *pyyaml.Node) *pyyaml.Node {
	if n.IsScalar() {
		return n
	}
	out := &pyyaml.Node{Kind: n.Kind}
	for _, item := range n.Items {
		out.Items = append(out.Items, showFiles(screen, item))
	}
	for _, pair := range n.Pairs {
		value := showFiles(screen, pair.Value)
		switch key := pair.Key.Text; {
		case key == "content" && value.IsScalar():
			value = showContent(screen, n)
		case key == "chpasswd" && value.Is(pyyaml.Map) && value.Get("list") != nil:
			value = hideConfig(new(secret.Scanner), ".chpasswd", value)
		}
		out.Pairs = append(out.Pairs, pyyaml.Pair{Key: pair.Key, Value: value})
	}
	return out
}

func showContent(screen *secret.Screen, file *pyyaml.Node) *pyyaml.Node {
	if file.Get("path") == nil { // Nothing tells what it is.
		return pyyaml.NewString(secret.Hidden)
	}
	content, err := fileContent(file)
	shown := screen.File(file.Get("path").Text, isPrivate(file.Get("permissions")), string(content))
	isEncoded := !slices.Equal(content, []byte(file.Get("content").Text))
	switch {
	case err == nil && shown == string(content):
		return file.Get("content")
	case isEncoded:
		return pyyaml.NewString(secret.Hidden)
	}
	return pyyaml.NewString(shown)
}

// isPrivate reports whether permissions keep others from reading. 600 without its 0 is meant to.
func isPrivate(permissions *pyyaml.Node) bool {
	if permissions.IsNull() {
		return false
	}
	written, err := strconv.ParseUint(strings.TrimPrefix(permissions.Text, "0o"), 8, 32)
	isDecimal := permissions.Kind == pyyaml.Int && !strings.HasPrefix(permissions.Text, "0")
	if decimal, _ := strconv.Atoi(permissions.Text); isDecimal && decimal&0o004 == 0 {
		return true
	}
	return err != nil || written&0o004 == 0 && !isDecimal
}
