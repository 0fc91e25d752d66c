package heat

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

// importedFiles imports stack.yaml from among files, with env.yaml as its environment if there is one.
func importedFiles(t *testing.T, files map[string]string, options Options) (*Result, string) {
	t.Helper()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, files)
	options.Template = filepath.Join(dir, "stack.yaml")
	if options.Subnet == "" {
		options.Subnet = "192.0.2.0/24"
	}
	if files["env.yaml"] != "" {
		options.Environments = []string{filepath.Join(dir, "env.yaml")}
	}
	var problems diag.List
	result := Import(options, &problems)
	return result, problems.Error()
}

// wantUserData checks the first server's user-data or, if want starts with "error: ", the refusal.
func wantUserData(t *testing.T, files map[string]string, options Options, want string) {
	t.Helper()
	result, problems := importedFiles(t, files, options)
	refusal, isRefusal := strings.CutPrefix(want, "error: ")
	switch {
	case isRefusal && (result != nil || !strings.Contains(problems, refusal)):
		t.Errorf("%v\nwant the error %q, got %q", files, refusal, problems)
	case !isRefusal && result == nil:
		t.Errorf("%v\n%s", files, problems)
	case !isRefusal && result.Servers[0].UserData != want:
		t.Errorf("%v\ngot  %q\nwant %q", files, result.Servers[0].UserData, want)
	}
}

func stackOf(version, sections, resources string) map[string]string {
	return map[string]string{"stack.yaml": "heat_template_version: " + version + "\n" + sections + "\nresources:\n" + resources}
}

func TestFunctions(t *testing.T) {
	const loops = `for_each: {A: [x, z], B: ["1", "2"]}`
	for _, c := range [][2]string{
		{`{map_merge: [{a: 1, b: {c: 1}}, null, {b: {d: 2}}]}`, `{"a": 1, "b": {"d": 2}}`},
		{`{map_merge: [{a: 1}, [b]]}`, "error: each item of which is a map"},
		{`{map_replace: [{a: 1, b: x}, {keys: {a: c}, values: {x: z}}]}`, `{"b": "z", "c": 1}`},
		{`{map_replace: [{a: 1, b: x}, {keys: {a: b}}]}`, "error: the new key b collides"},
		{`{map_replace: [{a: 1}]}`, "error: it takes [map, {keys"},
		{`{list_concat: [[1], null, [1, 2]]}`, `[1, 1, 2]`},
		{`{list_concat_unique: [[1, a], [1.0, 2, a]]}`, `[1, "a", 2]`},
		{`{filter: [[1, a], [1, 2, a, b]]}`, `[2, "b"]`},
		{`{filter: [a, [a]]}`, "error: it takes [values to drop, list]"},
		{`[{contains: [a, [a]]}, {contains: [1, ["1"]]}, {contains: [b, abc]}]`, `[true, false, true]`},
		{`{contains: [a]}`, "error: it takes [value, list]"},
		{`{repeat: {` + loops + `, template: AB}}`, `["x1", "x2", "z1", "z2"]`},
		{`{repeat: {` + loops + `, template: {kA: B}, permutations: false}}`, `[{"kx": "1"}, {"kz": "2"}]`},
		{`{repeat: {for_each: {A: {p: 1, q: 2}}, template: A}}`, `["p", "q"]`},
		{`{repeat: {for_each: {A: [1]}, template: A}}`, "error: quote numbers"},
		{`{repeat: {for_each: {A: x}, template: A}}`, "error: must be lists"},
		{`{repeat: {for_each: {A: [x], B: []}, template: A, permutations: false}}`, "error: equally long"},
		{`{repeat: {template: A}}`, "error: it takes a template, and for_each"},

		{`{str_replace: {template: "$a $ab", params: {$a: $ab, $ab: 1.50}}}`, "$ab 1.5"},
		{`{str_replace: {template: a}}`, "error: it takes a template"},
		{`{str_replace: {template: a, params: {1: b}}}`, "error: the keys of params must be text"},
		{`{str_replace_strict: {template: a, params: {b: c}}}`, "error: the param b is not in the template"},
		{`{str_replace_vstrict: {template: a, params: {a: ""}}}`, "error: the param a is empty"},
		{`{list_join: [",", [a, null], [{b: é}]]}`, `a,,{"b": "\u00e9"}`},
		{`{list_join: [",", [a, 1]]}`, "error: items to join must be text"},
		{`{list_join: [",", text]}`, "error: it joins lists"},
		{`{str_split: [",", "a,,b"]}`, `["a", "", "b"]`},
		{`{str_split: [",", "a,b", 1]}`, "b"},
		{`{str_split: [",", "a,b", 2]}`, "error: between 0 and 1"},
		{`{str_split: [","]}`, "error: it takes [delimiter, text]"},
		{`{digest: [MD5, a]}`, "0cc175b9c0f1b6a831c399e269772661"},
		{`{digest: [none, a]}`, "error: the algorithms are"},
		{`{digest: [md5, €]}`, "error: must fit Latin-1"},
		{
			`{make_url: {scheme: https, username: "a b", password: "p@", host: "::1", port: 8443, ` +
				`path: "x y/z", query: {q: "a b/c"}, fragment: f}}`,
			"https://a%20b:p%40@[::1]:8443/x%20y/z?q=a+b/c#f",
		},
		{`{make_url: {host: a, port: 70000}}`, "error: between 1 and 65535"},
		{`{make_url: {hots: a}}`, `error: unknown key "hots"`},

		{`{if: [{equals: [3, 3.0]}, a, {get_param: missing}]}`, "a"},
		{`{if: [{equals: [3, "3"]}, a, b]}`, "b"},
		{`{if: [{and: [true, {or: [false, {not: false}]}]}, a, b]}`, "a"},
		{`{if: [{and: [true, false]}, a, b]}`, "b"},
		{`{if: [named, a, b]}`, "b"},
		{`{if: [unheard, a, b]}`, "error: unheard"},
		{`{get_param: missing}`, `error: there is no parameter "missing"`},
		{`{get_param: OS::stack_name}`, "stack"},
		{`{get_resource: nobody}`, `error: there is no resource "nobody"`},
	} {
		wantUserData(t, stackOf("wallaby", "conditions: {named: {not: true}}", printing(c[0])), Options{}, c[1])
	}
}

