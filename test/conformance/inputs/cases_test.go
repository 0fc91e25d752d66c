//go:build conformance

// Package inputs runs the corpus of real mistakes through the command line.
package inputs

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/network"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var flagOf = map[string]string{
	"user-data": "--user-data", "meta-data": "--meta-data", "vendor-data": "--vendor-data",
	"network-config": "--network-config", "network_data.json": "--network-data", "env": "--env-file",
}

func TestCases(t *testing.T) {
	expects, _ := filepath.Glob(testkit.Corpus(t, "cloud-init/cases/*/expect"))
	if len(expects) == 0 {
		t.Fatal("the corpus has no cases")
	}
	for _, expect := range expects {
		for _, laidOut := range []layout.Layout{layout.NoCloud, layout.ConfigDrive} {
			dir := filepath.Dir(expect)
			t.Run(filepath.Base(dir)+"/"+string(laidOut), func(t *testing.T) { runCase(t, dir, laidOut) })
		}
	}
}

func runCase(t *testing.T, dir string, laidOut layout.Layout) {
	expect, out := strings.Split(testkit.ReadFile(t, dir, "expect"), "\n"), filepath.Join(t.TempDir(), "drive")
	args, given := []string{"--hostname", "lab01", "--layout", string(laidOut), "--format", "dir", "-o", out}, map[string][]byte{}
	for name, flag := range flagOf {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			args, given[flag] = append(args, flag, filepath.Join(dir, name)), data
		}
	}
	for _, command := range []string{"check", "build"} {
		said, err := exec.Command(filepath.Join(testkit.Bin(t), "cfgdrive"), append([]string{command}, args...)...).CombinedOutput()
		_, noOutput := os.Stat(out)
		refused := expect[0] == "refuse"
		if (err != nil) != refused || refused && !bytes.Contains(said, []byte(expect[1])) || (noOutput != nil) != (refused || command == "check") {
			t.Fatalf("%s: want %q, got %v, output %v:\n%s", command, expect, err, noOutput, said)
		}
	}
	if expect[0] == "accept" {
		checkPacked(t, out, laidOut, given)
	}
}

// checkPacked wants the drive's files to be sound as they stand, and to say what the inputs said.
func checkPacked(t *testing.T, drive string, laidOut layout.Layout, given map[string][]byte) {
	var problems diag.List
	packed := []byte(testkit.ReadFile(t, drive, laidOut.Paths().UserData))
	userData := cloudinit.ReadUserData("user-data", packed, &problems)
	clean := bytes.ReplaceAll(bytes.TrimPrefix(given["--user-data"], []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if text := given["--env-file"]; text != nil {
		const show = `; printf '%s|' "$SITE_NAME" "$PASS_HINT"`
		_, encoded, _ := strings.Cut(userData.PartText(0, true), "<<'END_OF_FILE'\n")
		encoded, _, _ = strings.Cut(encoded, "END_OF_FILE")
		got := testkit.Run(t, "", "sh", "-c", `eval "$(echo "$0" | base64 -d)"`+show, encoded)
		if want := testkit.Run(t, "", "sh", "-c", `eval "$(echo "$0" | tr -d '\r')"`+show, string(text)); got != want || userData.PartText(1, true) != string(clean) {
			t.Errorf("the node's shell gets %q, want %q, from\n%s", got, want, packed)
		}
	} else if !bytes.Equal(packed, clean) {
		t.Errorf("user-data is %q, want %q", packed, clean)
	}
	if given["--network-config"] != nil || given["--network-data"] != nil {
		file := testkit.ReadFile(t, drive, laidOut.Paths().Network)
		config := network.Read(laidOut, "network", []byte(file), &problems)
		if len(config.Addresses()) != 1 || config.Addresses()[0].Addr().String() != "192.0.2.10" || !config.Gateway().IsValid() || strings.HasPrefix(file, "network:") {
			t.Errorf("the network is %q, from\n%s", config.Summary(), file)
		}
	}
	testkit.Must(t, problems.Err())
}
