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

// driveReader names the drive's files as the node will, and knows no others.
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

// loader keeps the search for an included file on the drive, if it starts there. That of `content` starts at the drive's top.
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
	vars, err := read.Vars(slices.DeleteFunc(slices.Clone(t.Context), isOffDrive)...)
	var template *jinja.Template
	if err == nil && (t.Content != nil || !isOffDrive(t.From)) {
		if template, _, err = t.parse(read, jinja.Overlay(vars, t.Vars)); err == nil {
			return namedAsOnDrive(template.CheckFiles(t.loader(read)))
		}
	}
	if errors.Is(err, fs.ErrNotExist) { // The plan's own check knows whether the step is sure to run.
		return nil
	}
	return namedAsOnDrive(err)
}

// Rehearse renders the template at build time, as far as it does not depend on the node.
func (t *Template) Rehearse(drive fs.FS, scope jinja.Context) error {
	_, err := t.render(driveReader(drive), scope, func(string) (*pyyaml.Node, error) { return nil, errOnTheNode })
	if errors.Is(err, errOnTheNode) {
		return nil
	}
	return namedAsOnDrive(err)
}

// namedAsOnDrive shortens the file names in err to those that the spec gives.
func namedAsOnDrive(err error) error {
	problems, _ := errors.AsType[diag.List](err)
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		problems = append(problems, problem)
	}
	for _, problem := range problems {
		problem.File, problem.Message = strings.TrimPrefix(problem.File, DriveDir+"/"), strings.NewReplacer(DriveDir+"/", "", DriveDir, "the drive's top").Replace(problem.Message)
	}
	return err
}

// Run implements Action.
func (t *Template) Run(ctx context.Context, h *Host) error {
	text, err := t.render(textfile.ReadBytes, h.Scope, func(name string) (*pyyaml.Node, error) {
		if name == "pillar" {
			return h.ReadPillar(ctx)
		}
		return gather(h.Scope, name)
	})
	if err != nil {
		return err
	}
	mode := t.Mode
	if _, err := os.Stat(t.To); err != nil {
		mode = private(mode) // What a template is given may be secret.
	}
	return writeOwned(t.To, []byte(text), mode, t.Owner)
}

func (t *Template) parse(read jinja.Reader, vars *pyyaml.Node) (*jinja.Template, jinja.Dialect, error) {
	pos, text := diag.Pos{File: t.From}, ""
	if t.Content != nil {
		if pos, text = t.Content.Pos, t.Content.Text; strings.HasSuffix(text, "\n") {
			pos = diag.Pos{File: pos.File, Line: pos.Line + 1} // A block's text starts below its |.
		}
	} else if data, err := read(t.From); err != nil {
		return nil, 0, err
	} else {
		text = string(textfile.Clean(data))
	}
	dialect, err := jinja.ChooseDialect(t.Dialect, text, vars)
	if err != nil {
		return nil, 0, err
	}
	template, err := jinja.Parse(pos, text, dialect)
	return template, dialect, err
}

// render asks node for grains, facts and Salt's pillar, if and when the template uses them.
func (t *Template) render(read jinja.Reader, scope jinja.Context, node func(name string) (*pyyaml.Node, error)) (string, error) {
	given, err := read.Vars(t.Context...)
	if err != nil {
		return "", err
	}
	given = jinja.Overlay(given, t.Vars)
	template, dialect, err := t.parse(read, given)
	if err != nil {
		return "", err
	}
	isLayered := func(name string) bool {
		return dialect == jinja.Salt && (name == "grains" || name == "pillar" && t.SaltPillar)
	}
	vars := jinja.Overlay(scope.Vars, given)
	vars.Pairs = slices.DeleteFunc(vars.Pairs, func(pair pyyaml.Pair) bool { return isLayered(pair.Key.Text) })
	return template.Render(jinja.Context{Vars: vars, Files: t.Context, Funcs: scope.Funcs, Load: t.loader(read), Lookup: func(name string) (*pyyaml.Node, error) {
		if isLayered(name) {
			found, err := node(name)
			return jinja.Overlay(found, given.Get(name)), err
		}
		if found, err := scope.Lookup(name); found != nil || err != nil || dialect != jinja.Ansible || !strings.HasPrefix(name, "ansible_") {
			return found, err
		}
		return node(name)
	}})
}

// gather gives the grains, or one of Ansible's facts. The spec has the last word on the node's name and address.
func gather(scope jinja.Context, name string) (*pyyaml.Node, error) {
	machine, err := facts.Gather()
	if err != nil {
		return nil, err
	}
	self, selfErr := scope.Lookup("inventory_hostname")
	hosts, hostsErr := scope.Lookup("hostvars")
	if self != nil && hosts.Get(self.Text) != nil {
		own := hosts.Get(self.Text)
		machine.FQDN = self.Text
		for _, group := range own.Get("group_names").Items {
			if group.Text != "ungrouped" {
				machine.Roles = append(machine.Roles, group.Text)
			}
		}
		if address := own.Get("ansible_host"); address != nil {
			if machine.Address = address.Text; name == "ansible_host" {
				return address, nil
			}
		}
	}
	return machine.Ansible().Set("grains", machine.Grains()).Get(name), errors.Join(selfErr, hostsErr)
}