func TestFunctionsOfCloudFormation(t *testing.T) {
	for _, c := range [][2]string{
		{`{"Fn::Join": ["-", {"Fn::Split": [",", "a,b"]}]}`, "a-b"},
		{`{"Fn::Select": [1, [a, b]]}`, "b"},
		{`{"Fn::Select": [k, '{"k": "v"}']}`, "v"},
		{`{"Fn::Select": [5, [a]]}`, ""},
		{`{"Fn::Select": [0, text]}`, "error: it selects from a list"},
		{`{"Fn::Replace": [{a: b}, aa]}`, "bb"},
		{`{"Fn::Base64": a}`, "a"},
		{`{Ref: p}`, "given"},
		{`{"Fn::GetAZs": ""}`, "error: Fn::GetAZs"},
	} {
		wantUserData(t, stackOf("2013-05-23", "parameters: {p: {type: string, default: given}}", printing(c[0])), Options{}, c[1])
	}
}

func TestParameters(t *testing.T) {
	for _, c := range []struct{ schema, given, want string }{
		{"number", " 007 ", "7"},
		{"number", "1.50", "1.5"},
		{"number", "0x7", "error: 0x7 is not a number"},
		{"boolean", "Off", "False"},
		{"boolean", "7", "error: is not a boolean"},
		{"json", `{"b": 1.0, "a": [null]}`, `{"a": [null], "b": 1.0}`},
		{"json", "{", "error: is not valid JSON"},
		{"comma_delimited_list", "a, b", `["a", " b"]`},
		{"text", "a", "error: needs a type"},
		{"number, constraints: [{range: {min: 1, max: 7}}]", "7", "7"},
		{"number, constraints: [{range: {min: 1}}]", "0", "error: 0 is out of range (min: 1, max: None)"},
		{"number, constraints: [{modulo: {step: 2, offset: 1}}]", "4", "error: not a multiple of 2 with an offset of 1"},
		{"number, constraints: [{allowed_values: ['7', 1.5]}]", "007", "7"},
		{"number, default: 9, constraints: [{range: {max: 8}}]", "1", "error: 9 is out of range"},
		{"string, constraints: [{length: {min: 2}}]", "é", "error: the length of é is out of range"},
		{"string, constraints: [{length: {min: 2}, description: Too short}]", "a", "error: is invalid: Too short"},
		{"string, constraints: [{allowed_pattern: 'a+'}]", "aa", "aa"},
		{"string, constraints: [{allowed_pattern: 'a+'}]", "aab", "error: does not match pattern"},
		{"string, constraints: [{range: {min: 1}}]", "a", "error: does not apply to a string"},
		{"string, constraints: {length: 1}", "a", "error: must be a list"},
		{"comma_delimited_list, constraints: [{allowed_values: [a, b]}]", "a,c", `error: not an allowed value ["a", "b"]`},
	} {
		files := stackOf("rocky", "parameters: {p: {type: "+c.schema+"}}", printing("{get_param: p}"))
		wantUserData(t, files, Options{Parameters: []string{"p=" + c.given}}, c.want)
	}
}

