package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
	"cfgdrive/test/upstream"
)

func TestStripConfig(t *testing.T) {
	const config = `[core]
	repositoryformatversion = 0
	sshCommand = sshpass -p SECRET ssh
[remote "origin"]
	url = https://me:SECRET@host/m.git
	pushurl = "https://SECRET@host/m.git?private_token=SECRET"
	# url = https://me:SECRET@old/m.git
	proxy = me:SECRET@proxy:3128
[remote "long"]
	url = https://me:SE\
CRET@host/m.git
[remote "ssh"] url = ssh://git@host/m.git
[http "https://me:SECRET@host/"] ExtraHeader = AUTHORIZATION: basic SECRET
	sslVerify = false
[credential "https://host"]
	helper = "!f() { echo password=SECRET; \
		}; f"
	username = SECRET
[url "https://oauth2:SECRET@host/"]
	insteadOf = https://host/
[url "https://mirror/"]
	insteadOf = https://host/
[sendemail]
	smtpPass = SECRET
[github]
	oauth-token = SECRET
[branch "main"]
	remote = origin
`
	const want = `core.repositoryformatversion=0
remote.origin.url=https://host/m.git
remote.origin.pushurl=https://host/m.git
remote.origin.proxy=proxy:3128
remote.long.url=https://host/m.git
remote.ssh.url=ssh://git@host/m.git
http.https://host/.sslverify=false
url.https://mirror/.insteadof=https://host/
branch.main.remote=origin`
	for _, text := range []string{config, "\ufeff" + strings.ReplaceAll(config, "\n", "\r\n")} {
		dir := t.TempDir()
		testkit.WriteFiles(t, dir, files{"config": string(StripCredentials("config", []byte(text)))})
		holdsNone(t, dir, "CRET")
		equal(t, upstream.Git(t, dir, "config", "-f", "config", "--list"), want)
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	const text = "[database]\nurl = postgres://app:pw@db/app\npassword = pw\n"
	for _, name := range []string{"app/config", "logs/HEAD"} {
		equal(t, string(StripCredentials(name, []byte(text))), text)
	}
	const modules = "[submodule \"s\"]\n\turl = https://jdoe@host/s\n"
	equal(t, string(StripCredentials(".gitmodules", []byte(modules))), modules)
	withPassword := strings.Replace(modules, "@", ":pw@", 1)
	equal(t, string(StripCredentials(".gitmodules", []byte(withPassword))), strings.Replace(modules, "jdoe@", "", 1))
	equal(t, HoldsCredentials("classes/config.yml"), false)
}

func TestARealCloneIsLeftWithoutCredentials(t *testing.T) {
	t.Parallel()
	s, dir := serve(t), t.TempDir()
	repo, _ := model(t, s)
	upstream.Git(t, dir, "clone", "-q", "--mirror", s.Private()+"/model.git", "bare")
	upstream.Git(t, dir, "clone", "-q", s.Private()+"/model.git", "work")
	work := filepath.Join(dir, "work")
	upstream.Git(t, work, "submodule", "-q", "update", "--init")
	repo.Commit(nil)
	upstream.Git(t, work, "pull", "-q", s.Private()+"/model.git")
	leaks := 0
	for name, content := range filesOf(t, dir) {
		leaks += strings.Count(content, upstream.Password)
		if HoldsCredentials(name) {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, name), StripCredentials(name, []byte(content)), 0o644))
		}
	}
	equal(t, leaks >= 4, true)
	holdsNone(t, dir, upstream.Password)
	equal(t, upstream.Git(t, work, "status", "--porcelain"), "")
	equal(t, upstream.Git(t, filepath.Join(dir, "bare"), "remote", "get-url", "origin"), s.URL+"/private/model.git")
}
