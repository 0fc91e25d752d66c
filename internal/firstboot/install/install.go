// Package install is the init of an installer: it writes an image and a drive to one disk of the machine that it boots.
//
//	load drivers, until the disks have settled -> choose one, or refuse -> write it -> read it back -> restart
//
// Sector 0 decides what a disk is. It gets a marker before anything else is written, and the partition table after
// everything else has been read back. So after a power cut a disk is as it was, or marked as ours, or installed.
//
// A Machine is handed its root and its Kernel, so tests run it as a plain user, on files.
package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/payload"
)

// Kernel is what needs privileges. Its paths start with the Machine's Root.
type Kernel interface {
	LoadModule(file string) error
	Mount(kind, device, folder string) error
	Unmount(folder string) error
	OpenDisk(device string) (Device, error)
	Restart() error
}

// Machine is the server that is being installed.
type Machine struct {
	Root    string // holds the initramfs, sys and dev
	Kernel  Kernel
	Console io.Writer
}

func (m Machine) path(parts ...string) string { return filepath.Join(m.Root, filepath.Join(parts...)) }

func (m Machine) say(line console.InstallLine) {
	_, _ = fmt.Fprintln(m.Console, line) // There is nowhere else to say it.
}

// A refusal is an error before the first write.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

type outcome struct {
	console.InstallLine
	restarts bool
}

// Run installs and restarts. If it cannot, it says why each minute until ctx ends, for whoever opens a console later.
func (m Machine) Run(ctx context.Context) {
	found, verdict := m.install(ctx)
	if verdict.restarts {
		m.say(verdict.InstallLine)
		verdict = m.restart()
	}
	for seconds := 0; ctx.Err() == nil; seconds++ {
		if seconds%60 == 0 {
			m.list(found.disks)
			m.say(verdict.InstallLine)
		}
		// While the medium is in, a restart would come back here for ever.
		if verdict.Stage == console.InstallSkipped && m.isRemoved(found.medium) {
			verdict = m.restart()
		}
		time.Sleep(time.Second)
	}
}

// restart gives the verdict for a machine that is still running.
func (m Machine) restart() outcome {
	return stop(fmt.Errorf("restart the machine by hand: %w", m.Kernel.Restart()))
}

func (m Machine) install(ctx context.Context) (survey, outcome) {
	job, err := m.readJob("")
	if err != nil {
		return survey{}, stop(refusal{err})
	}
	m.say(console.InstallLine{Stage: console.InstallLooking, Detail: "for the disk " + job.Disk})
	found := m.settle(job)
	if i := slices.IndexFunc(found.disks, func(d disk) bool { return d.isInstalled }); i >= 0 {
		return found, m.skip(job, found.disks[i])
	}
	target, err := found.choose(job)
	if err != nil {
		return found, stop(refusal{err})
	}
	m.list(found.disks)
	if err := m.write(ctx, job, target); err != nil {
		// The list would now be wrong about what the target holds.
		return survey{}, stop(fmt.Errorf("%s: %w", target.Paths[0], err))
	}
	_ = m.bootNext(target) // Most firmware finds the disk without, and a BIOS has no entries.
	done := console.InstallLine{Stage: console.InstallDone, Detail: "restarting from " + target.Paths[0]}
	return survey{}, outcome{InstallLine: done, restarts: true}
}

// skip is for a node whose disk the ISO's loader should have found and started.
func (m Machine) skip(job payload.Job, installed disk) outcome {
	next, restarts := "Take the medium out, and the machine restarts", m.bootNext(installed) == nil
	if restarts {
		next = "Restarting from it"
	}
	detail := fmt.Sprintf("%s is already installed on %s. %s", job.InstanceID, installed.Paths[0], next)
	return outcome{console.InstallLine{Stage: console.InstallSkipped, Detail: detail}, restarts}
}

func stop(err error) outcome {
	line := console.InstallLine{Stage: console.InstallFailed, Detail: err.Error()}
	if errors.Is(err, payload.ErrDamaged) {
		line.Detail += ". Copy or serve the ISO again; `cfgdrive verify` checks it"
	}
	if _, refused := errors.AsType[refusal](err); refused {
		line.Stage = console.InstallRefused
		line.Detail += ". Nothing was written"
	}
	return outcome{InstallLine: line}
}

func (m Machine) readJob(folder string) (payload.Job, error) {
	text, err := os.ReadFile(m.path(folder, payload.JobPath))
	if err != nil {
		return payload.Job{}, err
	}
	return payload.ParseJob(text)
}

func (m Machine) write(ctx context.Context, job payload.Job, target disk) error {
	device, err := m.Kernel.OpenDisk(m.path(target.Paths[0]))
	if err != nil {
		return refusal{err}
	}
	defer device.Close()
	m.say(console.InstallLine{Stage: console.InstallWriting,
		Detail: fmt.Sprintf("to %s, the one disk that matches %s", target.Paths[0], job.Disk)})
	return Writer{Job: job, Medium: m.path(mediumFolder), Device: device, Size: target.Size, Holds: target.holds,
		Progress: m.say}.Write(ctx)
}
