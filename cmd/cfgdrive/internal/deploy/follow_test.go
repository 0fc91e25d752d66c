package deploy

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/drive"
	"cfgdrive/test/testkit"
)

// sshStandIn gives the answers in turn, and then the last for ever. One that begins with ssh: is a failure.
// It unseals if it is to trust a file of deploy's, or if the user's known_hosts exists.
const sshStandIn = `#!/bin/sh
cd "${0%/*}/.." || exit
echo "$*" >>ssh.log
case $* in
*UserKnownHostsFile*unseal) exec cat >received ;;
*unseal) [ -e known_hosts ] && exec cat >received; echo 'Host key verification failed.' >&2; exit 255 ;;
esac
answer=$(ls answers/* | head -n 1)
if grep -q ^ssh: "$answer"; then cat "$answer" >&2; status=255; else cat "$answer"; fi
[ "$(ls answers | wc -l)" = 1 ] && echo >>repeats || rm "$answer"
exit "${status:-0}"
`

const (
	refused    = "ssh: connect to host 192.0.2.15 port 22: Connection refused"
	otherKey   = "ssh: Host key verification failed."
	ours       = "cfgdrive-instance $INSTANCE\ncfgdrive-drive $ID\n"
	theirs     = "cfgdrive-instance former\ncfgdrive-drive former\n"
	ended      = `cfgdrive-result {"v1": {"datasource": "DataSourceConfigDrive [net]", "errors": []}}` + "\n"
	runcmd     = "cfgdrive-fault a script failed: runcmd\n"
	lone       = "hostname: a\ntarget: rack://a\nip: 192.0.2.15/24\nmac: \"52:54:00:00:00:01\"\ncloud-user-name: ops\nssh-key: " + opsKey + "\n"
	opsKey     = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
	withPlan   = lone + "plan: plan.yaml\n"
	withSecret = withPlan + "seal-to: site.pub\nenv: {PASSWORD: swordfish}\n"
)

func agentSays(driveID, state string) string {
	step := map[string]string{"running": "running", "failed": "failed"}[state]
	if step == "" {
		step = "ok"
	}
	return fmt.Sprintf(`cfgdrive-agent {"drive": %q, "state": %q, "step": "one", "detail": "no space", `+
		`"steps": [{"number": 1, "name": "one", "state": %q}]}`+"\n", driveID, state, step)
}

// answer has ssh give these answers, in which $ID, $BUILD and $INSTANCE stand for those of the drive that was started.
// The run is interrupted when the last has been given many times.
func (s *site) answer(answers ...string) context.Context {
	s.write("bin/ssh", sshStandIn)
	s.t.Setenv("PATH", s.path("bin")+":"+os.Getenv("PATH"))
	ctx, interrupt := context.WithCancel(s.t.Context())
	s.during = func(_ context.Context, call string, node *Node, _ Signs) error {
		if call != "a start" {
			return nil
		}
		d, err := drive.Open(node.Medium)
		if err != nil {
			return err
		}
		defer d.Close()
		ids := strings.NewReplacer("$ID", d.Manifest.ID, "$BUILD", sealed.FullID(d.Manifest), "$INSTANCE", node.Facts.InstanceID)
		for i, text := range answers {
			if !strings.HasPrefix(text, "ssh:") {
				text = "Welcome!\ncfgdrive-uid 0\ncfgdrive-sudo-user ops\n" + ids.Replace(text) + "cfgdrive-end\n"
			}
			s.write(fmt.Sprintf("answers/%02d", i), text)
		}
		return nil
	}
	go func() {
		defer interrupt()
		for ctx.Err() == nil {
			if repeats, _ := os.ReadFile(s.path("repeats")); len(repeats) > 20 {
				return
			}
			time.Sleep(5 * time.Millisecond)
		}
	}()
	return ctx
}

func TestVerdictsOverSSH(t *testing.T) {
	running, done, failed := ours+agentSays("$BUILD", "running"), ours+agentSays("$BUILD", "done"), ours+agentSays("$BUILD", "failed")
	endedWith := func(old, replacement string) string { return strings.Replace(ended, old, replacement, 1) }
	for name, c := range map[string]struct {
		spec    string
		answers []string
		want    string
	}{
		"no plan":               {lone, []string{refused, ours, ours + ended}, "a done"},
		"runcmd fails":          {lone, []string{ours + runcmd + ended}, `step "cloud-init": a script failed`},
		"a module fails":        {lone, []string{ours + endedWith("[]", `["('ntp', x)"]`)}, "ntp"},
		"another datasource":    {lone, []string{ours + endedWith("ConfigDrive", "None")}, "did not use the drive"},
		"the former system":     {lone, []string{theirs + ended}, "interrupted; 192.0.2.15 answers, and does not run this drive"},
		"the former, by one id": {lone + "instance-id: fixed\n", []string{ours + ended}, "does not run this drive"},
		"never up":              {lone, []string{refused}, "Connection refused"},

		"a plan with a reboot":  {withPlan, []string{ours, running, ours + agentSays("$BUILD", "rebooting") + ended, refused, done + ended}, "a done"},
		"a step fails":          {withPlan, []string{running, failed}, `first boot failed at step "one": no space`},
		"shutting down":         {withPlan, []string{running, failed, refused, done + ended}, "a done"},
		"a step hangs":          {withPlan, []string{running, refused}, `step "one": interrupted; waiting for ssh`},
		"a stale success":       {withPlan, []string{theirs + agentSays("former", "done") + ended, failed}, "no space"},
		"a stale failure":       {withPlan, []string{theirs + agentSays("former", "failed"), ours + agentSays("former", "failed"), ours + agentSays("former", "failed"), done + ended}, "a done"},
		"not applied":           {withPlan, []string{ours + agentSays("former", "done") + ended}, "was not applied"},
		"no agent":              {withPlan, []string{ours + ended}, "without starting the agent"},
		"the launcher fails":    {withPlan, []string{ours + agentSays("", "failed")}, "no space"},
		"runcmd fails as well":  {withPlan, []string{done, done + runcmd + ended}, "a script failed"},
		"resumed by hand":       {withPlan, []string{done + endedWith("[]", `["Runparts: 1 failures (zzzz-cfgdrive) in 1"]`)}, "a done"},
		"cloud-init is purged":  {withPlan, []string{done}, "a done"},
		"no sudo":               {withPlan, []string{"cfgdrive-uid 1000\n" + ours}, "cannot use sudo"},
		"the host key changes":  {withPlan, []string{running, otherKey}, "another host key"},
		"sealed, another build": {withSecret, []string{ours + agentSays("$ID+0123", "done") + ended}, "does not run this drive"},
		"sealed, no identity":   {withSecret, []string{ours + agentSays("$BUILD", "waiting")}, "no --identity"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, c.spec)
			s.identity("site")
			got := s.deploy(s.answer(c.answers...), Options{Wait: true})
			testkit.Contains(t, got, c.want)
			equal(t, got == "a done", c.want == "a done")
		})
	}
}

