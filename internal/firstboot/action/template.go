package action

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/facts"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// Template renders a Salt or Ansible template into a file. The template sees its
// own variables first, then the plan's names, then the node's grains or facts.
type Template struct {
	From       string       `plan:"from,absolute"`
	Content    *pyyaml.Node `plan:"content,raw"`
	To         string       `plan:"to,required,absolute"`
	Dialect    string       `plan:"dialect,raw,oneof=salt|ansible"`
	Context    []string     `plan:"context,absolute"`
	Vars       *pyyaml.Node `plan:"vars"`
	SaltPillar bool         `plan:"salt-pillar"` // ask the node's own Salt for the pillar
	Mode       Mode         `plan:"mode"`
	Owner      string       `plan:"owner"`
}

// Check implements Checker.
func (t *Template) Check() error {
	switch {
	case count(t.From != "", t.Content != nil) != 1:
		return errors.New("needs either `from` or `content`")
	case t.Content != nil && !t.Content.IsScalar():
		return BadField("content", "must be text; quote it if it starts with a brace")
	case t.Vars != nil && t.Vars.Kind != pyyaml.Map:
		return BadField("vars", "must be a map of names to values")
	case t.Content != nil:
		_, _, err := t.parse(nil, t.Vars)
		return err
	}
	return nil
}

// errOnTheNode stops a rehearsal at something that only the node has.
var errOnTheNode = errors.New("known only on the node")

// driveReader reads the drive's files by the paths that they will have on the node.
func driveReader(drive fs.FS) jinja.Reader {
	return func(file string) ([]byte, error) {
		name, onDrive := OnDrive(file)
		if !onDrive {
			return nil, errOnTheNode
		}
		opened, err := drive.Open(name)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		return textfile.ReadAll(name, opened)
	}
}

func isOffDrive(file string) bool {
	_, onDrive := OnDrive(file)
	return !onDrive
}

// loader finds included files. A relative name in a file of the drive is looked for on the drive only.
// `content` counts as a file at the drive's top.
func (t *Template) loader(read jinja.Reader) jinja.Loader {
	return func(from, name string) (string, string, error) {
		if t.Content != nil && from == t.Content.Pos.File {
			from = DriveDir + "/content"
		}
		return jinja.Reader(func(file string) ([]byte, error) {
			if isOffDrive(file) && !isOffDrive(from) && !path.IsAbs(name) {
				return nil, fs.ErrNotExist
			}
			return read(file)
		}).Load(from, name)
	}
}

// CheckDrive implements DriveChecker. It parses the template and the files that it names.
func (t *Template) CheckDrive(drive fs.FS) error {
	read := driveReader(drive)
	template, err := t.parseOnDrive(read)
	if errors.Is(err, fs.ErrNotExist) { // The plan's own check reports that, if the step is sure to run.
		return nil
	}
	if err != nil || template == nil {
		return namedAsOnDrive(err)
	}
	return namedAsOnDrive(template.CheckFiles(t.loader(read)))
}

// parseOnDrive gives no template if only the node has it.
func (t *Template) parseOnDrive(read jinja.Reader) (*jinja.Template, error) {
	vars, err := read.Vars(slices.DeleteFunc(slices.Clone(t.Context), isOffDrive)...)
	if err != nil {
		return nil, err
	}
	if t.Content == nil && isOffDrive(t.From) {
		return nil, nil
	}
	template, _, err := t.parse(read, jinja.Overlay(vars, t.Vars))
	return template, err
}

// Rehearse renders the template at build time, as far as it does not depend on the node.
// Warnings come back as a diag.List too.
func (t *Template) Rehearse(drive fs.FS, scope jinja.Context) error {
	var warnings diag.List
	scope.Warnings = &warnings
	_, err := t.render(driveReader(drive), scope, func(string) (*pyyaml.Node, error) { return nil, errOnTheNode })
	switch {
	case err != nil && !errors.Is(err, errOnTheNode):
		return namedAsOnDrive(err)
	case len(warnings) > 0:
		return namedAsOnDrive(warnings)
	}
	return nil
}

// namedAsOnDrive shortens the file names in err to those that the spec gives.
func namedAsOnDrive(err error) error {
	problems, _ := errors.AsType[diag.List](err)
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		problems = append(problems, problem)
	}
	shorten := strings.NewReplacer(DriveDir+"/", "", DriveDir, "the drive's top")
	for _, problem := range problems {
		problem.File = strings.TrimPrefix(problem.File, DriveDir+"/")
		problem.Message = shorten.Replace(problem.Message)
	}
	return err
}

