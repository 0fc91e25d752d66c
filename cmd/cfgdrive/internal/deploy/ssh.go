package deploy

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
)

// SSH says how the user's own ssh is to reach nodes.
type SSH struct {
	User         string // in place of the drive's
	Config       string // a file in place of ~/.ssh/config
	TrustNewHost bool   // an identity may go to the first host that shows the drive's id

	pause time.Duration // between questions, if not the usual
}

// check finds what would keep a node from being followed, before that is started.
func (s SSH) check() error {
	if _, err := exec.LookPath("ssh"); err != nil {
		return diag.Errorf(diag.Pos{}, "--wait follows this node over ssh, which is not in PATH").
			Fix("install OpenSSH's client")
	}
	if _, err := os.Stat(s.Config); err != nil && s.Config != "" && s.Config != "none" {
		return diag.Errorf(diag.Pos{File: "--ssh-config"}, "%v", err)
	}
	return nil
}

// An sshClient runs commands on one node. It lends the node nothing of the user's: no agent, ticket or port.
//
// A new node has new host keys, which nobody can know beforehand. So its status is read from whoever answers, and the
// key is pinned in a file of this run once that host has shown the drive's id. The user's known_hosts is never written.
type sshClient struct {
	SSH
	knownHosts string
	pinned     bool
}

var errHostKey = errors.New("the host's key is not the expected one")

// read runs a script that holds no secret, as root if the login may.
func (c *sshClient) read(ctx context.Context, host, script string) ([]byte, error) {
	if !c.pinned { // Until now the server's former system may have answered.
		if err := os.WriteFile(c.knownHosts, nil, 0o600); err != nil {
			return nil, err
		}
	}
	return c.run(ctx, c.ownTrust(), host, "sudo -n sh -s || sh -s", []byte(script))
}

// confide gives a secret to a command, if the user's own ssh knows the host, or else if the user trusts the pinned key.
func (c *sshClient) confide(ctx context.Context, host, command string, secret []byte) error {
	trust := []string{"StrictHostKeyChecking=yes"}
	if c.TrustNewHost && c.pinned {
		trust = c.ownTrust()
	}
	_, err := c.run(ctx, trust, host, command, secret)
	return err
}

// fingerprint is that of the pinned key, as ssh-keygen -l shows it.
func (c *sshClient) fingerprint() string {
	text, _ := os.ReadFile(c.knownHosts) // Without the file there is no key.
	_, _, key, _, _, err := ssh.ParseKnownHosts(text)
	if err != nil {
		return "unknown"
	}
	return ssh.FingerprintSHA256(key)
}

func (c *sshClient) ownTrust() []string {
	checking := "accept-new"
	if c.pinned {
		checking = "yes"
	}
	path := strings.NewReplacer(`%`, `%%`, `\`, `\\`, `"`, `\"`).Replace(c.knownHosts)
	return []string{
		"StrictHostKeyChecking=" + checking, `UserKnownHostsFile="` + path + `"`, "GlobalKnownHostsFile=/dev/null",
		"HostKeyAlias=node", "CheckHostIP=no", // The key stays pinned if the address changes.
	}
}

func (c *sshClient) run(ctx context.Context, trust []string, host, command string, input []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	args := []string{"-a", "-k", "-x", "-T"}
	for _, option := range slices.Concat(trust, []string{
		"BatchMode=yes", "ClearAllForwardings=yes", "Tunnel=no", "ControlPath=none", "RemoteCommand=none",
		"NoHostAuthenticationForLocalhost=no", "UpdateHostKeys=no", "LogLevel=ERROR",
		"ConnectTimeout=20", "ServerAliveInterval=10", "ServerAliveCountMax=3",
	}) {
		args = append(args, "-o", option)
	}
	if c.Config != "" {
		args = append(args, "-F", c.Config)
	}
	if c.User != "" {
		args = append(args, "-l", c.User)
	}
	var output, complaints capped
	cmd := exec.CommandContext(ctx, "ssh", append(args, "--", host, command)...)
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stdout = &output
	cmd.Stderr = &complaints
	cmd.WaitDelay = time.Second // A ProxyCommand may outlive it.
	err := cmd.Run()
	said := strings.TrimSpace(string(complaints))
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return output, nil
	case strings.Contains(said, "Host key verification failed"):
		return nil, errHostKey
	case said != "":
		return nil, errors.New(console.OneLine(said[strings.LastIndexByte(said, '\n')+1:]))
	}
	return nil, err
}

// capped keeps the start of what a host says, which may be any host.
type capped []byte

func (c *capped) Write(data []byte) (int, error) {
	const most = 4 << 20
	*c = append(*c, data[:min(len(data), most-len(*c))]...)
	return len(data), nil
}
