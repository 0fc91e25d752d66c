//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cfgdrive/test/sandbox"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

// originalScript is what the original does with Salt on a typical node, in its order and with its 31 s of sleep.
// Its copying, downloading and installing are left out, which favours it.
const originalScript = `
ping() { salt-call --timeout=120 test.ping; }
apply() { for state; do salt-call --retcode-passthrough state.apply $state; done; }
get() { for key; do salt-call --out=newline_values_only pillar.get $key; done; }
cp -r ` + script.DiscsDir + `/sr0/mcp/model /srv/salt/reclass
printf 'id: cfg01.lab.test\nmaster: 127.0.0.1\n' >/etc/salt/minion.d/minion.conf
for service in salt-{api,master,minion}; do systemctl enable $service; systemctl restart $service; done
ping
until salt-key | grep -w cfg01.lab.test; do sleep 5; done
salt-call saltutil.refresh_pillar
salt-call saltutil.sync_all
reclass -b /srv/salt/reclass -n cfg01.lab.test
apply linux.system.repo,linux.network,linux.system,linux,openssh salt.master
sleep 5; ping
apply salt.minion.ca
sleep 15
apply salt.minion
sleep 5; ping
apply salt reclass
get kubernetes:master:enabled docker:{swarm:advertise_addr,client:enabled}
apply docker.{swarm,client.images,client}
get jenkins:client:{master:{host,port,url_prefix},enabled}
apply jenkins.client
get maas:{cluster,region}:enabled postgresql:client:server:server01:admin:{port,host}
apply postgresql.client maas.{cluster,region}
for service in salt-{api,master,minion} maas-{rackd,regiond} postgresql; do systemctl stop $service; sleep 1; done`

// timedSaltCall notes how long each state run takes.
const timedSaltCall = `#!/bin/bash
[[ $* = *state.apply* ]] || exec /usr/local/sbin/salt-call.real "$@"
start=${EPOCHREALTIME/./}
/usr/local/sbin/salt-call.real "$@"
status=$?
echo $((${EPOCHREALTIME/./} - start))us >>/tmp/in-states
exit $status
`

// These restart the daemons in the way of salt-formula-salt.
const (
	restartMaster = "restart: {cmd.run: [{name: systemctl restart salt-master}]}\n"
	restartMinion = `salt_minion_service_restart:
  cmd.run:
    - bg: true
    - name: >-
        while salt-call saltutil.running | grep -q fun:; do :; done;
        salt-call --local cmd.run 'systemctl restart salt-minion'
`
)

const typicalNode = `parameters:
  docker: {swarm: {advertise_addr: 127.0.0.1}, client: {enabled: true}}
  jenkins: {client: {enabled: true}}
  maas: {cluster: {enabled: true}, region: {enabled: true}}
`

const typicalStates = `linux.system.repo linux.network linux.system linux openssh salt.master salt.minion.ca salt.minion
	salt reclass docker.swarm docker.client.images docker.client jenkins.client postgresql.client maas.cluster maas.region`

// outsideStates times a first boot on a new machine, less its state runs. Only the time within salt-call is taken
// off, so both sides pay for Salt's start and for their wait for the minion's postponed restart.
func outsideStates(b *testing.B, boot func(*sandbox.Machine)) time.Duration {
	m := sandbox.WithOldSalt(b, sandbox.Cfg01Programs)
	m.Shell("mv /usr/local/sbin/salt-call /usr/local/sbin/salt-call.real; mkdir -p /srv/salt")
	const states, disc = "/usr/share/salt-formulas/env/", script.DiscsDir + "/sr0/mcp/"
	for _, name := range strings.Fields(typicalStates) {
		m.Write(map[string]string{states + strings.ReplaceAll(name, ".", "/") + "/init.sls": name + ": test.nop\n"})
	}
	m.Write(map[string]string{
		states + "salt/master/init.sls":         restartMaster,
		states + "salt/minion/ca/init.sls":      restartMinion,
		"/usr/local/sbin/salt-call":             timedSaltCall,
		"/etc/salt/master.d/accept.conf":        "auto_accept: true\n",
		"/opt/jenkins_in_docker":                "",
		"/opt/postgresql_in_docker":             "",
		disc + "model/nodes/cfg01.lab.test.yml": typicalNode,
		disc + "model/classes/README":           "",
		disc + "mk-pipelines/HEAD":              "",
		disc + "pipeline-library/HEAD":          "",
		"/etc/cloud/master_environment_override": "SALT_MASTER_MINION_ID=cfg01.lab.test\nSALT_MASTER_DEPLOY_IP=127.0.0.1\n" +
			"MCP_SALT_REPO_URL=http://" + script.Address + "\n",
	})
	m.Shell("mkdir -p /etc/salt/pki/minion")

	start := time.Now()
	boot(m)
	spent := time.Since(start)
	for _, text := range strings.Fields(m.Read("/tmp/in-states")) {
		inState, err := time.ParseDuration(text)
		testkit.Must(b, err)
		spent -= inState
	}
	return spent
}

// BenchmarkAgentOverhead runs the cfg01 plan and the original's calls on Salt 2017.7.8, from its start to its stop.
func BenchmarkAgentOverhead(b *testing.B) {
	const rounds = 3
	var ours, original []time.Duration
	for range rounds {
		ours = append(ours, outsideStates(b, func(m *sandbox.Machine) { m.Agent(0, "run", "--plan", "cfg01") }))
		original = append(original, outsideStates(b, func(m *sandbox.Machine) { m.Shell(originalScript) }))
	}
	median := func(times []time.Duration) time.Duration { return slices.Sorted(slices.Values(times))[rounds/2] }
	fmt.Printf("| Time outside states, on Salt 2017.7.8 | cfgdrive-agent %.1f s | the original's calls and sleeps %.1f s | %s |\n",
		median(ours).Seconds(), median(original).Seconds(),
		race{peers: make([]peer, 1), target: 5}.verdict([]time.Duration{median(ours), median(original)}))
}
