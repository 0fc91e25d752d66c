package cloudinit

import (
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// wrongKind judges a value of a type that the table does not list. cloud-init
// converts some such values, and those draw only a warning.
func (r *rule) wrongKind(n *pyyaml.Node, problems *diag.List) {
	problem := problems.Errorf(n.Pos, "%s must be %s, not %s", r.name(), r.wanted(), n.Kind).Under("wrong-type")
	switch {
	case n.Kind == pyyaml.Map && r.takes(pyyaml.String) && (strings.HasSuffix(r.path, "[]") || len(n.Pairs) == 1):
		problem.Message = r.name() + " is read as a map, because it holds `: ` or ends in a colon"
		problem.Fix("put the whole of it in quotes")
		if strings.HasPrefix(r.path, "runcmd") || strings.HasPrefix(r.path, "bootcmd") ||
			strings.HasSuffix(r.path, "-commands[]") {
			problem.Message += ", so the commands would not run as written"
		}
	case n.Kind == pyyaml.Null:
		r.emptyValue(problem)
	case r.path == "ssh_keys":
		problem.Fix("ssh_keys holds the host's own keys; login keys go in ssh_authorized_keys")
	case n.IsScalar() && r.takes(pyyaml.String):
		r.untypedText(n, problem)
	case n.IsScalar() && r.takes(pyyaml.Bool):
		r.quotedBool(n, problem)
	case n.Kind == pyyaml.String && r.takes(pyyaml.Int) && pyyaml.KindOf(n.Text) == pyyaml.Int:
		problem.Fix("remove the quotes").Severity = diag.Warning
	case r.takes(pyyaml.List):
		problem.Fix("start each item on a line of its own with `- `")
	case r.takes(pyyaml.Map):
		problem.Fix("write `key: value` lines below it, indented, without `- `")
	case r.takes(pyyaml.String):
		problem.Fix("put text that starts with `[` or `{` in quotes")
	}
}

func (r *rule) emptyValue(problem *diag.Problem) {
	problem.Under("empty-value").Message = r.name() + " is empty"
	problem.Fix("give it a value, or remove it; text that starts with # needs quotes")
	// These would become the text "None", or end their module.
	harmful := strings.HasSuffix(r.path, "[]") || r.required ||
		strings.Contains(r.path, "passw") && r.path != "chpasswd" && !strings.HasSuffix(r.path, ".list") ||
		slices.Contains([]string{"hostname", "fqdn", "timezone", "users[].name", "chpasswd.users[].name"}, r.path)
	if !harmful {
		problem.Severity = diag.Warning
	}
}

func (r *rule) untypedText(n *pyyaml.Node, problem *diag.Problem) {
	problem.Fix("put it in quotes")
	fragile := []string{"hostname", "runcmd[]", "bootcmd[]", "users", "users[]", "groups", "groups[]", "packages[]"}
	// These reach code that takes nothing but text.
	needsText := r.ofUser() && !strings.HasSuffix(r.path, "plain_text_passwd") || strings.HasPrefix(r.path, "write_files") ||
		strings.HasPrefix(r.path, "chpasswd") || strings.Contains(r.path, "ssh_") ||
		strings.HasPrefix(r.path, "autoinstall.") ||
		slices.Contains(fragile, r.path)
	switch {
	case n.Str() != n.Text && isSecretKey(r.path):
		problem.Message = r.name() + " is read as " + n.Kind.String() + ", which changes it"
	case n.Str() != n.Text && (n.Kind != pyyaml.Bool || strings.HasSuffix(r.path, "[]") || !r.passedOn()):
		problem.Message = r.name() + ": YAML 1.1 reads " + n.Text + " as " + n.Str()
	case !needsText && r.words == nil:
		problem.Severity = diag.Warning
	}
}

// passedOn reports whether cloud-init copies the value to another program's settings, which accept True for true.
func (r *rule) passedOn() bool {
	return strings.HasSuffix(r.path, "*") || strings.HasPrefix(r.path, "chef.")
}

func (r *rule) quotedBool(n *pyyaml.Node, problem *diag.Problem) {
	problem.Fix("write true or false, without quotes")
	value, ok := pyyaml.ParseBool(n.Text)
	switch {
	case !ok:
	case !value && n.Kind == pyyaml.String && r.ofUser():
		problem.Message = r.name() + " is text, and any text counts as true here"
	default:
		problem.Severity = diag.Warning
	}
}
