package deploy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/secret"
	"cfgdrive/seed"
	"cfgdrive/seed/drive"
	"cfgdrive/seed/spec"
)

// prepare checks the spec and builds its drives in scratch. It contacts no target.
func prepare(ctx context.Context, options *Options, scratch string) ([]*task, error) {
	request := options.Request
	defer request.Progress.Stop()
	request.Flags.SetFlag(spec.Output, []string{scratch + "/"}, new(diag.List))
	job, problems := seed.Prepare(ctx, request)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	identities := readIdentities(options.Identities, &problems)
	var tasks []*task
	if job != nil {
		tasks = openTargets(job.Drives, options, &problems)
	}
	if request.Strict {
		problems = problems.Strict()
	}
	if err := options.Report(problems); err != nil {
		return nil, err
	}

	built, sealedDigests, err := job.BuildWithSealedDigests(ctx)
	if err != nil {
		return nil, err
	}
	var unfit diag.List
	imageSums := map[string]string{"": ""}
	for i, t := range tasks {
		if _, known := imageSums[t.Image]; !known {
			request.Progress.Stage("hashing the image", 0)
			imageSums[t.Image], err = sumFile(t.Image)
			if err != nil {
				return nil, err
			}
		}
		t.ImageSHA256 = imageSums[t.Image]
		t.Medium = built[i].Path
		unfit.Add(t.Keys.Pos, t.readDrive(sealedDigests[i], identities))
	}
	return tasks, options.Report(unfit)
}

func openTargets(drives []*seed.Drive, options *Options, problems *diag.List) (tasks []*task) {
	for _, d := range drives {
		t := newTask(d, options)
		t.hasCompany = len(drives) > 1
		checkMedium(d.Drive, problems)
		if t.Name == "" {
			problems.Errorf(d.Pos, "deploy needs the drive's hostname").Fix("add `hostname`")
			continue
		}
		address := d.Get(spec.Target)
		scheme, _, _ := strings.Cut(strings.ToLower(address.Text), "://")
		at := slices.IndexFunc(options.Drivers, func(driver Driver) bool { return driver.Takes(scheme) })
		const examples = "`target: qemu:///system` for libvirt, or `target: redfish://BMC`"
		switch {
		case !address.IsSet():
			problems.Errorf(d.Pos, "%s has no target", t.Name).Fix("add %s; or choose other drives with --drives", examples)
		case at < 0:
			problems.Errorf(address.Pos, "the target is neither libvirt's nor a BMC").Fix("write %s", examples)
		default:
			t.target = options.Drivers[at].Open(t.Node, problems)
			t.machine, _ = t.target.(Machine)
			tasks = append(tasks, t)
		}
		if t.machine == nil && !t.Installer { // The server has its system, and the image is only to check against.
			t.Image = ""
		}
	}
	refuseShared(tasks, (*task).plainAddress, problems)
	return tasks
}

func newTask(d *seed.Drive, options *Options) *task {
	t := &task{options: options}
	t.Node = &Node{
		Name: d.Seed.Hostname, Keys: d.Drive, Restart: options.Restart,
		Installer: d.Choice(spec.Format) == "installer", Store: t.store,
	}
	t.Report = func(line string) { options.Say(t.Name, line) }
	t.Image = d.ImagePath()
	t.Arch = d.Choice(spec.Arch)
	if g := d.Guest; !d.Has(spec.Arch) && g != nil && g.Image != nil && g.Image.Arch == "arm64" {
		t.Arch = g.Image.Arch // A drive without a plan need not name it.
	}
	t.result = Result{Hostname: t.Name, Target: secret.PublicURL(d.Get(spec.Target).Text)}
	return t
}

func checkMedium(d spec.Drive, problems *diag.List) {
	if format := d.Get(spec.Format); format.Text == "dir" || format.Text == "ironic" {
		problems.Errorf(format.Pos, "a drive in the format %s cannot be attached to a machine", format.Text).
			Fix("deploy it with --format iso")
	}
	if d.Has(spec.Boot) {
		problems.Errorf(d.Get(spec.Boot).Pos, "deploy cannot tell what this ISO does to a node, or when it has finished").
			Fix("use `format: installer` with `image`, or offer the ISO with `cfgdrive serve`")
	}
}

// plainAddress is the same for two drives whose targets are seen to be one server without asking it.
func (t *task) plainAddress() string {
	if t.machine != nil { // One address has room for many.
		return ""
	}
	return strings.TrimRight(t.Keys.Get(spec.Target).Text, "/")
}

// refuseShared finds tasks that have one server, by an id that may be "" for none.
func refuseShared(tasks []*task, id func(*task) string, problems *diag.List) {
	owners := map[string]*task{}
	for _, t := range tasks {
		if other := owners[id(t)]; other != nil {
			problems.Errorf(t.Keys.Get(spec.Target).Pos, "%s and %s have the same server as their target", other.Name, t.Name).
				Fix("give each drive a target of its own")
		} else if id(t) != "" {
			owners[id(t)] = t
		}
	}
}

// readDrive takes what the later stages need from the built medium.
func (t *task) readDrive(sealedDigest []byte, identities []sealed.IdentityFile) error {
	d, err := drive.Open(t.Medium)
	if err != nil {
		return err
	}
	defer d.Close()
	t.Facts = node.Read(d)
	t.result.InstanceID = t.Facts.InstanceID
	for _, nic := range t.Facts.NICs() {
		if nic.MAC != "" {
			t.MACs = append(t.MACs, nic.MAC)
		}
	}
	t.build = sealed.FullID(d.Manifest)
	content := fmt.Sprintf("%s %x %t %s", d.Manifest.ID, sealedDigest, t.Installer, t.ImageSHA256)
	t.Fingerprint = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))

	userData, err := d.ReadFile(d.Layout.Paths().UserData)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	t.userDataSHA256 = fmt.Sprintf("%x", sha256.Sum256(userData))
	if !d.IsSealed() || len(identities) == 0 {
		return nil
	}
	at := slices.IndexFunc(identities, func(offered sealed.IdentityFile) bool {
		_, err := d.Keys(offered.Keys)
		return err == nil
	})
	if at < 0 {
		return diag.Errorf(t.Keys.Get(spec.SealTo).Pos, "no --identity opens the drive of %s", t.Name).
			Fix("give the private key of one of its seal-to")
	}
	t.identity = identities[at]
	return nil
}

func sumFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

func readIdentities(paths []string, problems *diag.List) (files []sealed.IdentityFile) {
	for _, path := range paths {
		file, err := sealed.ReadIdentityFile(path)
		if !problems.Add(diag.Pos{File: "--identity"}, err) {
			files = append(files, file)
		}
	}
	return files
}
