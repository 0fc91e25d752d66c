package cloudinit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
	"cfgdrive/seed/guest"
)

// The releases of cloud-init that our checks and hints turn on. Those of other keys are in the key table.
const (
	unicodeSince      guest.Version = "18.3"
	templateSince     guest.Version = "18.4"
	deferSince        guest.Version = "21.4"
	emptyCommandSince guest.Version = "21.4"
	hyphenSince       guest.Version = "22.1" // Before, a template had a-b only as a_b.
	doTagSince        guest.Version = "22.2"
	perBootSince      guest.Version = "22.1"
)

// orUnknown gives a guest whose empty fields decide nothing, in place of nil.
func orUnknown(g *guest.Guest) *guest.Guest {
	if g == nil {
		return &guest.Guest{}
	}
	return g
}

func (s *Seed) guest() *guest.Guest { return orUnknown(s.Guest) }

func tooNew(g *guest.Guest, pos diag.Pos, what string, since guest.Version, problems *diag.List) *diag.Problem {
	return problems.Warnf(pos, "%s needs cloud-init %s, and %s has %s, which ignores it", what, since, g.Name, g.CloudInit).
		Under("guest-too-old")
}

// checkKindAge reports a part that the guest's cloud-init does not know.
func (p *part) checkKindAge(problems *diag.List) {
	switch version := p.guest.CloudInit; {
	case p.kind == template && version.Before(templateSince):
		tooNew(p.guest, p.pos, "a jinja template", templateSince, problems).Fix("fill the values in yourself")
	case slices.Contains([]partKind{perBoot, perInstance, perOnce}, p.kind) && version.Before(perBootSince):
		tooNew(p.guest, p.pos, "a part of type "+string(p.kind), perBootSince, problems).
			Fix("put the script below /var/lib/cloud/scripts with write_files")
	case p.kind == cloudConfig && !p.labelled && version.Before(unicodeSince):
		if at := bytes.IndexFunc(p.body, func(r rune) bool { return r >= utf8.RuneSelf }); at >= 0 {
			tooNew(p.guest, p.at(at), "a cloud-config that is not ASCII", unicodeSince, problems).
				Fix(`write the character as \uXXXX in double quotes`)
		}
	}
}

// checkAge reports the keys at and below n that arrived after the guest's cloud-init.
func (r *rule) checkAge(g *guest.Guest, pos diag.Pos, n *pyyaml.Node, problems *diag.List) {
	switch {
	case r == nil || len(*problems) > maxProblems:
		return
	case r.since != "" && g.CloudInit.Before(r.since):
		tooNew(g, pos, r.name(), r.since, problems).Fix("%s", r.olderForm())
		return
	case r.path == "set_hostname" || r.path == "set_timezone":
		problems.Warnf(pos, "only cloudbase-init reads %s", r.path).Under("unknown-key").Fix("write %s", r.path[len("set_"):])
	}
	for _, item := range n.Items {
		r.key("[]").checkAge(g, item.Pos, item, problems)
	}
	for _, pair := range n.Pairs {
		cmp.Or(r.key(r.spelling(pair.Key.Text)), r.key("*")).checkAge(g, pair.Key.Pos, pair.Value, problems)
	}
}

func (r *rule) olderForm() string {
	switch {
	case r.path == "chpasswd.users":
		return "write chpasswd.list, with a line NAME:PASSWORD for each user"
	case r.path == "write_files[].defer":
		return "write the file elsewhere as root, and put it in place with `install -o` in runcmd"
	case r.path == "ca_certs" || r.path == "ca-certs.remove_defaults":
		return "write ca-certs and remove-defaults, with hyphens"
	case r.path == "ubuntu_pro":
		return "write ubuntu_advantage"
	case strings.HasPrefix(r.path, "rh_subscription.") && !strings.HasSuffix(r.path, "release_version"):
		return "write the key with a hyphen"
	}
	return "remove it, and do its work in runcmd"
}

// checkHashes reports the password hashes in a cloud-config that would never match.
func (p *part) checkHashes(root *pyyaml.Node, problems *diag.List) {
	check := func(n *pyyaml.Node) {
		if n != nil {
			checkHashMethod(p.guest, n.Pos, n.Text, problems)
		}
	}
	for _, a := range accounts(root) {
		check(a.settings.Get("passwd"))
		check(a.settings.Get("hashed_passwd"))
	}
	for _, user := range root.Get("chpasswd", "users").Elements() {
		if user.Get("type").TextOrEmpty() != "text" {
			check(user.Get("password"))
		}
	}
	for _, text := range keyNodes(root.Get("chpasswd", "list")) {
		for line := range strings.Lines(text.Text) {
			_, password, _ := strings.Cut(strings.TrimSpace(line), ":")
			p.checkGuessedHash(text.Pos, password, problems)
		}
	}
	if password := root.Get("password"); password != nil {
		p.checkGuessedHash(password.Pos, password.Text, problems)
	}
}

// checkGuessedHash is for the places where cloud-init tells a hash from a password by its look.
func (p *part) checkGuessedHash(pos diag.Pos, text string, problems *diag.List) {
	if method := hashMethod(text); method != "" && !slices.Contains([]string{"1", "2a", "2y", "5", "6"}, method) {
		problems.Errorf(pos, "cloud-init does not know a $%s$ hash here, and would make this very text the password", method).
			Under("password-hash").Fix("make a hash with `openssl passwd -6`")
		return
	}
	checkHashMethod(p.guest, pos, text, problems)
}

func checkHashMethod(g *guest.Guest, pos diag.Pos, text string, problems *diag.List) {
	if method := hashMethod(text); method != "" && len(g.Hashes) > 0 && !slices.Contains(g.Hashes, method) {
		problems.Errorf(pos, "%s cannot read a $%s$ hash, so no password would match", g.Name, method).
			Under("guest-password-hash").Fix("make one with `openssl passwd -6`")
	}
}

// hashMethod gives "" for text that is no hash.
func hashMethod(text string) string {
	if !secret.IsHash(text) {
		return ""
	}
	return strings.Split(text, "$")[1]
}
