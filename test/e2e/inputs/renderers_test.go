//go:build e2e

package inputs

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/network"
	"cfgdrive/test/sandbox"
	"cfgdrive/test/testkit"
)

// rejections gives, for each file, the programs that reject it and why.
func rejections(t *testing.T, suite string, files []question, programs ...string) (all []map[string]string) {
	t.Helper()
	netplan := testkit.Cache("netplan-examples")
	root := sandbox.New(t, "", unpacked(suite), netplan)
	root.Write(map[string]string{"/root/renderers.py": testkit.ReadFile(t, "renderers.py")})
	input, err := json.Marshal(files)
	testkit.Must(t, err)
	generator := filepath.Join(netplan, "usr/libexec/netplan/generate")
	cmd := root.Command(append([]string{"python3", "-W", "ignore", "/root/renderers.py", generator}, programs...)...)
	cmd.Env = append(cmd.Env, "PYTHONPATH="+unpacked(suite, pythonPath))
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(out, &all))
	if len(all) != len(files) {
		t.Fatalf("%d answers for %d files", len(all), len(files))
	}
	return all
}

// accepted is the file as it is packed, or nil if it draws an error or a warning.
func accepted(text string, laidOut layout.Layout, system *guest.Guest) []byte {
	var problems diag.List
	packed := network.Load("net", []byte(text), &problems).For(system, nil).Pack(laidOut, &problems)
	if problems.Strict().Failed() {
		return nil
	}
	return packed
}

func TestNoRendererRejectsAnAcceptedNetwork(t *testing.T) {
	texts := strings.Split(testkit.ReadFile(t, "testdata/networks.txt"), "\n\n")
	for _, file := range networkFiles {
		texts = append(texts, testkit.ReadFile(t, file))
	}
	for suite, system := range map[string]*guest.Guest{"bullseye": nil, "bookworm": nil, "trixie": {CloudInit: "25.1"}} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			var files []question
			for _, text := range texts {
				before := len(files)
				for _, laidOut := range []layout.Layout{layout.NoCloud, layout.ConfigDrive} {
					if packed := accepted(text, laidOut, system); packed != nil {
						files = append(files, question{string(laidOut), packed})
					}
				}
				if len(files) == before {
					t.Errorf("no layout takes\n%s", text)
				}
			}
			programs := []string{"eni", "netplan", "networkd", "network_manager", "schema"}
			if suite != "bullseye" { // No guest that uses sysconfig has a cloud-init that old.
				programs = append(programs, "sysconfig")
			}
			for i, rejected := range rejections(t, suite, files, programs...) {
				if len(rejected) > 0 {
					t.Errorf("%s\n%q", files[i].Data, rejected)
				}
			}
		})
	}
}

// TestWeAndNetplanAgreeOnEveryValue puts right and wrong values in each place that a line of settings.txt marks.
func TestWeAndNetplanAgreeOnEveryValue(t *testing.T) {
	values := []string{"true", "'no'", "7", "0123456701", "-1", "word", "[word]", "{word: 1}", "{}", "", "192.0.2.9"}
	var written, packed []question
	for line := range strings.Lines(testkit.ReadFile(t, "testdata/settings.txt")) {
		before, rest, _ := strings.Cut(line, "<")
		own, after, _ := strings.Cut(rest, ">")
		for i, value := range append(strings.Split(own, "|"), values...) {
			text := "{version: 2, " + before + value + strings.TrimSpace(after) + "}"
			var problems diag.List
			network.Load("net", []byte(text), &problems)
			if file := accepted(text, layout.NoCloud, nil); file != nil {
				packed = append(packed, question{"nocloud", file})
			} else if i == 0 {
				t.Errorf("%s: %v", text, problems)
			} else {
				written = append(written, question{"nocloud", []byte(text)})
			}
		}
	}
	for i, rejected := range rejections(t, "bookworm", packed, "netplan") {
		if len(rejected) > 0 {
			t.Errorf("we accept %s%s", packed[i].Data, rejected)
		}
	}
	stricter := 0 // netplan leaves some values for networkd to reject.
	for i, rejected := range rejections(t, "bookworm", written, "netplan") {
		if len(rejected) == 0 {
			stricter++
			t.Logf("netplan takes %s", written[i].Data)
		}
	}
	t.Logf("we accept %d and refuse %d, of which netplan takes %d", len(packed), len(written), stricter)
	if stricter > len(written)/5 {
		t.Error("that is too many")
	}
}
