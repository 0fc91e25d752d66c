//go:build e2e

package agent

import (
	"encoding/json"
	"strings"
	"testing"

	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

func TestCfg01OnTheHost(t *testing.T) {
	t.Parallel()
	m := cfg01Node(t, map[string]string{
		"/var/lib/jenkins/.ssh/known_hosts":                           "gerrit ssh-rsa KEPT\ncfg01,192.0.2.15 ssh-rsa OLD\n",
		"/usr/share/salt-formulas/reclass/service/two-words/init.yml": "",
		disc + "/mcp/model/latin-\xe9/file":                           "",
		disc + "/mcp/model/classes/service/linux/init.yml":            "own\n",
	}, script.Rule{Call: "GET /", Status: 403}, script.Rule{Call: "maas admin notification delete 4", Status: 2, Stderr: "gone"})
	out := m.Agent(0, runCfg01...)

	equal(t, strings.Join(calls(m, "salt-call|systemctl (start|stop) jenkins|maas|shutdown"), "\n"), strings.Join([]string{
		"salt-call saltutil.refresh_pillar", "salt-call saltutil.sync_all",
		"salt-call state.apply linux.system.repo,linux.network,linux.system,linux,openssh",
		"salt-call state.apply salt.master", "salt-call test.ping", "salt-call state.apply salt.minion.ca",
		"salt-call state.apply salt.minion", "salt-call state.apply salt", "salt-call state.apply reclass",
		calls(m, "salt-call pillar.item .* _errors$")[0],
		"systemctl start jenkins", "salt-call state.apply jenkins.client", "systemctl stop jenkins",
		"salt-call state.apply postgresql.server", "salt-call state.apply maas.cluster", "salt-call state.apply maas.region",
		"maas login admin http://localhost:5240/MAAS/", "maas admin package-repositories read",
		"maas admin package-repository update 3 disabled_pockets=backports",
		"maas admin package-repository update 3 disabled_components=multiverse", "maas admin package-repository update 3 arches=amd64",
		"maas admin notifications read", "maas admin notification delete 4", "maas admin notification delete 3", "shutdown now",
	}, "\n"))
	testkit.Contains(t, out, "maas settings ... warned", "notification delete: maas: exit status 2: gone",
		`first boot rebooting at step "reboot"`)
	equal(t, m.Read("/etc/salt/minion.d/minion.conf"), "id: cfg01.lab.test\nmaster: 192.0.2.15\n")
	equal(t, m.Read("/var/lib/jenkins/jenkins.model.JenkinsLocationConfiguration.xml"),
		"<url>http://192.0.2.15:8081/</url>\n")
	equal(t, m.Read("/var/lib/jenkins/.ssh/known_hosts"),
		"gerrit ssh-rsa KEPT\n192.0.2.15 ssh-rsa OLD\ncfg01 ssh-ed25519 AAAAstandin\n")
	equal(t, m.Read("/etc/apt/sources.list.d/mcp_salt.list"),
		"deb [arch=amd64] http://127.0.0.1:8081/stable/salt-formulas/xenial xenial main\n"+
			"deb [arch=amd64] http://127.0.0.1:8081/update/stable/salt-formulas/xenial xenial main\n")
	equal(t, m.Shell(`cd /srv/salt/reclass
		stat -c '%a %U:%G %N' . nodes/cfg01.yml classes/lab/hook.sh classes/service/* /home/repo/mk/mk-pipelines{,/HEAD} \
			/etc/salt/gpgkeys /etc/init.d/apache2 `+logPath+" "+doneFlag+" | tr -d \\'; ls /var/lib/cfgdrive"), `700 root:root .
644 root:root nodes/cfg01.yml
755 root:root classes/lab/hook.sh
755 root:root classes/service/linux
777 root:root classes/service/two_words -> /usr/share/salt-formulas/reclass/service/two-words
755 git:www-data /home/repo/mk/mk-pipelines
644 git:www-data /home/repo/mk/mk-pipelines/HEAD
700 root:root /etc/salt/gpgkeys
0 root:root /etc/init.d/apache2
600 root:root `+logPath+`
644 root:root `+doneFlag+`
copied
journal.json
lock
`)

	before := len(m.Calls())
	testkit.Contains(t, m.Agent(0, runCfg01...), "rebooting")
	equal(t, len(m.Calls()), before)
	m.Reboot()
	before = len(m.Calls())
	testkit.Contains(t, m.Agent(0, "run"), "first boot done", "cfgdrive-agent run --plan cfg01 --force")
	equal(t, len(m.Calls()), before)
}

func TestCfg01HonoursItsSettings(t *testing.T) {
	t.Parallel()
	m := cfg01Node(t, map[string]string{
		envPath: settings + "RECLASS_ROOT=/srv/model/\nFORMULAS_PATH=/opt/formulas\nFORMULAS='a  b-*'\nENABLE_MCP_SALT_REPO_UPDATES=False\n" +
			"CFG_BOOTSTRAP_DRIVE_URL=http://drive.test/a.iso\nhttp_proxy=http://" + script.Address + "\n",
		"/etc/cloud/master_environment":            "[ -f " + envPath + " ] && . " + envPath + "\nexport MCP_VERSION=${MCP_VERSION:-\"2019.2.0\"}\n",
		"/opt/formulas/reclass/service/x/init.yml": "",
		"/opt/postgresql_in_docker":                "",
		"/root/minion.conf":                        "id: $SALT_MASTER_MINION_ID\npassword: a$b\n",
	}, script.Rule{Call: "GET http://drive.test/a.iso", Times: 1, Status: 503}, script.Rule{Call: "GET http://drive.test/a.iso", Stdout: "/served"})
	m.Shell("mv " + disc + " /served; rm /etc/systemd/system/{jenkins,apache2}.service /etc/init.d/apache2")
	testkit.Contains(t, m.Agent(0, runCfg01...), "$b is not set, and stays as it is", "start jenkins ... skipped")
	testkit.Contains(t, strings.Join(m.Calls(), "\n"), "apt-get install a b-*\n",
		"GET /2019.2.0/salt-formulas/xenial/archive-salt-formulas.key", "pg_isready localhost 5432")
	equal(t, m.Shell("readlink /srv/model/classes/service/x; cat /srv/model/nodes/*; wc -l </etc/apt/sources.list.d/mcp_salt.list; ls /var/lib/cfgdrive | grep -c iso || true"),
		"/opt/formulas/reclass/service/x\nclasses: [lab]\n1\n0\n")
}

func TestCfg01StopsAndSaysWhy(t *testing.T) {
	t.Parallel()
	const secret = "s3cret-value"
	state := func(stdout string, status int) script.Rule {
		return script.Rule{Call: "salt-call state.apply salt.master", Stdout: stdout, Stderr: "[ERROR] " + secret,
			Status: status}
	}
	pillar := func(stdout string, status int) script.Rule {
		return script.Rule{Call: "salt-call pillar.*", Stdout: stdout, Status: status}
	}
	for want, c := range map[string]struct {
		step string
		rule script.Rule
	}{
		"no attached disc holds mcp/model": {"drive", script.Rule{Call: "blkid", Status: 2}},
		"cannot restart salt-master":       {"start salt", script.Rule{Call: "systemctl restart salt-master", Status: 1}},
		"the master has no key of":         {"wait for salt", script.Rule{Call: "salt-key", Stdout: `{"minions": ["old-cfg01.lab.test.bak"]}`}},
		"has rejected the key":             {"wait for salt", script.Rule{Call: "salt-key", Stdout: `{"minions_rejected": ["cfg01.lab.test"]}`}},
		"salt-minion is failed":            {"wait for salt", script.Rule{Call: "systemctl show salt-minion", Stdout: "ActiveState=failed\n"}},
		"formulas.key: HTTP 404":           {"formula repository", script.Rule{Call: "GET .*key", Status: 404}},
		"is not an OpenPGP public key":     {"formula repository", script.Rule{Call: "GET .*key", Stdout: "<html>"}},
		"apt-get: exit status 100: E: no": {"formula repository",
			script.Rule{Call: "apt-get update", Status: 100, Stderr: "E: no"}},
		"W: Failed to fetch": {"formula repository", script.Rule{
			Call: "apt-get update", Stderr: "W: Failed to fetch http://127.0.0.1:8081/stable/salt-formulas/xenial/dists/xenial/InRelease\n",
		}},
		"reclass: exit status 65": {"check model", script.Rule{Call: "reclass.*", Status: 65}},
		"1 of 1 states failed, first conf in salt.master": {"state salt.master",
			state(`{"local": {"file_|-conf_|-/x_|-managed": {"result": false, "__sls__": "salt.master", "__id__": 7, "comment": "`+secret+`"}}}`, 0)},
		"first number 1 in this run": {"state salt.master", state(`{"local": {"cmd_|-mysql -p`+secret+`_|-x_|-run": {"result": null}}}`, 0)},
		"Rendering SLS 'base:salt.master' failed": {"state salt.master",
			state(`{"local": ["Rendering SLS 'base:salt.master' failed: `+secret+`"]}`, 0)},
		"salt-call gave no answer in JSON": {"state salt.master", state("local: "+secret, 0)},
		"salt-call: exit status 2":         {"state salt.master", state(`{"local": {}}`, 2)},
		"salt-call: exit status 1":         {"read pillar", pillar("", 1)},
		"salt-call gave no pillar":         {"read pillar", pillar(`{"local": null}`, 0)},
		"the pillar's answer lacks":        {"read pillar", pillar(`{"local": {}}`, 0)},
		"the pillar did not render":        {"read pillar", pillar(`{"local": {"_errors": ["`+secret+`"]}}`, 0)},
		"masked, even with unmask=True":    {"read pillar", pillar(`{"local": {"a": "**********"}}`, 0)},
		"http://localhost:8081: HTTP 503":  {"wait for jenkins", script.Rule{Call: "GET /", Status: 503}},
		"cannot log in":                    {"maas settings", script.Rule{Call: "maas login.*", Status: 1}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			m := cfg01Node(t, nil, c.rule)
			out := m.Agent(1, with(runCfg01, "--max-wait", "200ms")...)
			testkit.Contains(t, out, `first boot failed at step "`+c.step+`"`, want,
				"resume with `cfgdrive-agent run --plan cfg01`")
			lacks(t, out+m.Agent(1, "status", "--json")+m.Agent(1, "status", "--junit"), secret)
			if m.Has(doneFlag) || len(calls(m, "shutdown")) > 0 || len(calls(m, "mount")) != len(calls(m, "umount")) {
				t.Errorf("it went on, or left the disc mounted: %q", m.Calls())
			}
		})
	}
}

