package envfile

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

const (
	maxSourceDepth = 8
	maxBrackets    = 50_000
)

// Read adds the variables of a user's file.
func (e *Env) Read(path string, problems *diag.List) {
	(&reader{env: e, problems: problems}).load(path)
}

// Parse is Read for a file that is already in memory.
func (e *Env) Parse(name string, data []byte, problems *diag.List) {
	(&reader{env: e, problems: problems, file: name}).parse(textfile.Clean(data))
}

// Source is Read for a file on the node, where the shell's own rules hold: an
// unset variable is empty, and `. FILE` and `[ -f FILE ] && . FILE` are followed.
func (e *Env) Source(path string, problems *diag.List) {
	(&reader{env: e, problems: problems, onNode: true}).load(path)
}

type reader struct {
	env      *Env
	problems *diag.List
	file     string
	onNode   bool
	depth    int
	testing  bool // it is reading the operands of a test, where an unset variable is an answer
}

func (r *reader) pos(at syntax.Pos) diag.Pos {
	return diag.Pos{File: r.file, Line: int(at.Line()), Column: int(at.Col())}
}

func (r *reader) load(path string) {
	text, err := textfile.Read(path)
	if r.problems.Add(diag.Pos{}, err) {
		return
	}
	r.file = path
	r.parse(text)
}

func (r *reader) parse(text []byte) {
	whole := diag.Pos{File: r.file}
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		r.problems.Errorf(whole, "holds NUL bytes, so it is not a text file").Fix("save it as UTF-8")
		return
	case bytes.Contains(text, []byte("\r")) && !bytes.Contains(text, []byte("\n")):
		r.problems.Errorf(whole, "its lines end in CR alone").Fix("save it with LF or CRLF line endings")
		return
	case bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("("))+bytes.Count(text, []byte("[")) > maxBrackets:
		r.problems.Errorf(whole, "past the limit of %d brackets in one file", maxBrackets) // The parser recurses on each.
		return
	}
	stopped := false // The parser may go on yielding after a break, so the loop has none.
	for statement, err := range syntax.NewParser().StmtsSeq(bytes.NewReader(text)) {
		if stopped {
			continue
		}
		stopped = err != nil
		if failure, ok := errors.AsType[syntax.ParseError](err); ok {
			err = r.syntaxError(failure, text)
		} else if err == nil {
			_, err = r.run(statement)
			_, stopped = errors.AsType[*fatal](err)
		}
		r.problems.Add(whole, err)
	}
}

func (r *reader) syntaxError(failure syntax.ParseError, text []byte) error {
	if failure.Text == "invalid var name" {
		name, _, _ := bytes.Cut(text[min(int(failure.Pos.Offset()), len(text)):], []byte("="))
		return badName(string(name), r.pos(failure.Pos))
	}
	return diag.Errorf(r.pos(failure.Pos), "not valid shell: %s", withoutWords(failure.Text)).Fix("write NAME='value', in UTF-8")
}

// withoutWords drops the letters and digits that the parser quotes from the file, since they may be a secret's.
func withoutWords(message string) string {
	parts := strings.Split(message, "`")
	for i := 1; i < len(parts); i += 2 {
		if !syntax.IsKeyword(parts[i]) && strings.ContainsFunc(parts[i], func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			parts[i] = "..."
		}
	}
	return strings.Join(parts, "`")
}

// run carries out one statement, and reports whether a shell would call it true.
func (r *reader) run(statement *syntax.Stmt) (bool, error) {
	if !statement.Background && !statement.Negated && len(statement.Redirs) == 0 {
		switch command := statement.Cmd.(type) {
		case *syntax.CallExpr:
			return r.call(command)
		case *syntax.TestClause:
			return r.bashTest(command)
		case *syntax.IfClause:
			return true, r.branch(command)
		case *syntax.DeclClause:
			return true, r.declare(command)
		case *syntax.BinaryCmd:
			if command.Op == syntax.AndStmt || command.Op == syntax.OrStmt {
				ok, err := r.run(command.X)
				if err != nil || ok != (command.Op == syntax.AndStmt) {
					return ok, err
				}
				return r.run(command.Y)
			}
		}
	}
	return false, r.notAssignment(statement)
}

