package plan

import (
	"bytes"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/python/jinja"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

// Variable is a setting that the plan takes from the env file. As in a shell's ${X:-y}, empty means unset.
type Variable struct {
	Name        string
	Description string       `plan:"description,raw"`
	Type        string       `plan:"type,raw,oneof=text|boolean|integer|address|url|git|proxy|packages|word"`
	Default     *pyyaml.Node `plan:"default,raw"`
	From        string       `plan:"from,raw,oneof=hostname|address|cfg01"` // where the builder finds its value
	Required    bool         `plan:"required,raw"`
	Secret      bool         `plan:"secret,raw"`
	MayBeEmpty  bool         `plan:"may-be-empty,raw"` // an empty value stands, in place of the default

	pos diag.Pos
}

func (p *parser) readVariables(node *pyyaml.Node) {
	if node == nil || !p.expect(node, pyyaml.Map, "`variables`") {
		return
	}
	for _, pair := range node.Pairs {
		v := Variable{Name: pair.Key.Text, pos: pair.Key.Pos}
		if pair.Value.Kind == pyyaml.Map {
			p.decode(pair.Value, &v, "a variable")
		} else if !pair.Value.IsNull() {
			v.Default = pair.Value
		}
		if v.Default != nil {
			if v.Type == "" && v.Default.Kind == pyyaml.Bool {
				v.Type = "boolean"
			}
			var text string
			p.decode(v.Default, &text, "a default")
			if _, err := v.typed(text); err != nil && !isTemplate(v.Default) {
				p.problems.Errorf(v.Default.Pos, "the default of %s %v", v.Name, err)
			}
		}
		p.define(v.Name, pair.Key.Pos)
		p.plan.Variables = append(p.plan.Variables, v)
	}
}

func (v Variable) typed(text string) (*pyyaml.Node, error) {
	switch {
	case v.Type == "boolean":
		value, ok := pyyaml.ParseBool(text)
		if !ok && text != "" {
			return nil, errors.New("must be true or false")
		}
		return pyyaml.NewBool(value), nil
	case text == "":
	case v.Type == "integer":
		value, err := strconv.Atoi(text)
		if err != nil {
			return nil, errors.New("must be a whole number")
		}
		return pyyaml.NewInt(value), nil
	case v.Type == "address" && !isAddress(text):
		return nil, errors.New("must be an IP address, without prefix length, or a host name")
	}
	return pyyaml.NewString(text), nil
}

func isAddress(text string) bool {
	if _, err := netip.ParseAddr(text); err == nil {
		return true
	}
	if strings.Trim(text, "0123456789.") == "" { // A mistyped IPv4 address is no host name.
		return false
	}
	return isIdentifier("_" + strings.NewReplacer(".", "", "-", "").Replace(text))
}

// resolve gives each variable its value in scope. One that has a problem is left empty.
func (p *Plan) resolve(env *envfile.Env, scope jinja.Context, problems *diag.List) {
	d := renderingDecoder(scope, problems)
	for _, v := range p.Variables {
		given, isSet := env.Lookup(v.Name)
		if !isSet || given.Value == "" && !v.MayBeEmpty {
			given.Pos = v.pos
			if v.Default != nil {
				d.decode(v.Default, &given.Value, "a default")
			}
		}
		value, err := v.typed(given.Value)
		if err != nil {
			problems.Errorf(given.Pos, "%s %v", v.Name, err)
			value = pyyaml.NewString("")
		} else if given.Value == "" && v.Required {
			problems.Errorf(v.pos, "the plan needs the variable %s", v.Name).Fix("set it with `env` or `env-file`")
		}
		scope.Vars.Set(v.Name, value)
	}
}

// SetDriveDefaults sets those variables that default to the drive's hostname or address and that env leaves unset.
func (p *Plan) SetDriveDefaults(env *envfile.Env, hostname, address string, problems *diag.List) {
	for _, v := range p.Variables {
		value := map[string]string{"hostname": hostname, "address": address}[v.From]
		if given, _ := env.Lookup(v.Name); given.Value == "" && value != "" {
			env.Set(v.Name, value, v.pos, problems)
		}
	}
}

// SetFromMaster sets those variables that default to their value on the spec's cfg01 drive and that env leaves unset.
// valueOf gives that value, or "" if there is not exactly one.
func (p *Plan) SetFromMaster(env *envfile.Env, valueOf func(name string) string, pos diag.Pos, problems *diag.List) {
	for _, v := range p.Variables {
		if given, _ := env.Lookup(v.Name); v.From != "cfg01" || given.Value != "" {
			continue
		}
		value := valueOf(v.Name)
		if value == "" {
			problems.Errorf(pos, "the plan %s needs %s", p.Name, v.Name).
				Fix("set it with `env` or `env-file`, or put the site's one cfg01 drive in the same spec").Under("no-master")
			continue
		}
		env.Set(v.Name, value, v.pos, problems)
	}
}

func isProxySetting(name string) bool {
	return slices.Contains(proxyVariables, name) || strings.EqualFold(name, "no_proxy")
}

func (p *Plan) declares(name string) bool {
	return slices.ContainsFunc(p.Variables, func(v Variable) bool { return v.Name == name })
}

// warnOfMisspellings looks only at near misses: other variables may be meant for the commands that the plan runs.
func (p *Plan) warnOfMisspellings(env *envfile.Env, problems *diag.List) {
	var names []string
	for _, v := range p.Variables {
		names = append(names, v.Name)
	}
	original := Builtin(p.Name) // This plan may be a copy of an older one.
	for _, given := range env.Vars() {
		switch {
		case p.declares(given.Name), isProxySetting(given.Name):
		case bytes.Contains(original, []byte("\n  "+given.Name+": ")) && given.Name == strings.ToUpper(given.Name):
			problems.Warnf(given.Pos, "this copy of the plan %s has no variable %s", p.Name, given.Name).
				Fix("compare it with what `cfgdrive init --plan %s` writes", p.Name).Under("unknown-variable")
		case diag.Nearest(given.Name, names) != "":
			problems.Warnf(given.Pos, "the plan %s has no variable %s", p.Name, given.Name).
				Suggest(given.Name, names).Under("unknown-variable")
		}
	}
}

// Secrets lists the values that must not be shown: credentials, variables declared secret, and variables that
// look secret or that the plan does not declare, unless they are short, paths, addresses or proxies.
func (p *Plan) Secrets(env *envfile.Env, scope jinja.Context) (secrets []string) {
	for _, given := range env.Vars() {
		secrets = append(secrets, secret.Credentials(given.Name, given.Value)...)
		address, _ := netip.ParseAddr(given.Value)
		plain := len(given.Value) < 6 || address.IsValid() || strings.HasPrefix(given.Value, "/")
		unknown := given.Pos.File != "" && !p.declares(given.Name) && !isProxySetting(given.Name)
		suspect := new(secret.Screen).Value([]string{given.Name}, given.Value) == secret.Hidden
		if (unknown || suspect) && !plain {
			secrets = append(secrets, given.Value)
		}
	}
	for _, v := range p.Variables {
		value := scope.Vars.Get(v.Name).Text
		secrets = append(secrets, secret.Credentials(v.Name, value)...)
		if v.Secret {
			secrets = append(secrets, value)
		}
	}
	return secrets
}