func TestBranchesHoldWhenARunResumes(t *testing.T) {
	t.Parallel()
	m := cfg01Node(t, map[string]string{"/opt/jenkins_in_docker": ""},
		script.Rule{Call: "salt-call state.apply jenkins.client", Times: 1, Status: 1})
	m.Agent(1, runCfg01...)
	m.Shell("rm -r /opt/jenkins_in_docker " + disc)
	m.Play(script.Script{Pillar: json.RawMessage(`{}`),
		Rules: []script.Rule{{Call: "salt-call test.ping", Times: 5, Status: 1}}})
	m.Reboot()
	before := len(m.Calls())
	testkit.Contains(t, m.Agent(0, "run"), `resuming at step "state jenkins.client"`, "state maas.region ... ok")
	// In the new boot, Jenkins and Salt are awaited again.
	testkit.Contains(t, strings.Join(m.Calls()[before:], "\n"), "GET /\n",
		"salt-call test.ping\nsalt-call test.ping\nsalt-call test.ping\nsalt-call state.apply jenkins.client")
	equal(t, len(calls(m, "systemctl start jenkins|salt-call pillar|salt-call state.apply docker.swarm")), 2)
}

func TestACorrectedDiscStartsOver(t *testing.T) {
	t.Parallel()
	m := cfg01Node(t, map[string]string{disc + "/mcp/model/nodes/wrong.yml": "", "/srv/salt/reclass/own.txt": ""},
		script.Rule{Call: "reclass.*", Times: 2, Status: 65})
	m.Agent(1, runCfg01...)
	testkit.Contains(t, m.Agent(1, runCfg01...), `resuming at step "check model"`)
	m.Shell("rm " + disc + "/mcp/model/nodes/wrong.yml")
	testkit.Contains(t, m.Agent(0, runCfg01...), "starting over with the new drive", "] model ... ok")
	equal(t, m.Shell("cd /srv/salt/reclass; echo * nodes/*"), "classes nodes own.txt nodes/cfg01.yml\n")
}