func (r *reader) notAssignment(node syntax.Node) error {
	return diag.Errorf(r.pos(node.Pos()), "a shell would run a command here; an env file may only set variables").
		Fix("write NAME=value, and put a value that holds spaces or any of ;&|<>() in single quotes")
}

func (r *reader) call(call *syntax.CallExpr) (bool, error) {
	if len(call.Args) == 0 {
		return true, r.assignAll(call.Assigns)
	}
	if len(call.Assigns) > 0 {
		name := call.Assigns[len(call.Assigns)-1].Name.Value
		return false, diag.Errorf(r.pos(call.Args[0].Pos()), "the value of %s ends at the space, and a shell would run the rest as a command", name).
			Fix("write %s='...', with no space after the =", name)
	}
	switch call.Args[0].Lit() {
	case "set", ":", "true", "unset", "[", "test", ".", "source":
		args, err := r.arguments(call)
		if err != nil {
			return false, err
		}
		return r.builtin(call, args[0], args[1:])
	}
	if len(call.Args) > 1 && strings.HasPrefix(leadingText(call.Args[1]), "=") {
		return false, r.spaceAroundEquals(call.Args[0].Lit(), call)
	}
	return false, r.notName(call.Args[0])
}

func (r *reader) arguments(call *syntax.CallExpr) (args []string, err error) {
	name := call.Args[0].Lit()
	operands := *r
	operands.testing = name == "[" || name == "test"
	for _, word := range call.Args {
		arg, err := operands.expand(word)
		if err != nil {
			return nil, err
		}
		_, unquoted := word.Parts[0].(*syntax.ParamExp)
		if arg != "" || !unquoted || len(word.Parts) > 1 { // A shell drops an empty word that has no quotes.
			args = append(args, arg)
		}
	}
	return args, nil
}

func (r *reader) builtin(call syntax.Node, name string, args []string) (bool, error) {
	switch name {
	case "set": // Options such as -a change nothing: every variable is exported.
		if len(args) == 0 || strings.IndexAny(args[0], "-+") != 0 {
			return false, r.notAssignment(call)
		}
	case "unset":
		for _, name := range args {
			r.env.Delete(name)
		}
	case "[", "test":
		return r.test(call, args)
	case ".", "source":
		switch {
		case !r.onNode:
			return false, r.otherFile(call)
		case len(args) != 1:
			return false, r.notAssignment(call)
		case r.depth == maxSourceDepth:
			return false, &fatal{diag.Errorf(r.pos(call.Pos()), "files source each other deeper than the limit of %d", maxSourceDepth)}
		}
		(&reader{env: r.env, problems: r.problems, onNode: true, depth: r.depth + 1}).load(args[0])
	}
	return true, nil
}

func (r *reader) test(call syntax.Node, args []string) (bool, error) {
	if last := len(args) - 1; last >= 0 && args[last] == "]" {
		args = args[:last]
	}
	if len(args) < 2 { // As in `[ -z $UNSET ]`: a lone word is true unless it is empty.
		return len(args) == 1 && args[0] != "", nil
	}
	if len(args) == 2 {
		switch args[0] {
		case "-n", "-z":
			return (args[1] == "") == (args[0] == "-z"), nil
		case "-e", "-f", "-r":
			if !r.onNode {
				return false, r.otherFile(call)
			}
			info, err := os.Stat(args[1])
			return err == nil && (args[0] != "-f" || info.Mode().IsRegular()), nil
		}
	}
	return false, r.notAssignment(call)
}

// bashTest carries out [[ -z WORD ]] and [[ -n WORD ]].
func (r *reader) bashTest(clause *syntax.TestClause) (bool, error) {
	test, unary := clause.X.(*syntax.UnaryTest)
	if !unary {
		return false, r.notAssignment(clause)
	}
	word, plain := test.X.(*syntax.Word)
	if !plain {
		return false, r.notAssignment(clause)
	}
	operands := *r
	operands.testing = true
	operand, err := operands.expand(word)
	if err != nil {
		return false, err
	}
	return r.test(clause, []string{test.Op.String(), operand, "]"})
}

