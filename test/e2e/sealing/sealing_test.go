//go:build e2e

// Package sealing holds sealed drives against the age program, and opens one with the real agent in a sandbox.
package sealing

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cfgdrive/test/sandbox"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// newSite makes three kinds of key, and a tree that fills several parts.
func newSite(t *testing.T) (dir string, build []string) {
	dir = t.TempDir()
	large := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	files := map[string]string{
		"plan.yaml":  `steps: [{name: copy, copy: {from: "{{ drive }}/site", to: "/srv/{{ env.WORD }}"}}]`,
		"site/large": string(large), "site/empty": "", "site/bin/tool": "#!/bin/sh\n",
		"site/ünï/" + strings.Repeat("long", 63): "a long name",
	}
	for i := range 1500 {
		files[fmt.Sprintf("site/small/%d/%d", i%7, i)] = fmt.Sprint(i)
	}
	testkit.WriteFiles(t, dir, files)
	testkit.Run(t, dir, "sh", "-ec", `mkdir site/hollow; ln -s bin/tool site/link
		age-keygen -o age; age-keygen -y age >age.pub
		ssh-keygen -q -N '' -t ed25519 -f ed25519; ssh-keygen -q -N '' -t rsa -b 2048 -f rsa`)
	return dir, strings.Fields(`build --hostname node --plan plan.yaml --add site:site --env WORD=tiger
		--seal-to age.pub --seal-to ed25519.pub --seal-to rsa.pub`)
}

func listing(folder string) string {
	return "cd " + folder + "; find . -mindepth 1 -printf '%y %m %p %l\n' | sort; find . -type f -exec sha256sum {} + | sort"
}

func TestAgeAndTarOpenEveryFormat(t *testing.T) {
	t.Parallel()
	dir, build := newSite(t)
	want := testkit.Run(t, dir, "sh", "-ec", listing("site"))
	for format, identity := range map[string]string{"iso": "age", "vfat": "ed25519", "ironic": "rsa", "dir": "age"} {
		testkit.Cfgdrive(t, dir, append(build, "--format", format, "-o", "drive."+format)...)
		testkit.Cfgdrive(t, dir, "extract", "drive."+format, "closed-"+format)
		testkit.Cfgdrive(t, dir, "extract", "drive."+format, "ours-"+format, "--identity", identity)
		testkit.Run(t, dir, "bash", "-ec", `set -o pipefail; mkdir theirs-$0
			for part in closed-$0/cfgdrive/sealed/*; do age -d -i $1 "$part" | tar -x -C theirs-$0; done`, format, identity)
		for _, folder := range []string{"ours-" + format, "theirs-" + format} {
			if testkit.Run(t, dir, "sh", "-ec", listing(folder+"/site")) != want {
				t.Errorf("%s differs from what was packed", folder)
			}
			if env := testkit.ReadFile(t, dir, folder, "cfgdrive/env"); !strings.Contains(env, "tiger") {
				t.Errorf("the env in %s is %q", folder, env)
			}
		}
	}
}

func TestTheAgentWaitsAndIsUnsealed(t *testing.T) {
	t.Parallel()
	dir, build := newSite(t)
	testkit.Cfgdrive(t, dir, append(build, "--format", "dir", "-o", "drive")...)
	testkit.Run(t, dir, "age-keygen", "-o", "wrong")
	m := sandbox.New(t, "")
	m.Attach("a", filepath.Join(dir, "drive"))
	unseal := func(identity string) string {
		cmd := m.Command("cfgdrive-agent", "unseal")
		cmd.Stdin = strings.NewReader(testkit.ReadFile(t, dir, identity))
		output, err := cmd.CombinedOutput()
		return fmt.Sprint(string(output), err)
	}
	wantIn := func(text, part string) {
		t.Helper()
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
	agent := m.Command("cfgdrive-agent", "run", "--max-wait", "5m")
	agent.Stdout, agent.Stderr = os.Stderr, os.Stderr
	testkit.Must(t, agent.Start())
	for end := time.Now().Add(time.Minute); !m.Has("/run/cfgdrive/waiting") && time.Now().Before(end); {
		time.Sleep(50 * time.Millisecond)
	}
	wantIn(m.Agent(0, "status"), "first boot waiting: the drive is sealed")
	wantIn(m.Agent(0, "status", "--json"), `"state": "waiting"`)
	wantIn(m.Agent(0, "status", "--junit"), `failures="1"`)
	wantIn(unseal("wrong"), "not sealed to this identity\nexit status 1")
	wantIn(unseal("rsa.pub"), "this is a public key")
	wantIn(unseal("rsa"), "follow first boot")
	testkit.Must(t, agent.Wait())
	if m.Shell(listing("/srv/tiger")) != testkit.Run(t, dir, "env", "LC_ALL=C.UTF-8", "sh", "-ec", listing("site")) {
		t.Error("the node's copy differs from what was packed")
	}
}
