package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
)

// discTimeout bounds a look at the discs, and the copying of an agent from one.
const discTimeout = 10 * time.Minute

// offer is a drive with a plan, and the device or file that holds it.
type offer struct{ id, device string }

// TakeUp installs the attached drive with this id. It is the launcher's call, so the
// env file is left alone: the boothook has written it, and the user's commands may have changed it.
func (n Node) TakeUp(ctx context.Context, id string) error {
	r := newRun(Options{Node: n})
	held, err := r.lock()
	if err != nil {
		return err
	}
	defer held.Close()
	r.host.Log, err = openLog(r.path(LogPath))
	if err != nil {
		return err
	}
	defer r.host.Log.Close()
	ctx, cancel := context.WithTimeout(ctx, discTimeout)
	defer cancel()
	attached, unusable := r.attachedDrives(ctx)
	all := slices.Sorted(maps.Keys(attached))
	ours := slices.DeleteFunc(slices.Clone(all), func(full string) bool {
		plain, _ := sealed.SplitID(full)
		return plain != id
	})
	switch {
	case len(ours) == 0:
		return errors.Join(fmt.Errorf("no attached disc is drive %s", id), unusable)
	case len(ours) > 1:
		return fmt.Errorf("%s and %s hold two sealed builds of drive %s: detach one", attached[ours[0]], attached[ours[1]], id)
	}
	if err := r.receive(ctx, offer{ours[0], attached[ours[0]]}, arrival{Beside: all}); err != nil {
		return err
	}
	return r.installReceived(ctx)
}

// takeUpNewDrive installs the drive that --drive names, or one that is attached in place of the installed one.
// On a finished node it only notes that there is one.
func (r *run) takeUpNewDrive(ctx context.Context) (tookUp bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, discTimeout)
	defer cancel()
	tookUp = r.has(receivedDir) // The machine went down half way.
	if tookUp {
		if err := r.installReceived(ctx); err != nil {
			return false, err
		}
	}
	installed := action.ReadID(r.path(launchedIDPath))
	last, err := r.readJournal()
	if err != nil && !r.Force {
		return false, err
	}
	if r.Drive == "" && installed == "" && (r.Plan != "" || last != nil) { // The plan did not come from a drive.
		return false, nil
	}
	finished := last.isDone() && !r.Force
	attached, unusable := r.attachedDrives(ctx)
	if r.Drive == "" && attached[installed] == "" && unusable != nil && !finished {
		r.note("a disc is passed over: " + console.OneLine(unusable.Error()))
	}
	var drive offer
	if r.Drive != "" {
		drive, err = r.namedDrive(ctx)
	} else {
		drive, err = r.chooseDrive(attached, installed, finished)
	}
	switch {
	case err != nil || drive.id == "":
		return tookUp, err
	case drive.id == installed && (finished || r.lostEnvFile() == ""):
		return tookUp, action.WriteFile(r.path(driveFilePath), []byte(r.Drive), 0o600)
	case finished:
		r.declined = "the new drive " + drive.id
		return tookUp, nil
	}
	r.note(fmt.Sprintf("taking up drive %s from %s", drive.id, drive.device))
	how := arrival{WriteEnv: true, File: r.Drive, Beside: slices.Sorted(maps.Keys(attached))}
	if err := r.receive(ctx, drive, how); err != nil {
		return false, err
	}
	return true, r.installReceived(ctx)
}

// attachedDrives maps the id of each attached drive with a plan to its device.
// It also says why other discs are of no use, which must not fail a run that needs none.
func (r *run) attachedDrives(ctx context.Context) (attached map[string]string, unusable error) {
	devices, err := r.host.FindDiscs(ctx)
	if err != nil {
		return nil, err
	}
	attached = map[string]string{}
	_, err = r.host.EachDisc(ctx, devices, func(device, dir string) (bool, error) {
		switch id := planDriveID(dir); {
		case id != "":
			attached[id] = device
		case holds(dir, layout.ConfigDrive.Paths().MetaData), holds(dir, layout.NoCloud.Paths().MetaData):
			unusable = fmt.Errorf("the drive in %s has no plan", device)
		}
		return false, nil
	})
	return attached, errors.Join(unusable, err)
}

