//go:build e2e

package inputs

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/network"
	"cfgdrive/test/testkit"
)

type consumed struct {
	Config  map[string]any
	Scripts []string
}

// These examples do not do what they show if they are used whole: they list alternatives
// under one repeated key, or have a slip that a later release mended.
var mistakesInExamples = map[string]string{
	"bullseye cloud-config-add-apt-repos.txt":      `"apt" is already set`,
	"bookworm cloud-config-add-apt-repos.txt":      `"apt" is already set`,
	"trixie cloud-config-add-apt-repos.txt":        `"apt" is already set`,
	"bullseye cloud-config-disk-setup.txt":         `is already set|layout cannot be "auto"`,
	"bookworm cloud-config-disk-setup.txt":         `is already set`,
	"trixie cloud-config-disk-setup.txt":           `is already set`,
	"bullseye cloud-config-chef.txt":               `apt.sources.NAME must be a map`,
	"bookworm cloud-config-ansible-controller.txt": `unknown key "packages_up`,
	"bookworm cloud-config-ansible-pull.txt":       `unknown key "packages_up`,
}

func TestEveryExamplePasses(t *testing.T) {
	for _, suite := range suites {
		paths, _ := filepath.Glob(unpacked(suite, "usr/share/doc/cloud-init/examples/*.*"))
		if len(paths) < 30 {
			t.Fatalf("%s has only %d examples", suite, len(paths))
		}
		for _, path := range paths {
			data := readPlain(t, path)
			name := filepath.Base(path)
			var problems diag.List
			switch {
			case strings.HasPrefix(name, "kernel-"): // prose
			case strings.HasPrefix(name, "network-"):
				network.Load(name, data, &problems).Pack(layout.NoCloud, &problems)
			default:
				(&cloudinit.Seed{UserData: []*cloudinit.UserData{cloudinit.LoadUserData(name, data, &problems)}}).Check(&problems)
			}
			mistake := mistakesInExamples[suite+" "+strings.TrimSuffix(name, ".gz")]
			if mistake != "" && !problems.Failed() {
				t.Errorf("%s: %s passed, although it has a mistake: %s", suite, name, mistake)
			}
			for _, problem := range problems {
				if problem.Severity == diag.Error && (mistake == "" || !regexp.MustCompile(mistake).MatchString(problem.Message)) {
					t.Errorf("%s: %v", suite, problem)
				}
			}
		}
	}
}

func readPlain(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	if strings.HasSuffix(path, ".gz") {
		reader, err := gzip.NewReader(bytes.NewReader(data))
		testkit.Must(t, err)
		data, err = io.ReadAll(reader)
		testkit.Must(t, err)
	}
	return data
}

func pack(t *testing.T, seed cloudinit.Seed, hook []byte, files ...string) (packed, merged []byte, problems diag.List) {
	for i, text := range files {
		file := cloudinit.LoadUserDataFor(seed.Guest, fmt.Sprint("file", i), []byte(text), &problems)
		seed.UserData = append(seed.UserData, file)
	}
	seed.Check(&problems)
	if problems.Failed() {
		return nil, nil, problems
	}
	packed, err := seed.PackUserData([]byte("salt"), hook)
	testkit.Must(t, err)
	merged, err = seed.Merged()
	testkit.Must(t, err)
	return packed, merged, problems
}

func multipart(parts ...string) string {
	return "Content-Type: multipart/mixed; boundary=//\nMIME-Version: 1.0\n\n--//\n" + strings.Join(parts, "\n--//\n") +
		"\n--//--\n"
}

// What cloud-init makes of each packed drive is spelt out here, not taken from our own merger.
func TestCloudInitGetsWhatWasMeant(t *testing.T) {
	const head, docsRule = "#cloud-config\n", "merge_how: [{name: list, settings: [append]}, {name: dict, settings: [no_replace, recurse_list]}]\n"
	cases := []struct {
		files   []string
		config  string
		scripts []string
	}{
		{[]string{
			head + "runcmd: [a]\ntimezone: A\nntp: {servers: [a]}",
			head + "runcmd: [b]\ntimezone: B\nntp: {servers: [b], enabled: no}", head + "runcmd: [c]",
		},
			`{"runcmd":["a","b","c"],"timezone":"B","ntp":{"servers":["a","b"],"enabled":false}}`, nil},
		{[]string{head + "runcmd: [a]", head + "runcmd:\ntimezone: B"}, `{"runcmd":["a"],"timezone":"B"}`, nil},
		{[]string{head + docsRule + "runcmd: [a]", head + docsRule + "runcmd: [b]"}, `{"runcmd":["a","b"]}`, nil},
		{
			[]string{head + "runcmd: [a]", `#cloud-config-jsonp` + "\n" + `[{"op":"add","path":"/runcmd/0","value":"z"}]`},
			`{"runcmd":["z","a"]}`, nil,
		},
		{
			[]string{
				head + "runcmd: [a]",
				"## template: jinja\n" + head + "{% if true %}\nruncmd: [{{ v1.local_hostname }}]\n{% endif %}\n",
			}, `{"runcmd":["a","node1"]}`, nil,
		},
		{[]string{"\ufeff#cloud-config\r\nfinal_message: |\r\n  grüß\r\n  dich"}, `{"final_message":"grüß\ndich\n"}`, nil},
		{
			[]string{multipart("Content-Type: text/cloud-config\n\nfinal_message: grüß", "\n#!/bin/sh\necho é")},
			`{"final_message":"grüß"}`, []string{"#!/bin/sh\necho é"},
		},
		{
			[]string{"#!/bin/sh\necho 'MIME-Version: 1.0 é' | mail\n"}, `{}`,
			[]string{"#!/bin/sh\necho 'MIME-Version: 1.0 é' | mail\n"},
		},
		{
			[]string{multipart("\n"+head+"runcmd: [lost]", "\n"+head+"runcmd: [a]"), head + "runcmd: [b]"},
			`{"runcmd":["a","b"]}`, nil,
		},
		{[]string{
			"#!/bin/sh\none", "#cloud-config-archive\n- \"#!/bin/sh\\ntwo\"\n- content: 'timezone: A'", "#!/bin/sh\nthree",
		},
			`{"timezone":"A"}`, []string{"#!/bin/sh\none", "#!/bin/sh\ntwo", "#!/bin/sh\nthree"}},
	}
	var questions []question
	for _, c := range cases {
		for _, hook := range [][]byte{nil, []byte("#cloud-boothook\n#!/bin/sh\n")} {
			packed, _, problems := pack(t, cloudinit.Seed{}, hook, c.files...)
			testkit.Must(t, problems.Err())
			questions = append(questions, question{"user-data", packed})
		}
	}
	for _, suite := range suites {
		for i, got := range ask[consumed](t, suite, questions) {
			var want map[string]any
			testkit.Must(t, json.Unmarshal([]byte(cases[i/2].config), &want))
			if !reflect.DeepEqual(got.Value.Config, want) || !slices.Equal(got.Value.Scripts, cases[i/2].scripts) ||
				len(got.Warnings) > 0 {
				t.Errorf("%s, %q: got %+v", suite, cases[i/2].files, got)
			}
		}
	}
}

