package action

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

func TestRunPassesItsSettings(t *testing.T) {
	r := newRig(t, nil)
	r.on("sh -ec make", reply{out: " made\n", then: func() { r.write("/srv/made", "") }})
	step := &Run{Shell: "make", Dir: "/srv", Env: map[string]string{"WORD": "$(x); y"}, Creates: "/srv/made", Save: "out"}
	r.run(step)
	if c := r.commands[0]; c.Dir != r.at("/srv") || !slices.Contains(c.Env, "WORD=$(x); y") || r.defined["out"] != "made" {
		t.Errorf("ran %+v, and defined %q", c, r.defined)
	}
	r.run(step)
	r.ran("sh -ec make")
}

func TestRunToleratesOnlyWhatThePlanAllows(t *testing.T) {
	r := newRig(t, nil)
	add := []string{"useradd", "a"}
	r.on("useradd", reply{said: "a exists already\n", err: exitStatus(9)})
	r.run(&Run{Command: add, MayFail: true}, &Run{Command: add, OKIf: "already"})
	r.fails(&Run{Command: add, Save: "out"}, "useradd: exit status 9: a exists already")
	r.fails(&Run{Command: add, OKIf: "other words"}, "exit status 9")
	r.on("useradd", reply{err: context.DeadlineExceeded})
	r.fails(&Run{Command: add, MayFail: true}, "stopped at its deadline")
	if len(r.defined) > 0 {
		t.Errorf("a failed step defined %q", r.defined)
	}
}

// aptKey is only the first byte of a public-key packet, and some text.
const aptKey = "\x99key"

func TestRepositoryWritesItsListAndKey(t *testing.T) {
	armored := "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n" + base64.StdEncoding.EncodeToString([]byte(aptKey)) + "\n-----END"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, map[string]string{"/key.asc": armored, "/page": "<html>"}[request.URL.Path])
	}))
	defer server.Close()
	r := newRig(t, nil)
	r.on("apt-get -q update")
	key := Source{URL: server.URL + "/key.asc"}
	r.repeat(
		&Repository{Name: "own", Key: key, Lines: []string{
			"# note\n\n deb http://a.test/x stable main",
			"deb-src [arch=amd64] http://a.test/x stable main",
			"deb [signed-by=/other.gpg] http://a.test/y ./",
		}},
		&Repository{Name: "all", Key: key, Trust: "all", Lines: []string{"deb http://b.test stable main"}},
		&Repository{Name: "private", Lines: []string{"deb http://me:word@c.test stable main"}},
	)
	r.holds("/etc/apt/sources.list.d/own.list", 0o644,
		"deb [signed-by=/etc/apt/keyrings/own.gpg] http://a.test/x stable main\n"+
			"deb-src [arch=amd64 signed-by=/etc/apt/keyrings/own.gpg] http://a.test/x stable main\n"+
			"deb [signed-by=/other.gpg] http://a.test/y ./\n")
	r.holds("/etc/apt/keyrings/own.gpg", 0o644, aptKey)
	r.holds("/etc/apt/sources.list.d/all.list", 0o644, "deb http://b.test stable main\n")
	r.holds("/etc/apt/trusted.gpg.d/all.gpg", 0o644, aptKey)
	r.holds("/etc/apt/sources.list.d/private.list", 0o600, "deb http://me:word@c.test stable main\n")

	before := r.snapshot()
	page := Source{URL: server.URL + "/page?token=s3cret"}
	r.fails(&Repository{Name: "bad", Key: page}, "/page is not an OpenPGP public key")
	r.fails(&Repository{Name: "bad", Key: Source{URL: key.URL, SHA256: strings.Repeat("0", 64)}}, "wrong checksum")
	if r.snapshot() != before {
		t.Error("a bad key changed the node")
	}
}

func TestRepositoryFailsOnlyForItsOwnServer(t *testing.T) {
	r := newRig(t, nil)
	at := func(address string) *Repository {
		return &Repository{Name: "a", Lines: []string{"deb " + address + " stable main"}}
	}
	const warning = "W: Failed to fetch http://a.test/salt/dists/stable/InRelease  Could not resolve"
	r.on("apt-get -q update", reply{said: warning + "\n"})
	r.fails(at("http://me:word@a.test/salt/"), "apt-get update: "+warning)
	r.run(at("http://a.test/sa"), at("http://b.test/salt"))
	r.on("apt-get -q update", reply{said: "E: not signed\n", err: exitStatus(100)})
	r.fails(at("http://b.test"), "E: not signed")
}