func TestEnvironment(t *testing.T) {
	const registry = "resource_registry: {'My::*': 'OS::Heat::*', Inner: inner.yaml}\n"
	const resources = "  v: {type: 'My::Value', properties: {value: {get_param: p}}}\n  i: {type: Inner}\n"
	for _, c := range []struct{ environment, assignment, want string }{
		{registry + "parameter_defaults: {p: low}", "", `["low", "low"]`},
		{registry + "parameter_defaults: {p: low}\nparameters: {p: top}", "", `["top", "low"]`},
		{registry + "parameter_defaults: {p: low}\nparameters: {p: top}", "p=flag", `["flag", "low"]`},
		{registry + "parameters: {p: top}", "", "error: i gives no value for the parameter p"},
		{registry, "", "error: the parameter p was not provided"},
		{registry, "q=1", "error: the parameter q is not defined"},
		{registry, "p", "error: is not NAME=VALUE"},
		{"parameter: {}", "", `error: did you mean "parameters"`},
		{"parameter_merge_strategies: {p: merge}", "", "error: parameter_merge_strategies is not supported"},
		{"resource_registry: {resources: {v: {A: B}}}", "", "error: a type for one resource alone"},
	} {
		const parameters = "parameters: {p: {type: string}}"
		files := stackOf("rocky", parameters, printing("[{get_attr: [v, value]}, {get_attr: [i, p]}]")+resources)
		files["inner.yaml"] = "heat_template_version: rocky\n" + parameters + "\noutputs: {p: {value: {get_param: p}}}"
		files["env.yaml"] = c.environment
		wantUserData(t, files, Options{Parameters: strings.Fields(c.assignment)}, c.want)
	}
}

func TestConfigs(t *testing.T) {
	for _, c := range [][2]string{
		{"CloudConfig, properties: {cloud_config: {z: 'no', a: [1]}}", "#cloud-config\na:\n- 1\nz: 'no'\n"},
		{"CloudConfig, properties: {cloud_config: [a]}", "error: must be a map"},
		{"SoftwareConfig, properties: {config: {get_file: run.sh}}", "#!/bin/sh\n"},
		{"MultipartMime, properties: {parts: a}", "error: must be a list"},
		{"MultipartMime, properties: {parts: [{filename: a}]}", "error: has no config"},
		{`MultipartMime, properties: {parts: [{config: a, filename: "a\nb"}]}`, "error: does not fit a MIME header"},
		{"MultipartMime, properties: {parts: [{config: a, type: multipart}]}", "error: remove its type"},
	} {
		files := stackOf("rocky", "", server("s", "user_data: {get_resource: c}")+"  c: {type: OS::Heat::"+c[0]+"}")
		files["run.sh"] = "#!/bin/sh\n"
		wantUserData(t, files, Options{}, c[1])
	}
}

