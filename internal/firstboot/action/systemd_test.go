package action

import (
	"context"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// unitIs is an answer of `systemctl show`.
func unitIs(state string, pid int) reply {
	return reply{out: fmt.Sprintf("MainPID=%d\nLoadState=loaded\nActiveState=%s\nNeedDaemonReload=no\n", pid, state)}
}

func TestServiceVerbs(t *testing.T) {
	r := newRig(t, nil)
	r.on("systemctl")
	r.on("systemctl show", unitIs("active", 7))
	web := []string{"web"}
	r.run(&Service{Names: web, State: "started", Enabled: new(true)})
	r.ran("systemctl enable web", "systemctl start web")
	r.run(&Service{Names: web, State: "stopped", Enabled: new(false)})
	r.ran("systemctl stop web", "systemctl disable web")
	r.run(&Service{Names: web, State: "reloaded"}, &Service{Names: web, Enabled: new(true)})
	r.ran("systemctl reload web", "systemctl enable web")

	r.on("systemctl show", reply{out: "LoadState=not-found\n"}, reply{out: "LoadState=loaded\nNeedDaemonReload=yes\n"})
	r.run(&Service{Names: []string{"absent", "edited"}, State: "restarted", IfPresent: true})
	r.ran("systemctl daemon-reload", "systemctl restart edited")
}

func TestServiceGoesOnAfterAFailure(t *testing.T) {
	r := newRig(t, nil)
	r.on("systemctl")
	r.on("systemctl enable a", reply{said: "Unit is masked.\n", err: exitStatus(1)})
	step := &Service{Names: []string{"a", "b"}, State: "started", Enabled: new(true)}
	r.fails(step, "cannot enable a: systemctl: exit status 1: Unit is masked.")
	r.ran("systemctl enable a", "systemctl start a", "systemctl enable b", "systemctl start b")

	r.on("systemctl show", reply{said: "Failed to connect to bus\n", err: exitStatus(1)})
	r.fails(step, "Failed to connect to bus")
	r.ran()
}

// daemonRig is a node with a program and a unit that runs. The daemon is healthy if `probe` succeeds.
func daemonRig(t *testing.T) (*rig, *Daemon) {
	r := newRig(t, map[string]string{"/opt/bin/etcd": "#!/bin/sh\n", "/etc/default/etcd": ""})
	r.host.MaxWait = time.Minute
	r.on("systemctl")
	r.on("systemctl show", unitIs("active", 7))
	r.on("journalctl", reply{out: "starting\nport in use\n"})
	r.on("probe")
	return r, &Daemon{Name: "etcd", Command: []string{"/opt/bin/etcd"}, Health: Wait{Command: []string{"probe"}}}
}

const etcdUnit = `[Unit]
Description=etcd
Wants=network-online.target
After=network-online.target
After=docker.service
After=time-sync.target

[Service]
ExecStart=/opt/bin/etcd \
  "--name=a b" \
  "100%% $$HOME \"q\" \\" \
  \; \
  "two\x0alines" \
  $EXTRA
EnvironmentFile=/etc/default/etcd
EnvironmentFile=/etc/cfgdrive/etcd.service.env
LimitNOFILE=4096
Restart=on-failure
RestartSec=5
User=etcd
WorkingDirectory=/srv/50%%

[Install]
WantedBy=multi-user.target
`

func TestDaemonWritesItsUnit(t *testing.T) {
	t.Setenv("PATH", "/usr/bin:/opt/bin")
	r, step := daemonRig(t)
	step.Command = []string{"etcd", "--name=a b", `100% $HOME "q" \`, ";", "two\nlines"}
	step.Env = map[string]string{"TOKEN": "a\"$b`", "A": "1"}
	step.EnvFiles = []string{"/etc/default/etcd"}
	step.ArgsFrom = []string{"EXTRA"}
	step.User = "etcd"
	step.Dir = "/srv/50%"
	step.After = []string{"docker", "time-sync.target"}
	step.Service = map[string]string{"LimitNOFILE": "4096", "Restart": "on-failure"}
	r.run(step)
	r.ran("systemctl enable etcd.service", "systemctl stop etcd.service", "systemctl start etcd.service", "probe")
	r.repeat(step)
	r.holds("/etc/systemd/system/etcd.service", 0o644, etcdUnit)
	r.holds("/etc/cfgdrive/etcd.service.env", 0o600, "A=\"1\"\nTOKEN=\"a\\\"\\$b\\`\"\n")
}

func TestDaemonNeedsItsFiles(t *testing.T) {
	r, step := daemonRig(t)
	step.EnvFiles = []string{"/etc/default/none"}
	r.fails(step, "/etc/default/none: no such file")
	r.fails(&Daemon{Name: "a", Command: []string{"sh"}}, `"sh": executable file not found`)
	r.fails(&Daemon{Name: "a", Command: []string{"/etc/default/etcd"}}, "permission denied")
	r.ran()
	if exists(r.at("/etc/systemd")) {
		t.Error("a unit was written")
	}
}

func TestDaemonThatDoesNotComeUp(t *testing.T) {
	failure := reply{err: exitStatus(1)}
	looping := reply{out: "NRestarts=10\nActiveState=activating\nMainPID=0\n"}
	for _, c := range []struct {
		start, probe, unit reply
		after              time.Duration
		want               string
	}{
		{start: failure, want: "systemctl: exit status 1"},
		{probe: failure, unit: unitIs("failed", 0), after: 5 * time.Second, want: "exits before it is healthy"},
		{probe: failure, unit: looping, after: 5 * time.Second, want: "exits before it is healthy"},
		{probe: failure, unit: unitIs("active", 4321), after: time.Minute, want: "last answer: probe: exit status 1"},
		{unit: unitIs("activating", 0), want: "the health check passes, but etcd.service is not running"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, step := daemonRig(t)
			r.on("systemctl start", c.start)
			r.on("systemctl show", c.unit)
			r.on("probe", c.probe)
			start := time.Now()
			r.fails(step, c.want+"; it last said: port in use")
			if took := time.Since(start); took != c.after {
				t.Errorf("%q came after %s, want %s", c.want, took, c.after)
			}
		})
	}
}

func TestDaemonQuotesTheProbeThatItsWatcherOverlaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, step := daemonRig(t)
		r.on("probe", reply{said: "refused\n", err: exitStatus(1)})
		r.host.Runner = func(ctx context.Context, c Command, stdout, stderr *os.File) error {
			if c.Argv[0] == "probe" {
				defer time.Sleep(7 * time.Second)
			}
			return r.runScripted(ctx, c, stdout, stderr)
		}
		r.fails(step, "last answer: probe: exit status 1: refused;")
	})
}
