package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cfgdrive/internal/download"
	"cfgdrive/internal/secret"
)

// nowhere is given to git as a home or a repository, so that it does not find the user's.
const nowhere = os.DevNull + "/nowhere"

// git runs git on the repository at gitDir, out of reach of the user's
// settings: line endings, filters, hooks and pack options would change a tree.
func git(ctx context.Context, gitDir, input string, args ...string) (string, error) {
	cmd := gitCommand(ctx, gitDir, args)
	isForGit := func(variable string) bool { return strings.HasPrefix(variable, "GIT_") }
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isForGit),
		"LC_ALL=C", "HOME="+nowhere, "XDG_CONFIG_HOME="+nowhere, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	var complaints bytes.Buffer
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", gitFailure(err, complaints.String())
	}
	return string(out), nil
}

func gitCommand(ctx context.Context, gitDir string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir=" + gitDir}, args...)...)
	// In a session of its own, git cannot prompt on the terminal, and its helpers can be stopped with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func gitVersion(ctx context.Context) string {
	out, _ := git(ctx, nowhere, "", "version")
	return strings.TrimSpace(strings.TrimPrefix(out, "git version "))
}

// remote is a repository to fetch from.
type remote struct {
	url     string
	secrets secrets
}

// talk runs a git command that connects to r. The user's settings apply, for
// their credential helpers, proxies, CAs and address rewriting.
func (f *fetcher) talk(ctx context.Context, r remote, gitDir string, args ...string) (out string, err error) {
	settings, env := r.secrets.forGit()
	if r.secrets.sshKey != "" {
		keyFile, err := writeKey(r.secrets.sshKey)
		if err != nil {
			return "", err
		}
		defer os.Remove(keyFile)
		ssh := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), "ssh")
		env = append(env, "CFGDRIVE_SSH_KEY="+keyFile,
			"GIT_SSH_COMMAND="+ssh+` -o IdentitiesOnly=yes -i "$CFGDRIVE_SSH_KEY"`)
	}
	err = f.online(ctx, func(ctx context.Context, alive func()) error {
		go watchPacks(ctx, gitDir, f.timeout/4, alive)
		cmd := gitCommand(ctx, gitDir, slices.Concat(settings, args))
		cmd.Env = append(slices.DeleteFunc(os.Environ(), namesRepository), env...)
		var complaints bytes.Buffer
		cmd.Stderr = writerFunc(func(p []byte) {
			alive()
			complaints.Write(p)
			if lines := splitLines(string(p)); len(lines) > 0 && strings.Contains(lines[len(lines)-1], "% (") {
				f.report(r.secrets.hide(strings.ToLower(lines[len(lines)-1])), true)
			}
		})
		output, err := outputOf(cmd, alive)
		if err != nil {
			return gitFailure(err, complaints.String())
		}
		if strings.Contains(complaints.String(), "shallow roots") {
			return failf("the repository is a shallow clone").
				Fix("run `git fetch --unshallow` in it, or name its folder as a local path")
		}
		out = string(output)
		return nil
	})
	return out, err
}

// outputOf reads all of standard output, but does not wait long for the end of
// standard error, which a shared SSH connection may keep open after git is gone.
func outputOf(cmd *exec.Cmd, alive func()) ([]byte, error) {
	cmd.WaitDelay = 3 * time.Second
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	output, readErr := io.ReadAll(download.Observe(pipe, func(int, error) { alive() }))
	if err := cmd.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, err
	}
	return output, readErr
}

// namesRepository picks the variables with which a calling hook would point git at its own repository.
func namesRepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{
		"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE",
		"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE",
	}, name)
}

