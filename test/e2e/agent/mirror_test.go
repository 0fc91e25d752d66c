//go:build e2e

package agent

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"cfgdrive/test/sandbox"
	"cfgdrive/test/standin/script"
	"cfgdrive/test/testkit"
)

func mirrorNode(t *testing.T, validFor time.Duration, rules ...script.Rule) *sandbox.Machine {
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(validFor)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testkit.Must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	m := sandbox.New(t, "docker")
	m.Write(map[string]string{
		"/var/lib/docker/swarm/certificates/swarm-node.crt": string(certificate),
		"/etc/cloud/mirror_environment_override":            "export APTLY_MINION_ID=apt.lab.test\n",
		"/etc/salt/pki/minion/minion_master.pub":            "old",
		"/root/minion.conf":                                 "id: $APTLY_MINION_ID\nmaster: $SALT_MASTER_DEPLOY_IP\n",
		"/etc/docker/compose/docker/docker-compose.yml":     "",
		"/etc/docker/compose/aptly/docker-compose.yml":      "",
	})
	m.Play(script.Script{Rules: rules})
	return m
}

const changes = "docker|shutdown|systemctl (stop|restart)"

func TestMirrorWithItsStacksUp(t *testing.T) {
	t.Parallel()
	m := mirrorNode(t, -time.Hour)
	testkit.Contains(t, m.Agent(0, "run", "--plan", "mirror"), "first boot done")
	equal(t, strings.Join(calls(m, changes), "\n"), "systemctl restart salt-minion\ndocker stack ls")
	equal(t, m.Read("/etc/salt/minion.d/minion.conf"), "id: apt.lab.test\nmaster: 10.1.0.14\n")
	equal(t, m.Has(doneFlag) && !m.Has("/etc/salt/pki/minion/minion_master.pub"), true)
}

func TestMirrorRemakesASwarmWhoseCertificateRunsOut(t *testing.T) {
	t.Parallel()
	m := mirrorNode(t, 23*time.Hour,
		script.Rule{Call: "docker stack ls", Status: 1, Stderr: "x509: certificate has expired"},
		script.Rule{Call: "docker swarm init.*", Status: 1, Stderr: "This node is already part of a swarm."},
		script.Rule{Call: "docker stack deploy.* aptly", Times: 1, Status: 1})
	m.Agent(0, "run", "--plan", "mirror")
	equal(t, strings.Join(calls(m, changes), "\n"), `systemctl restart salt-minion
docker stack ls
systemctl stop docker
systemctl restart docker
docker swarm init 127.0.0.1
docker stack deploy /etc/docker/compose/docker/docker-compose.yml docker
docker stack deploy /etc/docker/compose/aptly/docker-compose.yml aptly
docker stack deploy /etc/docker/compose/aptly/docker-compose.yml aptly`)
	equal(t, m.Shell("ls -A /var/lib/docker/swarm; ls "+doneFlag), doneFlag+"\n")
}

func TestMirrorKeepsASwarmWhoseCertificateIsValid(t *testing.T) {
	t.Parallel()
	m := mirrorNode(t, 25*time.Hour, script.Rule{Call: "docker stack ls", Times: 1, Stdout: "NAME   SERVICES\n"})
	testkit.Contains(t, m.Agent(1, "run", "--plan", "mirror"), "docker shows no stacks")
	equal(t, m.Has("/var/lib/docker/swarm/certificates") && !m.Has(doneFlag), true)
	testkit.Contains(t, m.Agent(0, "run"), `resuming at step "list stacks"`, "first boot done")
}
