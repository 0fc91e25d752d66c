package inventory_test

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/ondrive/manifest"
)

func TestVars(t *testing.T) {
	data := inventory.Marshal("b.lab", []inventory.Host{
		{Hostname: "a.lab", Address: "192.0.2.1"},
		{Hostname: "b.lab", Groups: []string{"web", "db", "web", "all"}},
	})
	read, err := inventory.Read(fstest.MapFS{manifest.FleetPath: {Data: data}})
	if err != nil {
		t.Fatal(err)
	}
	vars := read.Vars()
	got := vars.Get("groups").Repr() + vars.Get("group_names").Repr() +
		vars.Get("inventory_hostname_short").Text + vars.Get("hostvars", "a.lab", "ansible_host").Text
	if want := "{'all': ['a.lab', 'b.lab'], 'ungrouped': ['a.lab'], 'db': ['b.lab'], 'web': ['b.lab']}['db', 'web']b192.0.2.1"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	_, err := inventory.Read(fstest.MapFS{manifest.FleetPath: {Data: []byte(`{"format": 2, "hosts": {}}`)}})
	if err == nil || !strings.Contains(err.Error(), "use a newer cfgdrive") {
		t.Errorf("got %v", err)
	}
}

// The file was written by the first release, and must never be made anew.
func TestFormat1OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	got, err := inventory.Read(fstest.MapFS{manifest.FleetPath: {Data: stored}})
	want := &inventory.Inventory{Format: 1, Self: "a.lab", Hosts: []inventory.Host{
		{Hostname: "a.lab", Address: "192.0.2.10", Groups: []string{"web", "db"}},
		{Hostname: "b.lab"},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
