package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/cmd/cfgdrive/internal/watch"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/spec"
)

// An sshFollower asks a node how first boot goes, again and again. So it needs no connection to outlast a reboot.
type sshFollower struct {
	*task
	client sshClient
	builds []string      // the full ids whose verdict counts
	pause  time.Duration // between questions
	doubt  time.Duration // how long cloud-init may take to end after the plan, which may have purged it

	news     string // what was last said of the node, other than steps
	shown    map[int]console.State
	step     string // the last that was seen to begin
	fault    string // cloud-init's first
	doneAt   time.Time
	unsealed bool
}

func newSSHFollower(t *task) *sshFollower {
	f := &sshFollower{task: t, builds: t.record.Builds, shown: map[int]console.State{}}
	f.pause = cmp.Or(t.options.SSH.pause, 5*time.Second)
	f.doubt = 12 * f.pause
	f.client = sshClient{SSH: t.options.SSH, knownHosts: t.Medium + ".known_hosts"}
	if t.Facts.Login != node.UnknownUser {
		f.client.User = cmp.Or(f.client.User, t.Facts.Login)
	}
	return f
}

func (f *sshFollower) follow(ctx context.Context, booted func()) console.Line {
	var last console.Line
	for {
		now := f.ask(ctx, booted)
		// A failure must be seen twice, since a node that is shutting down says that its agent was interrupted.
		if now.State == console.Done || now.State == console.Failed && now == last {
			return now
		}
		last = now
		select {
		case <-time.After(f.pause):
		case <-ctx.Done():
			detail := watch.Reason(ctx)
			if f.news != "" {
				detail += "; " + f.news
			}
			return console.Line{State: console.Failed, Step: f.step, Detail: detail}
		}
	}
}

// ask gives a verdict, or the zero Line.
func (f *sshFollower) ask(ctx context.Context, booted func()) console.Line {
	host := f.address(ctx)
	output, err := f.client.read(ctx, host, probeScript)
	var seen sighting
	if err == nil {
		seen, err = readSighting(output)
	}
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errHostKey):
		f.tell("%s now has another host key than when it showed this drive, and is not believed", host)
	case err != nil:
		f.tell("waiting for ssh to %s: %v", host, err)
	case f.Facts.HasPlan && !seen.isRoot:
		f.tell("the login on %s cannot use sudo without a password, which the agent's status needs", host)
	case !f.isOurs(seen):
		f.tell("%s answers, and does not run this drive yet", host)
	default:
		f.client.pinned = true
		booted()
		if seen.agent.State == console.Waiting {
			f.unseal(ctx, host, seen)
			return console.Line{}
		}
		f.news = ""
		return f.judge(seen)
	}
	return console.Line{}
}

func (f *sshFollower) tell(format string, args ...any) {
	if news := fmt.Sprintf(format, args...); news != f.news {
		f.news = news
		f.Say("%s", news)
	}
}

// address is the one that the drive gives the node, or else DHCP's, or else its name.
func (f *sshFollower) address(ctx context.Context) string {
	if nics := f.Facts.NICs(); len(nics) > 0 && len(nics[0].Addresses) > 0 {
		return nics[0].Addresses[0].Addr().String()
	}
	if f.machine != nil {
		return cmp.Or(f.machine.Address(ctx), f.Name)
	}
	if config := f.Facts.Network; config != nil && len(config.Addresses()) > 0 { // It is on a VLAN.
		return config.Addresses()[0].Addr().String()
	}
	return f.Name
}

// isOurs tells this drive's system from the server's former one, or from another host that has its address.
func (f *sshFollower) isOurs(seen sighting) bool {
	if !f.Facts.HasPlan { // An instance id that the user chose says nothing of the content.
		chosen := f.Keys.Has(spec.InstanceID) || f.Keys.Has(spec.MetaData)
		return seen.instanceID == f.Facts.InstanceID && (!chosen || seen.userDataSHA256 == f.userDataSHA256)
	}
	id, isSealed := sealed.SplitID(f.build) // All builds of a sealed drive have one id, whatever their secrets.
	return slices.Contains(f.builds, seen.agent.Drive) || seen.driveID == id && (!isSealed || seen.agent.Drive == "")
}

func (f *sshFollower) judge(seen sighting) console.Line {
	failed := func(step, detail string) console.Line {
		return console.Line{State: console.Failed, Step: console.OneLine(step), Detail: console.OneLine(detail)}
	}
	if len(seen.faults) > 0 {
		f.fault = cmp.Or(f.fault, seen.faults[0])
	}
	verdict := console.Line{State: console.Done}
	if f.fault != "" {
		verdict = failed(watch.CloudInitStep, f.fault)
	}
	agent := seen.agent
	runsOurs := f.Facts.HasPlan && slices.Contains(f.builds, agent.Drive)
	if runsOurs {
		f.showSteps(agent.Steps)
	}
	switch {
	case f.Facts.HasPlan && agent.State == console.Failed && (runsOurs || agent.Drive == ""):
		return failed(agent.Step, agent.Detail)
	case runsOurs && agent.State == console.Done:
		f.doneAt = cmp.Or(f.doneAt, time.Now())
		if seen.ended || time.Since(f.doneAt) > f.doubt {
			return verdict
		}
	case runsOurs:
	case !seen.ended:
		f.step = watch.CloudInitStep
	case f.Facts.HasPlan && agent.Drive != "":
		return failed("", "the node had run another drive's plan, and this one was not applied")
	case f.Facts.HasPlan:
		return failed(watch.CloudInitStep, cmp.Or(f.fault, "it ended without starting the agent"))
	case !strings.HasPrefix(seen.source, "DataSourceNoCloud") && !strings.HasPrefix(seen.source, "DataSourceConfigDrive"):
		return failed(watch.CloudInitStep, "it did not use the drive, but "+seen.source)
	default:
		return verdict
	}
	return console.Line{}
}

func (f *sshFollower) showSteps(steps []console.Line) {
	for _, step := range steps {
		if step.State == console.Pending || f.shown[step.Number] == step.State {
			continue
		}
		f.shown[step.Number] = step.State
		step.Total = len(steps)
		f.step = console.OneLine(step.Step)
		f.Say("%s", console.OneLine(watch.Text(step)))
	}
}

// unseal goes on waiting if it cannot do its work, since the user may unseal the node, or vouch for it, meanwhile.
func (f *sshFollower) unseal(ctx context.Context, host string, seen sighting) {
	if f.identity.Text == nil {
		f.tell("the drive is sealed, and no --identity was given")
		return
	}
	if f.unsealed {
		return
	}
	command := "/usr/local/bin/cfgdrive-agent unseal"
	if seen.bySudo {
		command = "sudo -n " + command
	}
	err := f.client.confide(ctx, host, command, f.identity.Text)
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, errHostKey):
		f.tell("the drive is sealed, and the identity is held back until your ssh knows %s, whose key is %s; "+
			"check that and add it to known_hosts, or use --trust-new-host", host, f.client.fingerprint())
	case err != nil:
		f.tell("the drive could not be unsealed: %v", err)
	default:
		f.unsealed = true
		f.tell("unsealed")
	}
}