func TestTheKeyIsPinnedOnceTheHostShowsTheDrive(t *testing.T) {
	s := newSite(t, lone)
	equal(t, s.deploy(s.answer(theirs, ours, ours+ended), Options{Wait: true}), "a done")
	calls := strings.Split(testkit.ReadFile(t, s.path("ssh.log")), "\n")
	testkit.Contains(t, calls[1], "StrictHostKeyChecking=accept-new", "-a -k -x", "-l ops -- 192.0.2.15 ")
	testkit.Contains(t, calls[2], "StrictHostKeyChecking=yes", "UserKnownHostsFile")
	equal(t, s.deploy(t.Context(), Options{Wait: true}), "a unchanged")
}

func TestAFailedFirstBootStaysFailedUntilItIsSeenDone(t *testing.T) {
	s := newSite(t, withPlan)
	testkit.Contains(t, s.deploy(s.answer(ours+agentSays("$BUILD", "failed")), Options{Wait: true}), "no space")
	testkit.Contains(t, s.deploy(t.Context(), Options{}), "a failed error: its first boot had failed")
	s.write("answers/00", strings.ReplaceAll(testkit.ReadFile(t, s.path("answers/00")), "failed", "done"))
	equal(t, s.deploy(t.Context(), Options{Wait: true}), "a done")
	equal(t, s.calls["a"], "look close")
}

func TestATimeoutEndsTheHoldAndIsAFailure(t *testing.T) {
	s := newSite(t, lone)
	s.answer()
	s.during = func(ctx context.Context, call string, _ *Node, signs Signs) error {
		if call != "a hold" {
			return nil
		}
		select {
		case <-signs.Ended:
			t.Error("there was no verdict")
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	testkit.Contains(t, s.deploy(t.Context(), Options{Wait: true, Timeout: time.Millisecond}), "first boot failed: timed out after 1ms")
	testkit.Contains(t, s.deploy(t.Context(), Options{Timeout: time.Millisecond}), "timed out after 1ms, while the node still needed")
}

func TestHoldSeesTheSigns(t *testing.T) {
	s := newSite(t, lone)
	ctx := s.answer(refused, ours+ended)
	start := s.during
	s.during = func(ctx context.Context, call string, node *Node, signs Signs) error {
		if call == "a hold" {
			<-signs.Booted
			<-signs.Ended
		}
		return start(ctx, call, node, signs)
	}
	equal(t, s.deploy(ctx, Options{Wait: true}), "a done")
}

func TestTheIdentityGoesOnlyToAVerifiedHost(t *testing.T) {
	waiting := ours + agentSays("$BUILD", "waiting")
	for name, c := range map[string]struct {
		known, trust, sent bool
		answers            []string
	}{
		"unknown":                {answers: []string{waiting}},
		"known":                  {known: true, sent: true, answers: []string{waiting}},
		"trusted":                {trust: true, sent: true, answers: []string{waiting}},
		"trusted, another drive": {known: true, trust: true, answers: []string{ours + agentSays("$ID+0123", "waiting")}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, withSecret)
			s.identity("other")
			key := s.identity("site")
			if c.known {
				s.write("known_hosts", "")
			}
			options := Options{Wait: true, Identities: []string{s.path("other"), s.path("site")}, SSH: SSH{TrustNewHost: c.trust}}
			got := s.deploy(s.answer(c.answers...), options)
			received, _ := os.ReadFile(s.path("received"))
			equal(t, string(received), map[bool]string{true: key + "\n"}[c.sent])
			equal(t, strings.Contains(got+s.said+testkit.ReadFile(t, s.path("ssh.log")), key), false)
			equal(t, strings.Contains(got, "held back"), name == "unknown")
		})
	}
}

func TestAWrongIdentityIsFoundBeforeAnyContact(t *testing.T) {
	s := newSite(t, withSecret)
	s.identity("site")
	s.identity("other")
	testkit.Contains(t, s.deploy(t.Context(), Options{Wait: true, Identities: []string{s.path("other")}}), "no --identity opens the drive of a")
	equal(t, len(s.calls), 0)
}
