package cloudinit

import (
	"errors"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
)

// maxScript bounds the time and stack that the parser may take. Longer scripts carry archives.
const maxScript = 256 << 10

// A shellFault is the first place where a shell would stop reading a script.
type shellFault struct {
	line    int // in the script, from 1
	rule    string
	message string
	hint    string
	certain bool
}

func (f *shellFault) report(pos diag.Pos, what string, problems *diag.List) {
	problem := problems.Warnf(pos, "%s %s", what, f.message).Under(f.rule).Fix("%s", f.hint)
	if f.certain {
		problem.Severity = diag.Error
	}
}

// shellFault judges a script for the shell of that name. It gives nil for another interpreter's.
func (p *part) shellFault(shell, text string) *shellFault {
	if !slices.Contains([]string{"sh", "dash", "ash", "bash"}, shell) || len(text) > maxScript {
		return nil
	}
	var posix error
	if shell != "bash" {
		posix = parseShell(syntax.LangPOSIX, text)
		if posix == nil {
			return nil
		}
	}
	if broken, found := errors.AsType[syntax.ParseError](parseShell(syntax.LangBash, text)); found {
		return syntaxFault(broken, text)
	}
	isDash := shell == "dash" || shell == "sh" && p.shIsDash()
	if isDash || shell == "sh" && p.guest.Name == "" {
		return bashFault(posix, text, isDash)
	}
	return nil
}

func (p *part) shIsDash() bool {
	return strings.HasPrefix(p.guest.Name, "ubuntu") || strings.HasPrefix(p.guest.Name, "debian")
}

// parseShell reads as far as a shell would: what follows exit or exec may be anything.
func parseShell(dialect syntax.LangVariant, text string) (failure error) {
	// The parser's iterator cannot be left early.
	ended := false
	for statement, err := range syntax.NewParser(syntax.Variant(dialect)).StmtsSeq(strings.NewReader(text)) {
		switch {
		case ended:
		case err != nil:
			failure = err
		default:
			ended = endsScript(statement)
		}
	}
	return failure
}

func endsScript(statement *syntax.Stmt) bool {
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Args) == 0 {
		return false
	}
	return call.Args[0].Lit() == "exit" || call.Args[0].Lit() == "exec" && len(call.Args) > 1
}

// syntaxFault keeps to the complaints that real shells share. The parser also
// refuses much that they put off until it runs, such as arithmetic and backquotes.
func syntaxFault(broken syntax.ParseError, text string) *shellFault {
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(broken.Text, word) })
	}
	fault := &shellFault{line: int(broken.Pos.Line()), rule: "shell-syntax"}
	at := min(int(broken.Pos.Offset()), len(text))
	before := text[:at]
	lineSoFar := before[strings.LastIndexByte(before, '\n')+1:]
	switch {
	case says("unclosed here-document"):
		fault.message = "has a here-document that never ends, so it takes in all that follows"
		fault.hint = "put the end word alone on a line, with no space before it"
	case says("((", "[[", "a[b]", "${"), strings.Contains(lineSoFar, "(("), strings.Contains(lineSoFar, "[["):
		return nil
	case says("without closing quote", "without matching", "must end with", "can only be used", "can only contain words",
		"can only immediately follow", "is not a valid start", "statements must be separated", "case patterns must",
		"must be followed by a statement", "must be followed by a word", "must be followed by `"):
		fault.message = "is not valid shell, so it stops there: " + broken.Text
		fault.hint = "mend it; `sh -n FILE` tries a script's syntax"
		fault.certain = strings.Count(before, "`")%2 == 0 && !strings.Contains(before, "alias ") && !inHereDocument(before)
		if says("must be followed by `)`") { // The parser quotes the user's word here.
			fault.message = "is not valid shell, so it stops there: a ( stands outside quotes"
		}
	default:
		return nil
	}
	return fault
}

