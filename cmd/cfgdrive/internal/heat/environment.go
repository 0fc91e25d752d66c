package heat

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
)

// An environment is all the environment files, with -P on top.
type environment struct {
	parameters map[string]*node // for the top template
	defaults   map[string]*node // for every template
	registry   map[string]string
}

func readEnvironment(options Options, problems *diag.List) *environment {
	env := &environment{parameters: map[string]*node{}, defaults: map[string]*node{}, registry: map[string]string{}}
	for _, path := range options.Environments {
		text, err := textfile.Read(path)
		if problems.Add(diag.Pos{}, err) {
			continue
		}
		root, err := parse(path, string(text))
		if problems.Add(diag.Pos{File: path}, err) ||
			!checkKeys(root, "an environment file",
				"parameters parameter_defaults resource_registry encrypted_param_names event_sinks parameter_merge_strategies",
				problems) {
			continue
		}
		if strategies := root.Get("parameter_merge_strategies"); strategies.Truth() {
			problems.Errorf(strategies.Pos, "parameter_merge_strategies is not supported").
				Fix("write the merged values in one environment file")
		}
		overlay(env.parameters, root, "parameters", problems)
		overlay(env.defaults, root, "parameter_defaults", problems)
		env.register(root.Get("resource_registry"), filepath.Dir(path), problems)
	}
	maps.Copy(env.parameters, readAssignments("-P", options.Parameters, problems))
	return env
}

func overlay(values map[string]*node, root *node, section string, problems *diag.List) {
	checkKeys(root.Get(section), section, "", problems)
	for _, pair := range root.Get(section).Entries() {
		values[pair.Key.Text] = pair.Value
	}
}

func (env *environment) register(registry *node, dir string, problems *diag.List) {
	checkKeys(registry, "resource_registry", "", problems)
	for _, pair := range registry.Entries() {
		switch from, to := pair.Key.Text, pair.Value.StrOrEmpty(); {
		case from == "resources":
			for _, one := range pair.Value.Pairs {
				if slices.ContainsFunc(one.Value.Keys(), func(key string) bool {
					return key != "hooks" && key != "restricted_actions"
				}) {
					problems.Errorf(one.Key.Pos, "a type for one resource alone is not supported").
						Fix("change the type of %s in the template", one.Key.Text)
				}
			}
		case to == "":
			delete(env.registry, from)
		case isTemplateFile(to):
			env.registry[from] = locate(dir, to)
		default:
			env.registry[from] = to
		}
	}
}

// resolve follows the registry from a type to another type, or to a template file. files
// are the templates being read: inside one, the type that leads to it is not mapped again.
func (env *environment) resolve(typeName string, files []string) string {
	for range maxNesting {
		next, longest := env.registry[typeName], -1
		for from, to := range env.registry {
			prefix, wild := strings.CutSuffix(from, "*")
			rest, ok := strings.CutPrefix(typeName, prefix)
			if wild && ok && env.registry[typeName] == "" && len(prefix) > longest {
				next = strings.Replace(to, "*", rest, 1)
				longest = len(prefix)
			}
		}
		if next == "" || slices.Contains(files, next) {
			break
		}
		typeName = next
	}
	return typeName
}

// readAssignments reads a flag's NAME=VALUE arguments. It never quotes one, since it may be a password.
func readAssignments(flag string, assignments []string, problems *diag.List) map[string]*node {
	values := map[string]*node{}
	for i, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok || name == "" {
			problems.Errorf(diag.Pos{File: flag}, "use number %d of this flag is not NAME=VALUE", i+1)
			continue
		}
		values[name] = &node{Kind: pyyaml.String, Text: value, Pos: diag.Pos{File: flag}}
	}
	return values
}

// readKeys maps each key_name, or "" for all, to files of public keys.
func readKeys(arguments []string, problems *diag.List) map[string][]string {
	keys := map[string][]string{}
	for _, argument := range arguments {
		name, path, named := strings.Cut(argument, "=")
		if _, err := os.Stat(argument); err == nil || !named {
			name = ""
			path = argument
		}
		if rest, ok := strings.CutPrefix(path, "~/"); ok { // The shell leaves a tilde after = alone.
			home, _ := os.UserHomeDir()
			path = filepath.Join(home, rest)
		}
		if _, err := textfile.Read(path); !problems.Add(diag.Pos{File: "--ssh-keys"}, err) {
			keys[name] = append(keys[name], path)
		}
	}
	return keys
}
