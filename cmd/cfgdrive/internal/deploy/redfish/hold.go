package redfish

import (
	"cmp"
	"context"
	"errors"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/internal/diag"
)

// Hold serves the medium until the signs, or else the BMC's reads, show that the node is done with it.
func (t *target) Hold(ctx context.Context, signs deploy.Signs) error {
	if t.noted == wasRead || t.noted == wasLeft && (t.slot == nil || t.driver.options.Eject) {
		return t.release(ctx)
	}
	watched := signs.Ended != nil
	if !t.node.Installer {
		signs.Booted = nil // The agent has yet to copy the drive.
	}
	if !watched && !t.unsure && !t.hasCopy() {
		t.node.Say("serving the medium %s", t.until())
	}
	for {
		if over, err := t.judge(ctx, watched); over || err != nil {
			return err
		}
		select {
		case <-signs.Booted:
			return t.release(ctx)
		case <-signs.Ended:
			return t.release(ctx)
		case <-ctx.Done():
			return t.stopped(ctx.Err())
		case <-time.After(t.driver.pace.poll):
		}
	}
}

func (t *target) until() string {
	switch {
	case t.reading.sealed:
		return "until deploy is interrupted, since a sealed drive is read whenever it is unsealed; --wait sees when that is"
	case len(t.reading.needed) == 0:
		return "until the node has left it alone for " + t.driver.pace.longWait.String()
	}
	return "until the node has read it"
}

// hasCopy reports whether the BMC needs no more of our server. A small image fits in the buffers of one that streams.
func (t *target) hasCopy() bool {
	return t.slot != nil && (t.copied || t.reading.progress().copied && t.slot.TransferMethod != "Stream")
}

// judge acts on what the BMC has read, and reports whether Hold is over.
func (t *target) judge(ctx context.Context, watched bool) (over bool, _ error) {
	progress := t.reading.progress()
	switch {
	case watched && (t.hasCopy() || !t.node.Installer):
		return false, nil
	case t.hasCopy():
		return true, cmp.Or(t.leave(ctx), deploy.ErrStillNeeded)
	case t.unsure && !watched:
		return true, diag.Errorf(t.keys.at, "an interrupted run started this server, and nothing shows how far it came").
			Fix("--wait follows it; %s", t.howToStartOver())
	case t.reading.sealed:
		return false, nil
	case progress.isOver(t.driver.pace):
		return true, t.release(ctx)
	case !watched && time.Since(progress.last) > t.driver.pace.stall:
		return true, t.stopped(context.DeadlineExceeded)
	case progress.complete && t.told < 100:
		t.told = 100
		t.node.Say("the node has read its medium")
		if t.node.Installer { // It is about to restart. A BMC that refuses now is asked again at the end.
			_ = t.system.bootDisk(ctx)
		}
	case progress.percent() >= t.told+20:
		t.told = progress.percent()
		t.node.Say("the node has read %d%% of its medium", t.told)
	}
	return false, nil
}

func (t *target) note(ctx context.Context, what string) error {
	if what == "" {
		return t.node.Keep(ctx, deploy.Started, nil)
	}
	return t.node.Keep(ctx, deploy.Started, map[string]string{mediumNote: what})
}

func (t *target) howToStartOver() string {
	if t.node.Installer {
		return "--recreate --restart boots the installer again"
	}
	return "--restart starts it again"
}

// stopped explains a timeout by how far the node has come.
func (t *target) stopped(cause error) error {
	progress := t.reading.progress()
	switch {
	case !errors.Is(cause, context.DeadlineExceeded) || t.hasCopy() || progress.complete && !progress.isUnderWay(t.driver.pace):
		return cause
	case t.unsure:
		return diag.Errorf(t.keys.at, "time is up, and the server that an interrupted run started has not shown up").
			Fix("%s", t.howToStartOver())
	case !progress.reached:
		return diag.Errorf(t.keys.at, "time is up, and the node has not read its medium").Fix("%s", t.unreadHint())
	case progress.isUnderWay(t.driver.pace):
		return diag.Errorf(t.keys.at, "time is up, with %d%% of the medium read", progress.percent()).
			Fix("give a longer --timeout")
	case t.node.Installer:
		return diag.Errorf(t.keys.at, "time is up, and the installer has not read its image").
			Fix("see the server's console: it may have booted something else, refused the disk, or be installed already")
	case progress.needed > 0 || !progress.active:
		return diag.Errorf(t.keys.at, "time is up, and the node has not read its drive").
			Fix("see the server's console; its kernel needs the drivers for a USB CD")
	}
	return cause
}

// leave keeps the medium in a BMC that has its own copy, and so shows nothing of how far the node is.
func (t *target) leave(ctx context.Context) error {
	t.slot = nil
	t.node.Say("the medium stays in, since the BMC has its own copy and the node may be reading it; " +
		"`deploy --wait` ejects it when that is safe, and `deploy --eject` at once")
	return t.note(ctx, wasLeft)
}

// release ejects our medium, and leaves the node booting its disk.
func (t *target) release(ctx context.Context) error {
	t.started = false
	var bootErr error
	if t.node.Installer {
		bootErr = t.system.bootDisk(ctx)
	}
	return joinProblems(bootErr, t.eject(ctx))
}

// eject passes over a medium that somebody has put in place of ours.
func (t *target) eject(ctx context.Context) error {
	if t.slot == nil {
		return nil
	}
	err := t.slot.refresh(ctx)
	if err == nil && (t.slot.holds(t.mediumName()) || t.slot.holds(t.shownAs)) {
		t.node.Say("eject %s", t.mediumName())
		err = t.slot.eject(ctx)
	}
	if err == nil {
		t.slot = nil
	}
	return err
}

// Close undoes what a failure or an interruption has left, and logs out.
func (t *target) Close(ctx context.Context) error {
	err := t.abandon(ctx)
	if t.loan != nil {
		t.loan.End()
	}
	// A busy BMC may have used up ctx, and a BMC has few sessions.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	return joinProblems(err, t.bmc.logOut(ctx))
}

// abandon never ejects under a running install. One that does not need us goes on, and one that does is powered off.
// Its disk is not bootable yet, so the next run finds a server that is off, and installs it.
func (t *target) abandon(ctx context.Context) error {
	if t.slot == nil {
		return nil
	}
	isInstalling := t.node.Installer && t.started
	if isInstalling && t.hasCopy() {
		return t.leave(ctx)
	}
	var problems diag.List
	isCut := false
	if isInstalling && t.reading.progress().isUnderWay(t.driver.pace) {
		t.node.Say("power off, since the install cannot go on without this process")
		isCut = !problems.Add(diag.Pos{}, t.system.cutPower(ctx))
	}
	problems.Add(diag.Pos{}, t.release(ctx))
	if t.slot != nil {
		t.node.Say("warning: %s may still be in the BMC", t.mediumName())
	}
	switch progress := t.reading.progress(); {
	case !t.node.Installer && t.noted == wasLeft && t.slot == nil:
		problems.Add(diag.Pos{}, t.note(ctx, ""))
	case !isInstalling || t.loan == nil:
	case isCut, !progress.complete && !progress.uncounted:
		problems.Add(diag.Pos{}, t.note(ctx, wasUnread))
	case progress.complete:
		problems.Add(diag.Pos{}, t.note(ctx, wasRead))
	}
	return problems.Err()
}

// joinProblems is errors.Join for errors that are all to be shown.
func joinProblems(failures ...error) error {
	var problems diag.List
	for _, err := range failures {
		problems.Add(diag.Pos{}, err)
	}
	return problems.Unique().Err()
}