// Run implements Action.
func (t *Template) Run(ctx context.Context, h *Host) error {
	read := func(file string) ([]byte, error) { return textfile.ReadBytes(h.Path(file)) }
	var warnings diag.List
	scope := h.Scope
	scope.Warnings = &warnings
	text, err := t.render(read, scope, func(name string) (*pyyaml.Node, error) {
		if name == "pillar" {
			return h.ReadPillar(ctx)
		}
		return gather(h, name)
	})
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		h.Warn(warning.String() + ": " + warning.Message)
	}
	mode := t.Mode
	if _, err := os.Stat(h.Path(t.To)); err != nil {
		mode = private(mode) // What a template is given may be secret.
	}
	return h.writeOwned(t.To, []byte(text), mode, t.Owner)
}

// source gives the template's text, and where it starts.
func (t *Template) source(read jinja.Reader) (string, diag.Pos, error) {
	if t.Content == nil {
		data, err := read(t.From)
		return string(textfile.Clean(data)), diag.Pos{File: t.From}, err
	}
	pos := t.Content.Pos
	if strings.HasSuffix(t.Content.Text, "\n") {
		pos = diag.Pos{File: pos.File, Line: pos.Line + 1} // A block's text starts below its |.
	}
	return t.Content.Text, pos, nil
}

func (t *Template) parse(read jinja.Reader, vars *pyyaml.Node) (*jinja.Template, jinja.Dialect, error) {
	text, pos, err := t.source(read)
	if err != nil {
		return nil, 0, err
	}
	dialect, err := jinja.ChooseDialect(t.Dialect, text, vars)
	if err != nil {
		return nil, 0, err
	}
	template, err := jinja.Parse(pos, text, dialect)
	return template, dialect, err
}

// nodeLookup gives what only the node knows: its grains, one of its facts, or Salt's pillar.
type nodeLookup func(name string) (*pyyaml.Node, error)

// render asks node only for what the template uses.
func (t *Template) render(read jinja.Reader, scope jinja.Context, node nodeLookup) (string, error) {
	given, err := read.Vars(t.Context...)
	if err != nil {
		return "", err
	}
	given = jinja.Overlay(given, t.Vars)
	template, dialect, err := t.parse(read, given)
	if err != nil {
		return "", err
	}
	// The step's own grains and pillar are laid over the node's, instead of hiding them.
	isLayered := func(name string) bool {
		return dialect == jinja.Salt && (name == "grains" || name == "pillar" && t.SaltPillar)
	}
	vars := jinja.Overlay(scope.Vars, given)
	vars.Pairs = slices.DeleteFunc(vars.Pairs, func(pair pyyaml.Pair) bool { return isLayered(pair.Key.Text) })
	lookup := func(name string) (*pyyaml.Node, error) {
		if isLayered(name) {
			found, err := node(name)
			return jinja.Overlay(found, given.Get(name)), err
		}
		found, err := scope.Lookup(name)
		isFact := dialect == jinja.Ansible && strings.HasPrefix(name, "ansible_")
		if found == nil && err == nil && isFact {
			return node(name)
		}
		return found, err
	}
	return template.Render(jinja.Context{
		Vars: vars, Files: t.Context, Funcs: scope.Funcs, Load: t.loader(read), Lookup: lookup, Warnings: scope.Warnings,
	})
}

// gather gives the grains, or one of Ansible's facts.
// The node's name, roles and address are those of the inventory, if it is in one.
func gather(h *Host, name string) (*pyyaml.Node, error) {
	interfaces, err := facts.Interfaces()
	if err != nil {
		return nil, err
	}
	machine := facts.New(os.DirFS(h.Path("/")), interfaces)
	self, err := h.Scope.Lookup("inventory_hostname")
	if err != nil {
		return nil, err
	}
	hosts, err := h.Scope.Lookup("hostvars")
	if err != nil {
		return nil, err
	}
	if self != nil && hosts.Get(self.Text) != nil {
		own := hosts.Get(self.Text)
		machine.FQDN = self.Text
		for _, group := range own.Get("group_names").Items {
			if group.Text != "ungrouped" {
				machine.Roles = append(machine.Roles, group.Text)
			}
		}
		if address := own.Get("ansible_host"); address != nil {
			if name == "ansible_host" {
				return address, nil
			}
			machine.Address = address.Text
		}
	}
	return machine.Ansible().Set("grains", machine.Grains()).Get(name), nil
}