func TestANodeThatTheOriginalFinishedIsLeftAlone(t *testing.T) {
	t.Parallel()
	m := cfg01Node(t, map[string]string{doneFlag: ""})
	testkit.Contains(t, m.Agent(0, runCfg01...), "was not applied", "--force")
	equal(t, len(m.Calls()), 0)
	testkit.Contains(t, m.Agent(0, "status", "--wait"), "first boot done")
	testkit.Contains(t, m.Agent(0, with(runCfg01, "--force")...), "done flag ... ok")
}

func TestThePostponedMinionRestartIsAwaited(t *testing.T) {
	t.Parallel()
	scheduled := script.Rule{Call: "salt-call state.apply salt.minion.ca", Stdout: `{"local": {
		"cmd_|-salt_minion_service_restart_|-x_|-wait": {"result": true, "changes": {"pid": 7}}}}`}
	busy := script.Rule{Call: "salt-call state.apply salt.minion", Times: 1, Status: 1,
		Stdout: `{"local": ["The function \"state.apply\" is running as PID 7"]}`}
	m := cfg01Node(t, nil, scheduled, busy)
	m.Shell(`cfgdrive-agent run --plan cfg01 &
		until [ "$(sed -n '/apply salt.minion.ca/,$p' ` + script.CallsPath + ` | grep -c 'show salt-minion')" -ge 3 ]; do kill -0 $!; sleep 0.05; done
		systemctl restart salt-minion
		wait $!`)
	testkit.Contains(t, strings.Join(calls(m, "salt-call|systemctl restart"), "\n"),
		"salt.minion.ca\nsystemctl restart salt-minion\nsalt-call state.apply salt.minion\nsalt-call state.apply salt.minion\n")

	lost := cfg01Node(t, nil, scheduled)
	testkit.Contains(t, lost.Agent(0, with(runCfg01, "--max-wait", "200ms")...), "restart of salt-minion did not come")
}