// forGit passes credentials in the environment, where other users cannot see
// them, and for their own server alone.
func (s secrets) forGit() (settings, env []string) {
	env = []string{"GIT_TERMINAL_PROMPT=0", "LC_ALL=C"}
	if s.origin == "" {
		return nil, env
	}
	const answer = `!f() { printf 'username=%s\npassword=%s\n' "$CFGDRIVE_GIT_USER" "$CFGDRIVE_GIT_PASSWORD"; }; f`
	helper := "credential." + s.origin + ".helper="
	if s.password == "" && !secret.IsToken(s.user) {
		// A bare user name: the user's own helper has the password, if there is one.
		settings = []string{"-c", "credential." + s.origin + ".username=" + s.user}
	} else {
		settings = []string{"-c", helper} // An empty helper drops the user's, which would store the password.
	}
	settings = append(settings, "-c", helper+answer)
	env = append(env, "CFGDRIVE_GIT_USER="+s.user, "CFGDRIVE_GIT_PASSWORD="+s.password)
	return settings, env
}

func writeKey(encoded string) (path string, err error) {
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", failf("sshkey is not base64").Fix("give the output of `base64 -w0 KEYFILE`")
	}
	file, err := os.CreateTemp("", "cfgdrive-key")
	if err != nil {
		return "", err
	}
	// ssh refuses a key that has lost its last newline.
	_, err = file.Write(append(bytes.TrimSpace(key), '\n'))
	if err := cmp.Or(err, file.Close()); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return filepath.Abs(file.Name())
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

// gitFailure makes one line and a hint of what git printed.
func gitFailure(err error, complaints string) error {
	if errors.Is(err, exec.ErrNotFound) {
		return failf("git is not installed").Fix("install git, or name a local folder")
	}
	lines := splitLines(complaints)
	cause := err.Error()
	// The first complaint is the cause; the later ones follow from it.
	if i := slices.IndexFunc(lines, isComplaint); i >= 0 {
		cause = strings.TrimPrefix(strings.TrimPrefix(lines[i], "fatal: "), "error: ")
		if strings.HasSuffix(cause, ":") && i+1 < len(lines) {
			cause += " " + lines[i+1]
		}
	}
	if strings.HasPrefix(cause, "unable to access '") {
		_, cause, _ = strings.Cut(cause, "': ")
	}
	problem := failf("%s", strings.TrimSpace(cause))
	switch {
	case mentions(complaints, syscall.ENOSPC.Error(), "out of diskspace"):
		return syscall.ENOSPC
	case mentions(cause, "unable to write"): // git does not say why.
		return problem.Fix("the cache's disk may have no space left: free some, or name another folder with --cache")
	case mentions(complaints, "could not read username", "could not read password",
		"authentication failed", "error: 401", "error: 403"):
		return failf("the server wants credentials, or refused those given").
			Fix("give them in a git credential helper, in ~/.netrc, or as USER:PASSWORD@ in the address")
	case mentions(complaints, "host key verification failed"):
		return problem.Fix("connect once with ssh, or add the server's key to ~/.ssh/known_hosts")
	case mentions(complaints, "permission denied ("):
		return problem.Fix("load your key with ssh-add, or name it in ~/.ssh/config")
	case mentions(complaints, "certificate"):
		return problem.Fix("add your CA to the system's, or name its file in GIT_SSL_CAINFO")
	case mentions(complaints, "not our ref", "unadvertised object", "couldn't find remote ref"):
		return errGone
	case mentions(complaints, "corrupt", "bad object", "packfile", "inflate", "index file"):
		return problem.Fix("if the server's copy is sound, the cache is damaged: delete the folder git in it")
	case mentions(complaints, "not found", "not appear to be a git", "not valid: is this a git", "not exported"):
		return problem.Fix("check the address; a repository on a static web server needs `git update-server-info`")
	case mentions(complaints, "connect", "timed out", "hung up", "early eof", "rpc failed", "empty reply",
		"transfer closed", "error: 5", "error: 429", "error: 408", "temporary failure", "could not resolve", "recv failure"):
		return passing{problem.Fix(unreachableHint)}
	}
	return problem
}

func isComplaint(line string) bool {
	return mentions(line, "fatal:", "error:", "ssh:", "denied", "failed", "connection ")
}

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

var errGone = errors.New("the server has no such object")
