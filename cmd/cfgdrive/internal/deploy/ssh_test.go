package deploy

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"cfgdrive/test/testkit"
)

// An echoHost lets anyone in, and sends a command's input back.
type echoHost struct {
	key      atomic.Pointer[ssh.Signer]
	sessions atomic.Int32
}

func (h *echoHost) newKey(t *testing.T) ssh.PublicKey {
	_, private, err := ed25519.GenerateKey(nil)
	testkit.Must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	testkit.Must(t, err)
	h.key.Store(&signer)
	return signer.PublicKey()
}

func (h *echoHost) serve(connection net.Conn) {
	defer connection.Close()
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(*h.key.Load())
	_, channels, requests, err := ssh.NewServerConn(connection, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		h.sessions.Add(1)
		session, requests, err := offered.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			_ = request.Reply(true, nil)
			if request.Type == "exec" {
				_, _ = io.Copy(session, session)
				_, _ = session.SendRequest("exit-status", false, make([]byte, 4))
				session.Close()
			}
		}
	}
}

// TestHostKeys has real ssh read a config that would trust any host.
func TestHostKeys(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("ssh is not installed")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer listener.Close()
	var host echoHost
	host.newKey(t)
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go host.serve(connection)
		}
	}()
	dir, port := t.TempDir(), listener.Addr().(*net.TCPAddr).Port
	testkit.WriteFiles(t, dir, map[string]string{"known_hosts": "", "config": fmt.Sprintf(`HostName 127.0.0.1
Port %d
UserKnownHostsFile %s/known_hosts
StrictHostKeyChecking no
NoHostAuthenticationForLocalhost yes
`, port, dir)})
	client := sshClient{SSH: SSH{Config: filepath.Join(dir, "config")}, knownHosts: filepath.Join(dir, `100% "own" hosts`)}
	read := func() error {
		output, err := client.read(t.Context(), "node1", "script")
		equal(t, string(output) == "script", err == nil)
		return err
	}
	confides := func() bool {
		before := host.sessions.Load()
		err := client.confide(t.Context(), "node1", "unseal", []byte("secret"))
		equal(t, errors.Is(err, errHostKey), err != nil)
		return host.sessions.Load() > before
	}

	testkit.Must(t, read())
	key := host.newKey(t)
	testkit.Must(t, read())
	client.pinned = true
	equal(t, client.fingerprint(), ssh.FingerprintSHA256(key))
	equal(t, confides(), false)
	equal(t, testkit.ReadFile(t, dir, "known_hosts"), "")
	client.TrustNewHost = true
	equal(t, confides(), true)

	known := fmt.Sprintf("[127.0.0.1]:%d %s", port, ssh.MarshalAuthorizedKey(key))
	testkit.WriteFiles(t, dir, map[string]string{"known_hosts": known})
	client.TrustNewHost = false
	equal(t, confides(), true)

	host.newKey(t)
	equal(t, read(), errHostKey)
	equal(t, confides(), false)
	client.TrustNewHost = true
	equal(t, confides(), false)
}

// TestTheProbeReadsANode runs the script on a folder that stands for the node's root.
func TestTheProbeReadsANode(t *testing.T) {
	root := t.TempDir()
	probe := func() sighting {
		script := strings.NewReplacer(" /var/", " ./var/", "</run/", "<./run/", "\n/usr/", "\n./usr/").Replace(probeScript)
		shell := exec.Command("sh", "-s")
		shell.Dir = root
		shell.Stdin = strings.NewReader(script)
		output, err := shell.Output()
		testkit.Must(t, err)
		seen, err := readSighting(output)
		testkit.Must(t, err)
		return seen
	}
	equal(t, probe().instanceID, "")

	testkit.WriteFiles(t, root, map[string]string{
		"var/lib/cloud/data/instance-id": "new\n",
		"run/cfgdrive/drive-id":          "the-drive\n",
		"run/cloud-init/result.json":     "{\n \"v1\": {\n  \"datasource\": \"DataSourceNoCloud\",\n  \"errors\": []\n }\n}\n",
		"usr/local/bin/cfgdrive-agent":   "#!/bin/sh\nprintf '{\\n  \"state\": \"failed\"\\n}\\n'; exit 1\n",
		"var/log/cloud-init.log": `util.py[WARNING]: Running module of-the-image (x) failed
util.py[DEBUG]: Creating symbolic link from '/var/lib/cloud/instance' => '/var/lib/cloud/instances/new'
modules.py[DEBUG]: Running module ntp (x) with frequency once
util.py[WARNING]: Running module ntp (x) failed
Command: ['/var/lib/cloud/instance/scripts/runcmd']
Command: ['/var/lib/cloud/instance/scripts/zzzz-cfgdrive']
util.py[WARNING]: Running module scripts-user (x) failed
`,
	})
	seen := probe()
	equal(t, fmt.Sprint(seen.instanceID, " ", seen.driveID, " ", seen.source, " ", seen.agent.State, " ", seen.ended),
		"new the-drive DataSourceNoCloud failed true")
	equal(t, strings.Join(seen.faults, "; "),
		"Running module ntp (x) failed; a script failed: ['/var/lib/cloud/instance/scripts/runcmd']")
}