// planDriveID gives the id of the drive in dir, if it has a plan.
func planDriveID(dir string) string {
	if !holds(dir, manifest.PlanPath) && !holds(dir, manifest.AgentPath) {
		return ""
	}
	return console.OneLine(action.DiscID(dir))
}

func holds(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// chooseDrive returns the drive that has replaced the installed one, if any has.
// Those that were attached when that one was installed have had their turn.
func (r *run) chooseDrive(attached map[string]string, installed string, finished bool) (offer, error) {
	passedOver := strings.Fields(action.ReadID(r.path(besidePath)))
	var fresh []offer
	for _, id := range slices.Sorted(maps.Keys(attached)) {
		if id != installed && !slices.Contains(passedOver, id) {
			fresh = append(fresh, offer{id, attached[id]})
		}
	}
	switch {
	case len(fresh) == 0:
		return offer{}, nil
	case attached[installed] != "": // The other may be meant for another machine.
		r.note(fmt.Sprintf("drive %s is attached beside this node's own; `cfgdrive-agent run --drive %s` takes it up",
			fresh[0].id, fresh[0].device))
		return offer{}, nil
	case len(fresh) > 1 && !finished:
		return offer{}, diag.Errorf(diag.Pos{}, "both %s and %s hold a new drive", fresh[0].device, fresh[1].device).
			Fix("detach one, or name one with `cfgdrive-agent run --drive DEVICE`")
	}
	return fresh[0], nil
}

func (r *run) namedDrive(ctx context.Context) (drive offer, err error) {
	r.Drive, err = filepath.Abs(r.Drive)
	if err != nil {
		return drive, err
	}
	drive.device = r.path(r.Drive)
	if !r.has(r.Drive) {
		return drive, fmt.Errorf("--drive: there is no %s", r.Drive)
	}
	_, err = r.host.EachDisc(ctx, []string{drive.device}, func(_, dir string) (bool, error) {
		drive.id = planDriveID(dir)
		return true, nil
	})
	if drive.id == "" {
		return drive, errors.Join(diag.Errorf(diag.Pos{}, "%s is not a drive with a plan", r.Drive).
			Fix("give an ISO or FAT image that `cfgdrive build` made with `plan`"), err)
	}
	return drive, err
}

// isInstalledAgent reports whether this program is the one that the drive brought.
func (r *run) isInstalledAgent() bool {
	self, selfErr := os.ReadFile(r.path(selfPath))
	installed, err := os.ReadFile(r.path(programPath))
	return selfErr == nil && err == nil && slices.Equal(self, installed)
}

// handOver has the drive's own agent do the run, with only such flags as every release knows.
func (r *run) handOver(ctx context.Context) error {
	argv := []string{programPath, "run"}
	add := func(wanted bool, flag string) {
		if wanted {
			argv = append(argv, flag)
		}
	}
	add(r.AtBoot, "--console")
	add(r.Force, "--force")
	add(r.Plan != "", "--plan="+r.Plan)
	add(r.From != "", "--from="+r.From)
	add(r.MaxWait > 0, "--max-wait="+r.MaxWait.String())
	for _, name := range r.Skip {
		argv = append(argv, "--skip="+name)
	}
	// While an image is mounted, any agent finds its loop device among the discs.
	if file := action.ReadID(r.path(driveFilePath)); r.has(file) {
		unmount, err := r.host.Mount(ctx, r.path(file), r.path(action.StateDir+"/image"))
		if err != nil {
			return r.failToBegin(err)
		}
		defer unmount() //nolint:errcheck // The log has it, and the run's verdict stands.
	}
	err := r.RunAgent(ctx, argv, r.Stdout, r.Stderr)
	if err != nil && !errors.Is(err, ErrReported) {
		return r.failToBegin(fmt.Errorf("the drive's agent: %w", err))
	}
	return err
}