func TestPackages(t *testing.T) {
	const update = "apt-get -q update"
	const install = "apt-get -q install -y -o Dpkg::Options::=--force-confold vim salt-*"
	r := newRig(t, nil)
	r.on("apt-get")
	names := []string{" vim\nsalt-* "}
	r.run(&Packages{Names: names})
	if env := r.commands[1].Env; !slices.Contains(env, "DEBIAN_FRONTEND=noninteractive") {
		t.Errorf("apt-get may ask questions, with %q", env)
	}
	r.ran(update, install)

	r.on(update, reply{err: exitStatus(100)})
	r.fails(&Packages{Names: names}, "exit status 100")
	r.ran(update)

	r.write("/var/lib/dpkg/updates/0001", "")
	r.on("dpkg", reply{err: exitStatus(1)})
	r.run(&Packages{Names: names, Update: new(false)})
	r.ran("dpkg --force-confold --configure -a", install)
}

func TestMAAS(t *testing.T) {
	const login = `bash -ec . "$1"; printf '\n%s' "${PROFILE:?}" login ROOT/login.sh`
	const repositories, notifications = "maas admin package-repositories read", "maas admin notifications read"
	r := newRig(t, map[string]string{"/login.sh": ""})
	r.on("bash", reply{out: "You are now logged in\nadmin"})
	r.on("maas")
	r.on(repositories, reply{out: `[{"id": 1, "name": "ports"}, {"id": 2, "name": "main"}]`})
	r.on(notifications, reply{out: `[{"id": 8}, {"id": 9}]`})
	r.on("maas admin package-repository update 2 a=1", reply{said: "refused\n", err: exitStatus(2)})
	step := &MAAS{Login: "/login.sh", Repository: "main", Settings: []string{"a=1", "b=2"}, ClearNotifications: true}
	r.run(step)
	r.ran(login,
		repositories, "maas admin package-repository update 2 a=1", "maas admin package-repository update 2 b=2",
		notifications, "maas admin notification delete 8", "maas admin notification delete 9")
	r.warned("package-repository update: maas: exit status 2: refused")

	r.on(repositories, reply{out: "<html>"})
	r.on(notifications, reply{err: exitStatus(2)})
	r.run(step)
	r.ran(login, repositories, notifications)
	r.warned("the answer is not a list", "MAAS has no package repository main", "notifications read: maas")

	r.on("bash", reply{err: exitStatus(1)})
	wantPermanent(t, r.failure(step, "cannot log in with /login.sh"), false)
	wantPermanent(t, r.failure(&MAAS{Login: "/none"}, "no such file"), true)
	r.ran(login)
}

func TestWaitProbesUntilTheAnswerIsRight(t *testing.T) {
	r := newRig(t, nil)
	r.on("probe", reply{err: exitStatus(1)}, reply{out: "down"}, reply{out: "up"})
	r.run(&Wait{Command: []string{"probe"}, HTTP: HTTP{Contains: "up"}})
	r.ran("probe", "probe", "probe")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	port := &Wait{TCP: listener.Addr().String()}
	r.run(port)
	listener.Close()
	r.host.MaxWait = time.Millisecond
	r.fails(port, "connection refused")
}

func TestWaitTellsAnotherServerNoSecret(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		if told := request.Header.Get("Authorization") + request.Referer(); told != "" {
			t.Errorf("the other server was told %q", told)
		}
	}))
	defer other.Close()
	server := httptest.NewTLSServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	r := newRig(t, map[string]string{"/token": "word", "/ca.crt": string(ca)})
	r.host.MaxWait = time.Millisecond
	r.run(&Wait{HTTP: HTTP{URL: server.URL + "?token=s3cret", CA: "/ca.crt", TokenFile: "/token"}})
}

func TestWaitForHTTP(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case request.URL.Path == "/moved":
			http.Redirect(w, request, "/", http.StatusFound)
		case request.Header.Get("Authorization") != "Bearer word":
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	r := newRig(t, map[string]string{"/token": "word\n"})
	r.host.MaxWait = time.Millisecond
	moved := server.URL + "/moved"
	r.run(&Wait{HTTP: HTTP{URL: moved, TokenFile: "/token"}}, &Wait{HTTP: HTTP{URL: moved, Status: []int{302}}})
	r.fails(&Wait{HTTP: HTTP{URL: moved + "?token=s3cret"}}, moved+": HTTP 401")
	r.fails(&Wait{HTTP: HTTP{URL: moved, TokenFile: "/none"}}, "no such file")
	r.fails(&Wait{HTTP: HTTP{URL: moved, CA: "/none"}}, "no such file")
	r.fails(&Wait{HTTP: HTTP{URL: moved, CA: "/token"}}, "/token holds no certificate")
	r.fails(&Wait{HTTP: HTTP{URL: moved, Cert: "/token", Key: "/token"}}, "PEM data")
}
