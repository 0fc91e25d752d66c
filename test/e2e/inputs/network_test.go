//go:build e2e

package inputs

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/network"
	"cfgdrive/test/testkit"
)

type rendered struct {
	Interfaces map[string][]string
	Ifupdown   string
}

// One network in each format: a bond with a VLAN, both address families, routes and DNS.
var networkFiles = []string{"testdata/version2.yaml", "testdata/version1.yaml", "testdata/network_data.json"}

func TestEveryFormatGivesOneNetwork(t *testing.T) {
	want := map[string][]string{
		"ens3":  {"bond-master bond0", "mac 52:54:00:ab:00:01"},
		"ens4":  {"bond-master bond0", "mac 52:54:00:ab:00:02"},
		"bond0": {"bond-miimon 100", "bond-mode active-backup", "mtu 1400"},
		"bond0.30": {
			"0.0.0.0/0 via 192.0.2.1", "192.0.2.10/24", "198.51.100.0/24 via 192.0.2.2 metric 50", "2001:db8::10/64",
			"::/0 via 2001:db8::1",
			"dns 192.0.2.53", "search lab.example", "vlan-raw-device bond0", "vlan_id 30",
		},
	}
	var questions []question
	for _, file := range networkFiles {
		var problems diag.List
		config := network.Load(file, []byte(testkit.ReadFile(t, file)), &problems)
		for _, laidOut := range []layout.Layout{layout.NoCloud, layout.ConfigDrive} {
			packed := config.Pack(laidOut, &problems)
			network.Read(laidOut, "packed "+file, packed, &problems)
			questions = append(questions, question{string(laidOut), packed})
		}
		if len(problems) > 0 {
			t.Error(problems)
		}
	}
	for _, suite := range suites {
		for i, got := range ask[rendered](t, suite, questions) {
			if facts := got.Value.Interfaces["bond0.30"]; i == 0 && suite != "trixie" && len(facts) > 2 {
				facts[2] += " metric 50" // Without netplan, these releases drop the metric of a version 2 route.
			}
			if !reflect.DeepEqual(got.Value.Interfaces, want) || len(got.Warnings) > 0 {
				t.Errorf("%s, %s as %s: got %v %v", suite, networkFiles[i/2], questions[i].Kind, got.Value.Interfaces, got.Warnings)
			}
			// This line needs no net-tools.
			if !strings.Contains(got.Value.Ifupdown, "    gateway 192.0.2.1\n") {
				t.Errorf("%s, %s as %s: no gateway line in\n%s", suite, networkFiles[i/2], questions[i].Kind, got.Value.Ifupdown)
			}
		}
	}
}

func TestNetplansExamplesPass(t *testing.T) {
	paths, _ := filepath.Glob(testkit.Cache("netplan-examples/usr/share/doc/netplan/examples/*.yaml"))
	if len(paths) < 20 {
		t.Fatalf("only %d examples", len(paths))
	}
	for _, path := range paths {
		var problems diag.List
		text := testkit.ReadFile(t, path)
		network.Load(path, []byte(text), &problems).Pack(layout.NoCloud, &problems)
		// netplan assumes the version, but cloud-init needs it.
		if problems.Failed() == strings.Contains(text, "version: 2") {
			t.Errorf("%s: %v", path, problems)
		}
	}
}

func TestFlagsInBothLayouts(t *testing.T) {
	v := func(text string) network.Value { return network.Value{Text: text} }
	var problems diag.List
	config := network.FromFlags(network.Flags{
		IP: v("192.0.2.15,2001:db8::15/64"), Netmask: v("24"), Gateway: v("192.0.2.1,fe80::1"), MAC: v("52-54-00-AB-00-01"),
		MTU: v("9000"), DNS: []network.Value{v("192.0.2.53")},
	}, &problems)
	want := []string{
		"0.0.0.0/0 via 192.0.2.1", "192.0.2.15/24", "2001:db8::15/64", "::/0 via fe80::1", "dns 192.0.2.53",
		"mac 52:54:00:ab:00:01", "mtu 9000",
	}
	questions := []question{
		{"nocloud", config.Pack(layout.NoCloud, &problems)}, {"config-2", config.Pack(layout.ConfigDrive, &problems)},
	}
	testkit.Must(t, problems.Err())
	for _, suite := range suites {
		for i, got := range ask[rendered](t, suite, questions) {
			name := []string{"nic0", "ens3"}[i]
			if !reflect.DeepEqual(got.Value.Interfaces, map[string][]string{name: want}) ||
				!strings.Contains(got.Value.Ifupdown, "    gateway 192.0.2.1\n") { // That line needs no net-tools.
				t.Errorf("%s, %s: got %+v", suite, questions[i].Kind, got)
			}
		}
	}
}
