//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"cfgdrive/test/sandbox"
	"cfgdrive/test/standin/script"
)

// originalOverhead is what the original script does between its states on a typical node:
// 14 read-only Salt calls, one look at the keys and 31 s of sleep.
const originalOverhead = `
ping() { salt-call --timeout=120 test.ping; }
ping
until salt-key | grep -w cfg01.lab.test; do sleep 5; done
sleep 5; ping; sleep 15; sleep 5; ping
for key in kubernetes:master:enabled docker:{swarm:advertise_addr,client:enabled} jenkins:client:{enabled,master:{host,port,url_prefix}} \
	maas:{cluster,region}:enabled postgresql:client:server:server01:admin:{port,host}; do
	salt-call --out=newline_values_only pillar.get $key
done
for service in 1 2 3 4 5 6; do sleep 1; done`

// instantStates leaves every read to real Salt. States are the same work for both, so they take no time here,
// except that with /tmp/restart, salt.minion.ca has the minion restarted a second later, as the formula does.
const instantStates = `#!/bin/sh
case "$*" in
*salt.minion.ca*)
	[ -e /tmp/restart ] || exec echo '{"local": {}}'
	(sleep 1; systemctl restart salt-minion) >/dev/null 2>&1 &
	echo '{"local": {"cmd_|-salt_minion_service_restart_|-x_|-wait": {"result": true, "changes": {"pid": 1}}}}' ;;
*state.apply* | *saltutil*) echo '{"local": {}}' ;;
*) exec /usr/local/sbin/salt-call.real "$@" ;;
esac
`

const typicalNode = `parameters:
  docker: {swarm: {advertise_addr: 127.0.0.1}, client: {enabled: true}}
  jenkins: {client: {enabled: true}}
  maas: {cluster: {enabled: true}, region: {enabled: true}}
`

// BenchmarkAgentOverhead times the whole cfg01 plan against a running Salt 3006, and the original's reads and sleeps alone.
func BenchmarkAgentOverhead(b *testing.B) {
	m := sandbox.WithSalt(b, sandbox.Salt3006, sandbox.Cfg01Programs)
	m.Shell("mv /usr/local/sbin/salt-call /usr/local/sbin/salt-call.real; ln -sf ../lib/standin /usr/local/sbin/reclass")
	m.Write(map[string]string{
		"/usr/local/sbin/salt-call":                                 instantStates,
		"/etc/salt/master.d/accept.conf":                            "auto_accept: true\n",
		"/opt/jenkins_in_docker":                                    "",
		"/opt/postgresql_in_docker":                                 "",
		script.DiscsDir + "/sr0/mcp/model/nodes/cfg01.lab.test.yml": typicalNode,
		script.DiscsDir + "/sr0/mcp/model/classes/README":           "",
		script.DiscsDir + "/sr0/mcp/mk-pipelines/HEAD":              "",
		script.DiscsDir + "/sr0/mcp/pipeline-library/HEAD":          "",
		"/etc/cloud/master_environment_override": "SALT_MASTER_MINION_ID=cfg01.lab.test\nSALT_MASTER_DEPLOY_IP=127.0.0.1\n" +
			"MCP_SALT_REPO_URL=http://" + script.Address + "\n",
	})
	m.Agent(0, "run", "--plan", "cfg01", "--skip", "stop services")
	timed := func(work func()) time.Duration {
		start := time.Now()
		work()
		return time.Since(start)
	}
	agent := func() { m.Agent(0, "run", "--force", "--skip", "start salt", "--skip", "stop services") }
	const rounds = 3
	var original, plain, restarting []time.Duration
	for range rounds {
		original = append(original, timed(func() { m.Shell(originalOverhead) }))
		plain = append(plain, timed(agent))
		m.Shell("touch /tmp/restart")
		restarting = append(restarting, timed(agent))
		m.Shell("rm /tmp/restart")
	}
	median := func(times []time.Duration) time.Duration { return slices.Sorted(slices.Values(times))[rounds/2] }
	for i, ours := range [][]time.Duration{plain, restarting} {
		fmt.Printf("| Agent overhead against real Salt, %s | cfgdrive-agent %.1f s | the original's calls and sleeps %.1f s | %s |\n",
			[]string{"no minion restart", "awaiting a minion restart"}[i], median(ours).Seconds(), median(original).Seconds(),
			race{peers: make([]peer, 1), target: 5}.verdict([]time.Duration{median(ours), median(original)}))
	}
}