// branch carries out an if. An else is a clause with no condition.
func (r *reader) branch(clause *syntax.IfClause) error {
	for ; clause != nil; clause = clause.Else {
		holds, err := r.runAll(clause.Cond)
		if err != nil {
			return err
		}
		if holds {
			_, err := r.runAll(clause.Then)
			return err
		}
	}
	return nil
}

func (r *reader) runAll(statements []*syntax.Stmt) (holds bool, err error) {
	holds = true
	for _, statement := range statements {
		holds, err = r.run(statement)
		if err != nil {
			break
		}
	}
	return holds, err
}

func (r *reader) otherFile(call syntax.Node) error {
	return diag.Errorf(r.pos(call.Pos()), "an env file cannot read other files").
		Fix("remove the line, and give each file as an env-file of its own")
}

// declare carries out export and its like. A shell expands all their words before it sets any variable.
func (r *reader) declare(clause *syntax.DeclClause) error {
	var settings []setting
	for i, arg := range clause.Args {
		switch {
		case !arg.Naked:
			settings = append(settings, r.evaluate(arg))
		case arg.Name == nil && i > 0 && clause.Args[i-1].Name != nil && strings.HasPrefix(leadingText(arg.Value), "="):
			settings = append(settings, setting{err: r.spaceAroundEquals(clause.Args[i-1].Name.Value, arg)})
		case i > 0 && !clause.Args[i-1].Naked && !r.isSet(arg.Name):
			name := clause.Args[i-1].Name.Value
			lost := diag.Errorf(r.pos(arg.Pos()), "the value of %s ends at the space, and the rest would be lost", name)
			settings = append(settings, setting{err: lost.Fix("write %s='...', with no space after the =", name)})
		case arg.Name == nil:
			settings = append(settings, r.declareWord(arg.Value))
		}
	}
	for _, s := range settings {
		if err := r.apply(s); err != nil {
			return err
		}
	}
	return nil
}

// A setting is an assignment that has been expanded. Its name is empty if it sets nothing.
type setting struct {
	Var
	appends bool
	err     error
}

// declareWord handles an argument of export that is an option, or is quoted whole: "NAME=value".
func (r *reader) declareWord(word *syntax.Word) setting {
	text, err := r.expand(word)
	if err != nil || strings.HasPrefix(text, "-") && strings.Trim(text, "-xrg") == "" {
		return setting{err: err}
	}
	if name, value, ok := strings.Cut(text, "="); ok && name != "" {
		return setting{Var: Var{name, value, r.pos(word.Pos())}}
	}
	return setting{err: r.notName(word)}
}

func (r *reader) isSet(name *syntax.Lit) bool {
	if name == nil {
		return false
	}
	_, ok := r.env.Lookup(name.Value)
	return ok
}

func (r *reader) assignAll(assigns []*syntax.Assign) error {
	for _, assign := range assigns {
		if err := r.apply(r.evaluate(assign)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) evaluate(assign *syntax.Assign) setting {
	name, pos := assign.Name.Value, r.pos(assign.Pos())
	if assign.Array != nil || assign.Index != nil {
		return setting{err: diag.Errorf(pos, "%s is an array, which cannot be exported", name).Fix("put the value in single quotes")}
	}
	value, err := r.expand(assign.Value)
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		problem.Message = name + ": " + problem.Message
	}
	return setting{Var{name, value, pos}, assign.Append, err}
}

// apply sets a faulty variable all the same, so that its users raise no further problem.
func (r *reader) apply(s setting) error {
	if s.Name == "" {
		return s.err
	}
	if s.appends {
		s.Value = r.env.vars[s.Name].Value + s.Value
	}
	err := r.env.set(s.Var)
	return cmp.Or(s.err, err)
}

func (r *reader) spaceAroundEquals(name string, node syntax.Node) error {
	return diag.Errorf(r.pos(node.Pos()), "%s is followed by a space, so a shell would not set it", name).
		Fix("write %s=value", name)
}

func (r *reader) notName(word *syntax.Word) error {
	if name, _, ok := strings.Cut(leadingText(word), "="); ok {
		return badName(name, r.pos(word.Pos()))
	}
	return r.notAssignment(word)
}

func leadingText(word *syntax.Word) string {
	if text, ok := word.Parts[0].(*syntax.Lit); ok {
		return text.Value
	}
	return ""
}