func randomConfig(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	n := fmt.Sprint(random.IntN(100))
	return "#cloud-config\nfinal_message: é" + n + "\n" +
		pick("", "runcmd: [x"+n+", [y, z]]\n", "runcmd: [x"+n+"]\n", "runcmd:\n") +
		pick("", "ntp:\n", "ntp: {servers: [s"+n+"]}\n",
			"ntp: {enabled: "+pick("yes", "no")+", pools: [p"+n+"], servers: [t]}\n") +
		pick("", "users: [default, {name: u"+n+"}]\n") +
		pick("", "salt_minion: {conf: {a: {b: ["+n+"], c: t"+n+"}}}\n", "salt_minion: {conf: {a: {d: "+n+", c: ~}}}\n") +
		pick("", "", "", "", "merge_how: "+randomRule(random)+"\n")
}

func randomRule(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	return pick("list(append)+", "list(prepend)+",
		"list()+", "list(no_replace)+", "list(recurse_list,recurse_dict,recurse_str)+", "") +
		pick("dict(replace)", "dict(no_replace,recurse_list)",
			"dict(recurse_array,recurse_str)", "dict(allow_delete)") + pick("+str()", "+str(append)", "")
}

func TestMergedIsWhatCloudInitSees(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 1))
	var packed, shown []question
	for len(packed) < 150 {
		files := make([]string, 1+random.IntN(3))
		for i := range files {
			files[i] = randomConfig(random)
			if random.IntN(4) == 0 {
				files[i] = multipart("\n"+files[i], "\n"+randomConfig(random),
					"Merge-Type: "+randomRule(random)+"\n\n"+randomConfig(random))
			}
		}
		var seed cloudinit.Seed
		if random.IntN(2) == 0 {
			seed.User = &cloudinit.User{Name: "ops"}
		}
		if data, merged, problems := pack(t, seed, nil, files...); !problems.Failed() {
			packed = append(packed, question{"user-data", data})
			shown = append(shown, question{"yaml", merged})
		}
	}
	want := ask[map[string]any](t, suites[0], shown)
	for _, suite := range suites {
		for i, got := range ask[consumed](t, suite, packed) {
			if !reflect.DeepEqual(got.Value.Config, want[i].Value) || len(got.Warnings) > 0 {
				t.Fatalf("%s: cloud-init has %v, we show %v, for\n%s", suite, got, want[i].Value, packed[i].Data)
			}
		}
	}
}

func TestVendorDataForConfigDrive(t *testing.T) {
	var questions []question
	for _, text := range []string{
		"#cloud-config\nfinal_message: É\n", `"#cloud-config\nfinal_message: É"`,
		`{"cloud-init": ["#cloud-config\nfinal_message: É"]}`,
	} {
		seed := cloudinit.Seed{
			Layout: layout.ConfigDrive, VendorData: cloudinit.LoadVendorData("vendor", []byte(text), new(diag.List)),
		}
		packed, err := seed.PackVendorData()
		testkit.Must(t, err)
		questions = append(questions, question{"vendor_data.json", packed})
	}
	for i, got := range ask[consumed](t, "bookworm", questions) {
		if got.Value.Config["final_message"] != "É" {
			t.Errorf("%s gave %+v", questions[i].Data, got)
		}
	}
}

func TestPasswordHashIsOpenSSLs(t *testing.T) {
	const password = "pä$s 'word'"
	packed, _, _ := pack(t, cloudinit.Seed{User: &cloudinit.User{Name: "ops", Password: password}}, nil)
	_, rest, _ := strings.Cut(string(packed), "passwd: $6$")
	salt, _, _ := strings.Cut(rest, "$")
	want := testkit.Run(t, "", "openssl", "passwd", "-6", "-salt", salt, password)
	if len(salt) != 16 || !strings.Contains(string(packed), want) {
		t.Errorf("want %s in\n%s", want, packed)
	}
}
