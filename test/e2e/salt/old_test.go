//go:build e2e

package salt

import (
	"strings"
	"testing"

	"cfgdrive/test/sandbox"
)

// masterless makes a machine on which the old Salt reads states and pillar from its own disk.
func masterless(t *testing.T, files map[string]string) *sandbox.Machine {
	t.Helper()
	m := sandbox.WithOldSalt(t, "")
	m.Write(map[string]string{"/etc/salt/minion.d/local.conf": "file_client: local\n"})
	m.Write(files)
	return m
}

func TestOldSaltAndBytesThatAreNotUTF8(t *testing.T) {
	t.Parallel()
	m := masterless(t, map[string]string{
		"/srv/salt/lab.sls":   "copyright: {cmd.run: [{name: /tmp/print}]}\n",
		"/tmp/print":          "#!/bin/sh\nprintf '\\251 s3cret'\ntest -e /tmp/mended\n",
		"/srv/pillar/top.sls": "base: {'*': [lab]}\n",
		"/srv/pillar/lab.sls": "#!py\ndef run():\n    return {'lab': {'banner': '\\xa9 lab', 'enabled': True, 'port': '0644'}}\n",
		"/plan.yaml": `steps:
  - {name: state, retry: 0s, salt: lab}
  - name: read
    retry: 0s
    pillar:
      banner: {key: "lab:banner"}
      enabled: {key: "lab:enabled", type: boolean}
      port: {key: "lab:port"}
      absent: {key: "other", type: present}
  - {name: write, file: {path: /tmp/read, content: "{{ banner }} {{ enabled }} {{ port }} {{ absent }}"}}
`})
	expect(t, m.Agent(1, "run", "--plan", "/plan.yaml"), `failed at step "state"`, "1 of 1 states failed, first copyright in lab")

	m.Write(map[string]string{"/tmp/mended": "", logPath: ""})
	m.Agent(0, "run")
	expect(t, m.Read("/tmp/read"), "© lab True 0644 False")
	if got := strings.Count(m.Read(logPath), `"error": "Unable to serialize output to json"`); got != 2 {
		t.Errorf("Salt failed to print %d answers, want the state's and the pillar's", got)
	}
}

// twoRestarts restarts the minion at once, and again from the background. The next run notes which process it met.
const twoRestarts = `
at_once: {cmd.run: [{name: "systemctl restart salt-minion; cp /run/standin/salt-minion.pid /tmp/first; cat /tmp/say"}]}
salt_minion_service_restart:
  cmd.run:
    - name: >-
        while salt-call saltutil.running | grep -q fun:; do :; done; sleep 3;
        systemctl restart salt-minion; cp /run/standin/salt-minion.pid /tmp/second
    - bg: true
    - order: last
`

func TestOldSaltRestartsTheMinionTwice(t *testing.T) {
	t.Parallel()
	for name, said := range map[string]string{"with results": "", "without": "\xa9"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := masterless(t, map[string]string{
				"/srv/salt/lab.sls": twoRestarts,
				"/tmp/say":          said,
				"/plan.yaml": `steps:
  - {name: start, service: {name: salt-minion, state: started}}
  - {name: state, retry: 0s, salt: lab}
  - {name: next, retry: 0s, run: [cp, /tmp/second, /tmp/met]}
`})
			out := m.Agent(0, "run", "--plan", "/plan.yaml")
			if strings.Contains(out, "warned") || m.Read("/tmp/met") == m.Read("/tmp/first") {
				t.Errorf("the next step did not meet the minion of the postponed restart:\n%s", out)
			}
		})
	}
}

func TestOldSaltWithADeniedKey(t *testing.T) {
	t.Parallel()
	m := sandbox.WithOldSalt(t, "")
	m.Write(map[string]string{
		"/etc/salt/master.d/accept.conf":    "auto_accept: true\n",
		"/etc/salt/minion.d/minion.conf":    "id: cfg01\nmaster: 127.0.0.1\n",
		"/srv/salt/reclass/nodes/cfg01.yml": "parameters: {lab: true}\n",
		"/srv/salt/reclass/classes/lab.yml": "",
		"/plan.yaml":                        "steps: [{name: ready, timeout: 3m, salt-ready: {key: cfg01}}]\n",
		// Another machine claims the id.
		"/tmp/other/minion": "id: cfg01\nmaster: 127.0.0.1\nroot_dir: /tmp/other\n",
	})
	m.Shell(`mkdir -p /etc/salt/pki/minion /tmp/other/etc/salt/pki/minion
		systemctl start salt-master
		for try in $(seq 5); do salt-call test.ping && break; done
		salt-call -c /tmp/other test.ping || true
		ls /etc/salt/pki/master/minions{,_denied}/cfg01`)
	m.Agent(0, "run", "--plan", "/plan.yaml")

	m.Shell("cp /tmp/other/etc/salt/pki/minion/minion.p* /etc/salt/pki/minion")
	expect(t, m.Agent(1, "run", "--force"), "the master has denied the key of cfg01; remove it with `salt-key -d cfg01`")
}
