//go:build e2e

package sources

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

// serveSSH runs git-upload-pack in dir for whoever holds key, which is also the host's.
func serveSSH(t *testing.T, dir string, key ssh.Signer) (port int) {
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(offered.Marshal(), key.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(key)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testkit.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveConnection(conn, config, dir)
		}
	}()
	return int(listener.Addr().(*net.TCPAddr).AddrPort().Port())
}

func serveConnection(conn net.Conn, config *ssh.ServerConfig, dir string) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			var payload struct{ Command string }
			if request.Type != "exec" || ssh.Unmarshal(request.Payload, &payload) != nil || request.Reply(true, nil) != nil {
				continue
			}
			repository := strings.Trim(strings.TrimPrefix(payload.Command, "git-upload-pack "), "'")
			cmd := exec.Command("git", "upload-pack", repository)
			cmd.Dir = dir
			cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
			input, _ := cmd.StdinPipe()
			go func() {
				_, _ = io.Copy(input, channel)
				input.Close()
			}()
			var exit struct{ Status uint32 }
			if cmd.Run() != nil {
				exit.Status = 1
			}
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
			channel.Close()
		}
	}
}

func TestGitOverSSH(t *testing.T) {
	repositories, s := upstream.New(t, (*httptest.Server).Start), newSite(t)
	library := repositories.Repo("lib.git").Commit(files{"lib.sh": "library"})
	repositories.Repo("tools.git").Submodule("lib", "../lib.git", library)
	s.sh(`ssh-keygen -q -t ed25519 -N '' -f key`)
	private := testkit.ReadFile(t, s.dir, "key")
	key, err := ssh.ParsePrivateKey([]byte(private))
	testkit.Must(t, err)
	port := serveSSH(t, repositories.Dir, key)
	testkit.WriteFiles(t, s.dir, files{"ssh_config": fmt.Sprintf(
		"Host *\nHostName 127.0.0.1\nPort %d\nUserKnownHostsFile %[2]s/known_hosts\nIdentityFile none\nHost with-key\nIdentityFile %[2]s/key\n", port, s.dir)})
	s.env = append(s.env, "GIT_SSH_COMMAND=ssh -F "+s.dir+"/ssh_config")

	const build = `cfgdrive build --hostname a --add "$1:tools" -o a.iso; bsdtar -xOf a.iso tools/lib/lib.sh | grep -x library`
	url := fmt.Sprintf("ssh://git@127.0.0.1:%d%s/tools.git", port, repositories.Dir)
	s.fails("known_hosts", build, url)
	s.sh(`echo "[127.0.0.1]:$1 $(cat key.pub)" >known_hosts`, fmt.Sprint(port))
	s.fails("ssh-add", build, url)
	s.sh(build, "deploy@with-key:tools.git?ref=main") // The path is relative to the user's home.

	encoded := base64.StdEncoding.EncodeToString([]byte(private))
	if out := s.sh(build, url+"?sshkey="+encoded); strings.Contains(out, encoded[:40]) {
		t.Errorf("the output shows the key: %s", out)
	}
	s.sh(`if grep -rlF -e "$1" -e "$(sed -n 3p key)" . | grep -vx ./key; then exit 1; fi`, encoded[:40])
}
