package seed

import (
	"os"
	"path"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
	"cfgdrive/internal/textfile"
	"cfgdrive/model"
	"cfgdrive/seed/mcp"
	"cfgdrive/seed/spec"
)

// readFirstBoot reads the plan and the env.
func (j *Job) readFirstBoot(d *Drive) {
	d.env = j.readEnv(d)
	d.Seed.EnvPath = plan.DefaultEnvPath
	d.Plan = j.readPlan(d)
	if d.Plan != nil {
		d.Seed.EnvPath = d.Plan.EnvPath
		d.Plan.SetDriveDefaults(d.env, d.Seed.Hostname, d.address(), &d.problems)
	}
	switch at := d.Get(spec.EnvPath); {
	case !at.IsSet():
	case !path.IsAbs(at.Text) || strings.HasSuffix(at.Text, "/"):
		d.problems.Errorf(at.Pos, "env-path must be the absolute path of a file on the node, not %q", at.Text)
	case d.Plan != nil && path.Clean(at.Text) != d.Plan.EnvPath:
		d.problems.Errorf(at.Pos, "the plan reads its variables from %s, and would miss them in %s", d.Plan.EnvPath,
			at.Text).
			Fix("remove env-path, or change env-file in the plan").Under("env-path-unread")
		d.Seed.EnvPath = path.Clean(at.Text)
	default:
		d.Seed.EnvPath = path.Clean(at.Text)
	}
	if d.Plan != nil {
		j.startKeyReader(d)
	}
	d.Seed.Launcher = d.Plan != nil
	d.Seed.Boothook = d.Plan != nil || len(d.env.Vars()) > 0
}

func (j *Job) readPlan(d *Drive) *plan.Plan {
	setting := d.Get(spec.Plan)
	if name := strings.ToLower(setting.Text); plan.Builtin(name) != nil {
		return j.inputs.plans.get("built-in "+name, &d.problems, func(problems *diag.List) *plan.Plan {
			return plan.Load(name, problems)
		})
	}
	known := len(d.problems)
	loaded := j.inputs.plans.file(&j.inputs, setting, &d.problems, func(name string, raw []byte, problems *diag.List) *plan.Plan {
		return plan.Parse(name, textfile.Clean(raw), problems)
	})
	// A bare word that names no file was probably meant as a built-in plan.
	if len(d.problems) > known && !strings.ContainsAny(setting.Text, "./") && d.problems[known].Pos == setting.Pos {
		d.problems = d.problems[:known]
		d.problems.Errorf(setting.Pos, "there is no plan %q", setting.Text).
			Fix("give a file, or one of %s", strings.Join(plan.Builtins(), ", ")).Suggest(setting.Text, plan.Builtins())
	}
	return loaded
}

func (j *Job) readEnv(d *Drive) *envfile.Env {
	var paths []string
	for _, file := range d.Settings[spec.EnvFile] {
		paths = append(paths, file.Path())
	}
	env := j.inputs.envs.get(strings.Join(paths, "\x00"), &d.problems, func(problems *diag.List) *envfile.Env {
		var env envfile.Env
		for _, file := range d.Settings[spec.EnvFile] {
			if raw, ok := j.inputs.readFile(file, problems); ok {
				env.Parse(file.Path(), raw, problems)
			}
		}
		return &env
	}).Clone()
	for _, setting := range d.Settings[spec.Env] {
		switch {
		case setting.Removed:
			env.Delete(setting.Variable)
		case setting.Variable != "":
			env.Set(setting.Variable, setting.Text, setting.Pos, &d.problems)
		default:
			env.Assign(setting.Text, setting.Pos, &d.problems)
		}
	}
	return env
}

// secretVars lists the variables that hold credentials.
func (d *Drive) secretVars() (secrets []envfile.Var) {
	for _, variable := range d.env.Vars() {
		if secret.Holds(variable.Name, variable.Value) {
			secrets = append(secrets, variable)
		}
	}
	return secrets
}

// forecast walks the plan as the agent will, to find what would stop it, or else the original script.
func (j *Job) forecast(d *Drive, node *model.Node) {
	if d.Plan != nil {
		d.Forecast = d.Plan.Forecast(j.known(d, node), &d.problems)
	}
	drive := mcp.Drive{
		Drive: d.Drive, Root: d.root, Env: d.env, Network: d.network, Forecast: d.Forecast, Node: node,
		Locked: j.Sources.Locked || d.part(spec.Model).Fetched && j.hasLockFile(),
	}
	if d.Guest != nil {
		drive.Guest = *d.Guest
	}
	if d.Plan != nil {
		drive.Keys = j.startKeyReader(d)
		mcp.Check(drive, &d.problems)
	}
	mcp.CheckOriginalScript(drive, d.Seed.Texts(), &d.problems)
}

func (j *Job) hasLockFile() bool {
	_, err := os.Stat(j.sourceOptions().LockFile)
	return err == nil
}

func (j *Job) known(d *Drive, node *model.Node) plan.Known {
	known := plan.Known{Env: d.env, Draft: j.Preview}
	if d.root != nil {
		known.Drive = d.root.FS()
		known.Inventory = func() *pyyaml.Node { return j.fleet().Vars(d.host()) }
	}
	if node != nil {
		known.Pillar, known.Partial = node.Parameters, node.Unchecked != ""
	}
	if d.Guest != nil && d.Guest.Root != nil {
		known.Image = d.Guest.Root
		known.Before = d.changesBeforePlan()
	}
	return known
}
