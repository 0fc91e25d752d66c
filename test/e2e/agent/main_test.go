//go:build e2e

// Package agent tests the real agent in sandboxes, against stand-ins.
package agent

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/sandbox"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	envPath  = "/etc/cloud/master_environment_override"
	doneFlag = "/var/log/mcp/.bootstrap_done"
	logPath  = "/var/log/cfgdrive-agent.log"
	disc     = script.DiscsDir + "/sr0"
	settings = "SALT_MASTER_MINION_ID=cfg01.lab.test\nSALT_MASTER_DEPLOY_IP=192.0.2.15\nMCP_SALT_REPO_URL=http://" + script.Address + "/\n"
)

var fullPillar = json.RawMessage(`{
	"docker": {"swarm": {"advertise_addr": "192.0.2.15"}, "client": {"enabled": true}},
	"jenkins": {"client": {"enabled": true}},
	"postgresql": {"server": {"enabled": true}},
	"maas": {"cluster": {"enabled": true}, "region": {"enabled": true}}}`)

var runCfg01 = []string{"run", "--plan", "cfg01"}

// cfg01Node has a disc as the original tool makes one, with no manifest and no write bits.
func cfg01Node(t *testing.T, files map[string]string, rules ...script.Rule) *sandbox.Machine {
	t.Helper()
	m := sandbox.New(t, sandbox.Cfg01Programs)
	all := map[string]string{
		envPath:                                  settings,
		disc + "/mcp/model/nodes/cfg01.yml":      "classes: [lab]\n",
		disc + "/mcp/model/classes/lab/hook.sh":  "#!/bin/sh\n",
		disc + "/mcp/mk-pipelines/HEAD":          "mk\n",
		disc + "/mcp/pipeline-library/HEAD":      "library\n",
		disc + "/mcp/gpg/salt_master_pillar.asc": "key\n",
	}
	maps.Copy(all, files)
	m.Write(all)
	m.Shell("chmod -R a-w " + disc)
	m.Play(script.Script{Pillar: fullPillar, Rules: rules})
	return m
}

// planNode has a plan at /plan.yaml.
func planNode(t *testing.T, plan string) *sandbox.Machine {
	t.Helper()
	m := sandbox.New(t, "docker")
	m.Write(map[string]string{"/plan.yaml": plan})
	return m
}

var runPlan = []string{"run", "--plan", "/plan.yaml"}

func with(args []string, more ...string) []string { return slices.Concat(args, more) }

func calls(m *sandbox.Machine, pattern string) []string {
	wanted := regexp.MustCompile("^(?:" + pattern + ")")
	return slices.DeleteFunc(m.Calls(), func(call string) bool { return !wanted.MatchString(call) })
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%v\nwant\n%v", got, want)
	}
}