// inHereDocument reports whether text ends inside one. Bash reads a here-document's $( ) only when it runs.
func inHereDocument(text string) bool {
	at := strings.LastIndex(text, "<<")
	if at < 0 {
		return false
	}
	line, body, hasBody := strings.Cut(text[at+2:], "\n")
	words := strings.Fields(strings.TrimPrefix(line, "-"))
	return hasBody && len(words) > 0 && !strings.Contains(body, strings.Trim(words[0], `"'\`)+"\n")
}

// bashFault reports what only bash can parse, in a script for sh.
func bashFault(err error, text string, isDash bool) *shellFault {
	fault := &shellFault{
		rule: "shell-dialect", message: "needs bash, but is run by sh, which is dash on Debian and Ubuntu",
		hint:    "put it in a script that starts with #!/bin/bash, or in `bash -c`",
		certain: isDash && !strings.Contains(text, "exec "), // It may start itself again in bash.
	}
	if foreign, found := errors.AsType[syntax.LangError](err); found {
		fault.line = int(foreign.Pos.Line())
		if slices.Contains([]string{"arrays", "herestrings", "c-style fors", `the "function" builtin`}, foreign.Feature) {
			// dash takes ${a[0]}, until it runs.
			fault.certain = fault.certain && !strings.HasPrefix(text[foreign.Pos.Offset():], "[")
			return fault
		}
	}
	if broken, found := errors.AsType[syntax.ParseError](err); found {
		fault.line = int(broken.Pos.Line())
		if rest := text[broken.Pos.Offset():]; strings.HasPrefix(rest, "<(") || strings.HasPrefix(rest, ">(") {
			return fault
		}
	}
	return nil
}

// interpreter names the program of a #! line. It gives "" if options may change the syntax.
func interpreter(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if len(words) > 1 && path.Base(words[0]) == "env" {
		words = words[1:]
	}
	if !isScript || len(words) == 0 {
		return ""
	}
	return path.Base(words[0])
}

// checkScript takes the part's text from its #! line on.
func (p *part) checkScript(offset int, problems *diag.List) {
	text := strings.ReplaceAll(string(p.body[offset:]), "\r\n", "\n")
	if fault := p.shellFault(interpreter(text), text); fault != nil {
		pos := p.at(offset)
		fault.report(diag.Pos{File: pos.File, Line: pos.Line + fault.line - 1}, "this script", problems)
	}
}

// checkCommandList judges runcmd or bootcmd, whose items cloud-init joins into one script.
func (p *part) checkCommandList(key string, list *pyyaml.Node, problems *diag.List) {
	var text strings.Builder
	whole := true
	for _, command := range list.Elements() {
		whole = p.checkCommand(key, command, problems) && whole
		text.WriteString(commandText(command))
	}
	if !whole || text.Len() == 0 {
		return
	}
	fault := p.shellFault("sh", text.String())
	if fault == nil {
		return
	}
	for _, command := range list.Items {
		lines := strings.Count(commandText(command), "\n")
		if fault.line <= lines {
			fault.report(p.lineIn(command, fault.line), "this item of "+key, problems)
			return
		}
		if fault.certain && hasOpenQuote(command.Text) { // The parser blames the last quote, and not the stray one.
			fault.report(command.Pos, "this item of "+key, problems)
			return
		}
		fault.line -= lines
	}
}

// commandText is an item's share of the script. A list's words are quoted, so any one word stands for them.
func commandText(command *pyyaml.Node) string {
	switch command.Kind {
	case pyyaml.String:
		return command.Text + "\n"
	case pyyaml.Null:
		return ""
	}
	return "'word'\n"
}

// checkCommand looks at what can be told from one item alone. It reports whether YAML has left the item whole.
func (p *part) checkCommand(key string, command *pyyaml.Node, problems *diag.List) (whole bool) {
	if p.cutAtHash(command) {
		problems.Errorf(command.Pos, "YAML cuts this item of %s at ` #`, which leaves a quote open", key).
			Under("cut-at-hash").Fix("put the whole command in quotes, or below `- |`")
		return false
	}
	if words := command.Items; len(words) > 2 && strings.HasPrefix(words[1].Text, "-") &&
		!strings.HasPrefix(words[1].Text, "--") && strings.HasSuffix(words[1].Text, "c") {
		if fault := p.shellFault(path.Base(words[0].Text), words[2].Text); fault != nil {
			fault.report(p.lineIn(words[2], fault.line), "this item of "+key, problems)
		}
	}
	return command.Kind != pyyaml.Map
}

// cutAtHash reports whether a YAML comment begins inside what the writer took for quotes.
func (p *part) cutAtHash(n *pyyaml.Node) bool {
	if !n.Plain || !strings.ContainsAny(n.Text, `"'`) {
		return false
	}
	last := n.Text[strings.LastIndexByte(n.Text, ' ')+1:]
	_, comment, found := strings.Cut(p.sourceLine(n.Pos.Line), last+" #")
	return found && strings.ContainsAny(comment, `"'`) && hasOpenQuote(n.Text)
}

func hasOpenQuote(text string) bool {
	if len(text) > maxScript {
		return false
	}
	broken, found := errors.AsType[syntax.ParseError](parseShell(syntax.LangBash, text))
	return found && strings.Contains(broken.Text, "without closing quote")
}
