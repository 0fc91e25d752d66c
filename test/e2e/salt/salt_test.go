//go:build e2e

// Package salt runs the cfg01 plan against real Salt, reclass, apt, gpg, git and PostgreSQL.
// In sandboxes, stand-ins play systemd, the disc, Jenkins and MAAS.
package salt

import (
	"strings"
	"testing"
	"time"

	"cfgdrive/test/sandbox"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const logPath = "/var/log/cfgdrive-agent.log"

func expect(t *testing.T, out string, parts ...string) {
	t.Helper()
	testkit.Contains(t, out, parts...)
	if strings.Contains(out, "s3cret") {
		t.Fatalf("a secret is in:\n%s", out)
	}
}

func TestCfg01AgainstRealSalt(t *testing.T) {
	t.Parallel()
	postgresql := testkit.Cache("postgresql-15")
	m := sandbox.WithSalt(t, sandbox.Salt3006, "maas ssh-keyscan", postgresql)
	m.Write(map[string]string{"/tmp/image.sh": testkit.ReadFile(t, "testdata/image.sh")})
	m.Shell("/tmp/image.sh '" + postgresql + "'")

	out := m.Agent(1, "run", "--plan", "cfg01", "--max-wait", "1s")
	expect(t, out, "formulas ... ok")
	for end := time.Now().Add(5 * time.Minute); !strings.Contains(out, "is not accepted") && time.Now().Before(end); {
		out = m.Agent(1, "run", "--max-wait", "3s") // The daemons are still starting.
	}
	expect(t, out, `failed at step "wait for salt"`, "accept it with `salt-key -a cfg01.lab.test`")

	m.Shell("salt-key -y -a cfg01.lab.test; touch /tmp/break-render /tmp/break-state")
	expect(t, m.Agent(1, "run"), "check model ... ok", `failed at step "state salt.master"`,
		"Rendering SLS 'base:salt.master' failed")

	m.Shell("rm /tmp/break-render")
	expect(t, m.Agent(1, "run"), "1 of 3 states failed, first master_config in salt.master")

	m.Shell("rm /tmp/break-state")
	out = m.Agent(0, "run")
	expect(t, out, "state docker.swarm ... skipped", "state docker.client ... ok", "wait for postgresql ... ok",
		"done flag ... ok")
	if strings.Contains(out, "warned") || m.Read("/tmp/pid-before") == m.Read("/tmp/pid-after") {
		t.Errorf("salt.minion ran before the minion had restarted:\n%s", out)
	}
	if got := m.Read("/tmp/decrypted"); got != "pillar-s3cret\n" || !strings.Contains(m.Read(logPath), "pillar-s3cret") {
		t.Errorf("the pillar's secret was decrypted as %q, or the log lacks the full output", got)
	}
	expect(t, m.Shell(`tr -d '\n' </tmp/applied; echo
		dpkg-query -W salt-formula-lab
		psql -h 127.0.0.1 -p 5544 -U postgres -Atc 'select datname from pg_database'
		stat -c %U:%G /home/repo/mk/mk-pipelines/HEAD
		cat /home/repo/mk/mk-pipelines/config
		git --git-dir /home/repo/mcp-ci/pipeline-library log --format=%s main`),
		"ran linux.system.repo.ran linux.network.ran linux.system.ran linux.ran openssh.ran salt.master.ran salt.minion.ca.ran salt.minion.ran salt.ran reclass."+
			"ran docker.client.images.ran docker.client.ran jenkins.client.ran postgresql.client.ran maas.region.\n",
		"salt-formula-lab\t1", "maasdb", "git:www-data", "mirror = true", "\nfirst\n")
}

func TestAptRefusesWhatItCannotTrustOrReach(t *testing.T) {
	t.Parallel()
	m := sandbox.WithSalt(t, sandbox.Salt3006, "")
	m.Write(map[string]string{"/tmp/image.sh": testkit.ReadFile(t, "testdata/image.sh"), "/plan.yaml": `variables: {PORT: 8090, KEY: right}
steps:
  - {name: server, wait: {tcp: "127.0.0.1:8090"}}
  - name: repository
    retry: 0s
    repository:
      name: lab
      lines: deb [arch=amd64] http://127.0.0.1:{{ PORT }}/stable/salt-formulas/xenial xenial main
      key: {url: "/tmp/{{ KEY }}.key"}
  - {name: install, packages: salt-formula-lab}
`})
	expect(t, m.Shell(`/tmp/image.sh unused
		rm /etc/cloud/master_environment_override
		export GNUPGHOME=/tmp/gnupg
		gpg --export signer@lab.test >/tmp/right.key
		gpg --armor --export pillar@lab.test >/tmp/wrong.key
		! KEY=wrong cfgdrive-agent run --plan /plan.yaml
		! PORT=8099 cfgdrive-agent run
		cfgdrive-agent run
		cat /etc/apt/sources.list.d/lab.list; dpkg-query -W salt-formula-lab`),
		"is not signed", "Failed to fetch http://127.0.0.1:8099", "[arch=amd64 signed-by=/etc/apt/keyrings/lab.gpg]", "salt-formula-lab\t1")
}

func TestPillarReads(t *testing.T) {
	t.Parallel()
	for release, calls := range map[string]int{sandbox.Salt3006: 1, sandbox.Salt3008: 2} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			m := sandbox.WithSalt(t, release, "")
			m.Write(map[string]string{
				"/etc/salt/minion.d/local.conf": "file_client: local\n",
				"/srv/salt/lab.sls":             "shown: {test.succeed_with_changes: [{name: '{{ pillar.lab.host }}'}]}\n",
				"/srv/pillar/top.sls":           "base: {'*': [lab]}\n",
				"/srv/pillar/lab.sls":           "lab: {{ s3cret.undefined }}\n",
				"/plan.yaml": `steps:
  - name: read
    retry: 0s
    pillar:
      enabled: {key: "lab:enabled", type: boolean}
      host: {key: "lab:host"}
      port: {key: "lab:port"}
      prefix: {key: "lab:prefix", default: /none}
      images: {key: "lab:images", type: present}
      absent: {key: "other:enabled", type: boolean}
  - {name: state, salt: lab}
  - {name: write, file: {path: /tmp/read, content: "{{ [enabled, host, port, prefix, images, absent] | join(' ') }}"}}
`})
			expect(t, m.Agent(1, "run", "--plan", "/plan.yaml"), "the pillar did not render")
			m.Write(map[string]string{logPath: "",
				"/srv/pillar/lab.sls": "lab: {enabled: true, host: db.test, port: 5432, prefix: null, images: [a]}\n"})
			m.Agent(0, "run")
			expect(t, m.Read("/tmp/read"), "True db.test 5432 /none True False")
			if got := strings.Count(m.Read(logPath), `"pillar.item"`); got != calls {
				t.Errorf("%d calls, want %d", got, calls)
			}
		})
	}
}
