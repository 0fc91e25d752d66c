package action

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Review implements Reviewer.
func (r *Run) Review(drive fs.FS) []Finding {
	findings := reviewCommand("command", r.Command, drive)
	findings = append(findings, reviewScript("shell", "the script", "sh", r.Shell)...)
	if _, passed := r.Env["drive"]; !passed && readsUnsetDrive(r.Shell) {
		findings = append(findings, Finding{
			Field: "shell", Rule: "unset-drive", Likely: true,
			Message: "the script reads $drive, which is not set",
			Hint:    `add env: {drive: "{{ drive }}"}`,
		})
	}
	return findings
}

func readsUnsetDrive(script string) bool {
	return strings.Contains(script, "drive") && regexp.MustCompile(`\$\{?drive\b`).MatchString(script) &&
		!regexp.MustCompile(`(^|[\s;(])drive([=;\s]|$)`).MatchString(script)
}

// Review implements Reviewer.
func (w *Wait) Review(drive fs.FS) []Finding { return reviewCommand("command", w.Command, drive) }

// Review implements Reviewer.
func (d *Daemon) Review(drive fs.FS) []Finding {
	return append(reviewCommand("command", d.Command, drive), reviewCommand("health.command", d.Health.Command, drive)...)
}

// reviewCommand looks at a program that is on the drive, and at what a shell is given to run.
func reviewCommand(field string, argv []string, drive fs.FS) []Finding {
	if len(argv) == 0 {
		return nil
	}
	shell := path.Base(argv[0])
	if !isShell(shell) {
		return reviewPacked(field, "", argv[0], drive)
	}
	inline := false
	for _, word := range argv[1:] {
		switch {
		case strings.HasPrefix(word, "-"):
			inline = inline || !strings.HasPrefix(word, "--") && strings.Contains(word, "c")
		case word == "pipefail": // It belongs to -o.
		case inline:
			return reviewScript(field, "the script", shell, word)
		default:
			return reviewPacked(field, shell, word, drive)
		}
	}
	return nil
}

func isShell(name string) bool { return name == "sh" || name == "dash" || name == "bash" }

// maxScript is the size from which a packed file is taken for an installer with a payload, and not parsed.
const maxScript = 1 << 20

// reviewPacked looks at a file of the drive that a shell runs or, if shell is empty, the kernel.
func reviewPacked(field, shell, file string, drive fs.FS) (findings []Finding) {
	name, onDrive := OnDrive(file)
	if !onDrive || drive == nil {
		return nil
	}
	info, err := fs.Stat(drive, name)
	if err != nil { // A file that is missing has its own check.
		return nil
	}
	var text string
	if info.Size() < maxScript {
		data, _ := fs.ReadFile(drive, name) // Packing reports a file that cannot be read.
		text = string(data)
	}
	if shell == "" {
		if fault, hint := programFault(text, info.Mode()); fault != "" {
			return []Finding{{Field: field, Rule: "not-executable", Message: name + " " + fault, Hint: hint, File: file}}
		}
		shell = interpreter(text)
	}
	if isShell(shell) {
		findings = reviewScript(field, name, shell, text)
	}
	for i := range findings {
		findings[i].File = file
	}
	return findings
}

func programFault(text string, mode fs.FileMode) (fault, hint string) {
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case mode&0o111 == 0:
		return "is run, but has no execute bit", "chmod +x it, or put its interpreter first: [sh, FILE]"
	case text == "", strings.HasPrefix(text, "\x7fELF"):
	case !strings.HasPrefix(first, "#!"):
		return "is run, but does not start with #!", "make #!/bin/sh its first line, with no byte order mark before it"
	case strings.HasSuffix(first, "\r"):
		return "is run, but has Windows line ends", "save it with LF line ends"
	}
	return "", ""
}

// interpreter names the program on a script's #! line.
func interpreter(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	for _, word := range strings.Fields(strings.TrimPrefix(first, "#!")) {
		if name := path.Base(word); name != "env" {
			return name
		}
	}
	return ""
}

func reviewScript(field, label, shell, script string) []Finding {
	asBash := parseScript(syntax.LangBash, script)
	own := asBash
	if shell != "bash" {
		own = parseScript(syntax.LangPOSIX, script)
	}
	if own == nil {
		return nil
	}
	finding := Finding{Field: field, Rule: "shell-syntax", Message: fmt.Sprintf("%s has a syntax error at %v", label, own)}
	// A shell reads no further than an exit, and on some systems sh is bash.
	finding.Likely = asBash == nil || regexp.MustCompile(`(?m)^(exit|exec)\b`).MatchString(script)
	if asBash == nil {
		finding.Hint = "only bash reads that, and sh is dash on Debian and Ubuntu; run it with bash"
	}
	return []Finding{finding}
}

func parseScript(language syntax.LangVariant, script string) error {
	_, err := syntax.NewParser(syntax.Variant(language)).Parse(strings.NewReader(script), "")
	if err != nil && strings.Contains(err.Error(), "unclosed here-document") { // Shells end it with the script.
		return nil
	}
	return err
}
