package heat

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

// imported runs a template that has the given resources, and the hidden parameter secret.
func imported(t *testing.T, resources string, options Options) (*Result, string) {
	t.Helper()
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"stack.yaml": "heat_template_version: wallaby\nparameters: {secret: {type: string, hidden: true, default: hunter2}}\nresources:\n" + resources,
		"inner.yaml": "heat_template_version: wallaby\nparameters: {n: {type: number}}\noutputs: {n: {value: {get_param: n}}}",
	})
	options.Template = filepath.Join(dir, "stack.yaml")
	options.Subnet = "192.0.2.0/24"
	var problems diag.List
	return Import(options, &problems), problems.Error()
}

func server(name, properties string) string {
	return "  " + name + ": {type: 'OS::Nova::Server', properties: {user_data_format: RAW, " + properties + "}}\n"
}

func printing(value string) string {
	return server("s", "user_data: {str_replace: {template: V, params: {V: "+value+"}}}")
}

func group(count int, properties string) string {
	return fmt.Sprintf("  g: {type: 'OS::Heat::ResourceGroup', properties: {count: %d, resource_def: {type: 'OS::Nova::Server', properties: {%s}}}}\n", count, properties)
}

func TestUserData(t *testing.T) {
	const volume = "  v: {type: 'OS::Cinder::Volume'}\n"
	for resources, want := range map[string]string{
		printing("{get_attr: [g, first_address]}") + group(2, ""):                                      `^\["192.0.2.11", "192.0.2.12"\]$`,
		printing("{get_attr: [g, attributes, name]}") + group(1, "name: n%index%"):                     `^\{"0": "n0"\}$`,
		printing("{get_attr: [g, resource.1.addresses, lab, 0, addr]}") + group(2, ""):                 `^192.0.2.12$`,
		printing("{get_attr: [b, first_address]}") + server("b", "networks: [{fixed_ip: 192.0.2.7}]"):  `^192.0.2.7$`,
		printing("{get_attr: [vip, fixed_ips, 0, ip_address]}") + "  vip: {type: 'OS::Neutron::Port'}": `^192.0.2.11$`,
		printing("{get_attr: [i, n]}") + "  i: {type: inner.yaml, properties: {n: '07'}}":              `^7$`,
		printing("[{if: [false, a]}, {k: {if: [false, a]}, l: {if: [true, b]}}]"):                      `^\[\{"l": "b"\}\]$`,
		printing("{get_resource: v}") + volume:                                                         `^given$`,
		printing("[{get_resource: r}, {get_attr: [r, value]}]") +
			"  r: {type: 'OS::Heat::RandomString', properties: {length: 9, character_classes: [{class: digits}]}}": `^\["\d{9}", "\d{9}"\]$`,
		printing("{get_attr: [i, outputs, o]}") +
			`  i: {type: 'OS::Heat::Stack', properties: {template: '{"heat_template_version": "pike", "outputs": {"o": {"value": 1e3}}}'}}`: `^1000.0$`,
		server("s", "user_data: {get_resource: m}") +
			"  m: {type: 'OS::Heat::MultipartMime', properties: {parts: [{config: {get_resource: in}, type: multipart}]}}\n" +
			"  in: {type: 'OS::Heat::MultipartMime', properties: {parts: [{config: é, subtype: x-shellscript}]}}": `^[^\n]*\nMIME[^\n]*\n\n--[=\d]+\nContent-Type: text/x-shellscript;.*\n.*\n.*base64\n\nw6k=\n\n--[=\d]+--\n$`,
	} {
		result, problems := imported(t, resources, Options{Attributes: []string{"v=given"}})
		if result == nil {
			t.Errorf("%s\n%s", resources, problems)
		} else if got := result.Servers[0].UserData; !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s\ngot %q, want %s", resources, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	doubling := func(step string) string {
		text := printing("{get_attr: [v60, value]}") + "  v0: {type: 'OS::Heat::Value', properties: {value: ab}}\n"
		for i := range 60 {
			text += fmt.Sprintf("  v%d: {type: 'OS::Heat::Value', properties: {value: %s}}\n", i+1,
				strings.ReplaceAll(step, "OLD", fmt.Sprintf("{get_attr: [v%d, value]}", i)))
		}
		return text
	}
	const floating = "  f: {type: 'OS::Neutron::FloatingIP'}\n"
	for resources, want := range map[string]string{
		printing("{get_attr: [f, floating_ip_address]}") + floating:                           "--attr f.floating_ip_address=VALUE",
		printing("{digest: [md5, {get_resource: f}]}") + floating:                             "needs the id of f",
		printing("{yaql: {expression: $.data}}"):                                              "yaql",
		printing("{get_attr: [s, first_addrss]}"):                                             `did you mean "first_address"`,
		printing("{get_file: 'https://example.test/a'}"):                                      "fetches nothing",
		printing("{get_file: {get_param: secret}}"):                                           "******: no such file",
		printing("{get_resource: off}") + "  off: {type: 'OS::Heat::None', condition: false}": "left out by its condition",
		server("s", "userdata: a"):                                                            `did you mean "user_data"`,
		server("s", "name: {get_attr: [s, name]}"):                                            "circular dependency",
		server("s", "") + "  i: {type: inner.yaml, properties: {n: {get_param: secret}}}":     "Parameter 'n' is invalid: the value is not a number",
		"  s: {type: 'OS::Nova::Sever'}":                                                      `did you mean "OS::Nova::Server"`,
		"  s: {type: stack.yaml}":                                                             "nested deeper than the limit",
		floating:                                                                              "no drive to make",
		group(1e9, ""):                                                                        "from 0 to 10000",
		doubling("[OLD, OLD]"):                                                                "limit",
		doubling("{list_join: ['', [OLD, OLD]]}"):                                             "limit",
		"  g: {type: 'OS::Heat::ResourceGroup', properties: {count: 9000, resource_def: {type: stack.yaml}}}": "limit",
	} {
		result, problems := imported(t, resources, Options{})
		if result != nil || !strings.Contains(problems, want) || strings.Contains(problems, "hunter2") {
			t.Errorf("%.400s\nwant %q in:\n%.600s", resources, want, problems)
		}
	}
}

func TestNames(t *testing.T) {
	result, problems := imported(t,
		group(2, "name: web")+server("a", "name: ../../Etc/x y")+server("b", "name: {get_param: secret}"), Options{})
	var got []string
	for _, s := range result.Servers {
		got = append(got, s.Name+"="+s.Hostname)
	}
	if fmt.Sprint(got) != "[web=web web_1=web-1 _.._Etc_x_y=etcx-y b=b]" || strings.Contains(problems, "hunter2") {
		t.Error(got, problems)
	}
	// A password that is a common word must not change a name that merely holds it.
	result, _ = imported(t, server("a", "name: admin-node"), Options{Parameters: []string{"secret=admin"}})
	if result.Servers[0].Name != "admin-node" {
		t.Error(result.Servers[0].Name)
	}
}