func TestAttributes(t *testing.T) {
	const scaling = "  g: {type: 'OS::Heat::AutoScalingGroup', properties: {min_size: 2, resource: {type: inner.yaml}}}\n"
	const thinned = "  g: {type: 'OS::Heat::ResourceGroup', properties: {count: 2, removal_policies: [{resource_list: ['0']}], " +
		"resource_def: {type: inner.yaml, properties: {p: 'n%index%'}}}}\n"
	const nested = "  i: {type: inner.yaml}\n"
	const attached = "  b: {type: 'OS::Nova::Server', properties: {networks: [{network: lab, port: {get_resource: p}}]}}\n" +
		"  p: {type: 'OS::Neutron::Port', properties: {fixed_ips: [{ip_address: 192.0.2.7}]}}\n"
	const pair = "  k: {type: 'OS::Nova::KeyPair', properties: {name: ops, public_key: KEY}}\n"
	for _, c := range []struct{ value, resources, want string }{
		{"{get_attr: [g, current_size]}", scaling, "2"},
		{"{get_attr: [g, outputs, p]}", scaling, `{"0": "usual", "1": "usual"}`},
		{"{get_attr: [g, p]}", thinned, `["n1", "n2"]`},
		{"{get_attr: [g, resource.7.p]}", thinned, "error: g has no member 7"},
		{"{get_attr: [g]}", thinned, "error: needs the name of an attribute"},
		{"{get_attr: [i]}", nested, `{"p": "usual"}`},
		{"{get_attr: [i, q]}", nested, "error: i has no output q"},
		{"{get_attr: [b, networks]}", attached, `{"lab": ["192.0.2.7"]}`},
		{"[{get_resource: k}, {get_attr: [k, public_key]}]", pair, `["ops", "KEY"]`},
		{"{get_attr: [v, value]}", "  v: {type: 'OS::Heat::Value', properties: {type: number, value: '07'}}", "7"},
		{"{get_attr: [v, value]}", "  v: {type: 'OS::Heat::Value', properties: {type: number, value: a}}", "error: not a number"},
	} {
		files := stackOf("rocky", "", printing(c.value)+c.resources)
		files["inner.yaml"] = "heat_template_version: rocky\nparameters: {p: {type: string, default: usual}}\n" +
			"outputs: {p: {value: {get_param: p}}}"
		wantUserData(t, files, Options{}, c.want)
	}
}

func TestTheVersionDecidesWhatATemplateMayUse(t *testing.T) {
	for _, c := range []struct{ version, sections, value, want string }{
		{"2015-10-15", "", "{map_merge: [{a: 1}]}", `{"map_merge": [{"a": 1}]}`},
		{"rocky", "", `{"Fn::Join": ["", [a]]}`, "error: Fn::Join was removed"},
		{"rocky", "", "{if: [true, a]}", "error: if takes [condition, value if true, value if false]"},
		{"2015-10-15", "conditions: {c: true}", "a", "error: conditions need heat_template_version"},
		{"2099-01-01", "", "a", "error: unknown heat_template_version"},
	} {
		wantUserData(t, stackOf(c.version, c.sections, printing(c.value)), Options{}, c.want)
	}
}

func TestSubnet(t *testing.T) {
	files := stackOf("rocky", "", printing("{get_attr: [s, first_address]}"))
	for want, options := range map[string]Options{
		"192.0.2.11":                    {Gateway: "192.0.2.10"},
		"2001:db8::a":                   {Subnet: "2001:db8::/64"},
		"error: is not a subnet":        {Subnet: "192.0.2.0"},
		"error: is too small":           {Subnet: "192.0.2.0/29"},
		"error: is not an address in":   {Gateway: "198.51.100.1"},
		"error: --dns-nameservers: err": {Nameservers: []string{"192.0.2.53,dns"}},
	} {
		wantUserData(t, files, options, want)
	}
}

// Ids reach user-data, so an import must give the same ones in every release.
func TestIDsNeverChange(t *testing.T) {
	if got := idOf("a"); got != "ca978112-ca1b-bdca-fac2-31b39a23dc4d" {
		t.Error(got)
	}
}
