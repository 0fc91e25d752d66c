// Package seed builds config drives. Data flows one way:
//
//	spec and flags -> fetched sources -> checks -> a tree of entries -> an image
//
// Prepare does all but the last step, and reports every problem that it finds.
// Build takes that step too; Check goes through the same motions and keeps nothing.
package seed

import (
	"context"
	"sync"
	"time"

	"filippo.io/age"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/progress"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/image/boot"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/network"
	"cfgdrive/seed/source"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// Request is what the user asked for.
type Request struct {
	Spec      string        // the path of a spec, or ""
	Flags     spec.Settings // these win over the spec
	Only      []string      // the names of the drives to build; none for all
	Strict    bool          // warnings are errors
	Checksums bool          // write SHA256SUMS beside the images
	Preview   bool          // nothing will be packed, so the agent is not needed
	Sources   source.Options
	Progress  *progress.Meter
	OnScan    func() // if set, it is called before a model or a pipeline is scanned

	Places map[spec.Key]string // paths on the drive, in place of the usual ones
}

// Job is a set of drives that passed every check.
type Job struct {
	Request
	Drives []*Drive

	all      []*Drive                // of the spec, picked or not
	hosts    func() []inventory.Host // of all, listed once their names and networks are read
	fleet    func() inventory.Fleet  // the same, for templates
	epoch    time.Time
	problems diag.List    // but for those of one drive
	verdict  func() error // waits for the checks, if packing began before they ended
	inputs   inputs
	formulas formulaInputs
	guests   shared[*guest.Guest] // by the path of their image

	recipients   shared[[]age.Recipient]
	bmcPasswords []string // their files' real paths
}

// Drive is one drive, ready to be written.
type Drive struct {
	spec.Drive
	Output   string
	Seed     cloudinit.Seed
	Guest    *guest.Guest // nil if it is not known
	Plan     *plan.Plan   // nil without one
	Forecast plan.Forecast

	givenID   string // the instance id that the user chose, or ""
	id        string // derived from the content
	network   *network.Config
	env       *envfile.Env
	parts     []part
	formulas  *formulaSet // nil without formula-packages
	root      *tree.Entry
	sealing   *sealing // nil without seal-to
	base      *boot.Base
	installer *installer.Installer
	sources   []manifest.Source
	problems  diag.List
}

// Prepare reads and checks all that the request names. The job is nil if the problems hold an error.
func Prepare(ctx context.Context, request Request) (*Job, diag.List) {
	job := gather(ctx, request)
	problems := job.judge(ctx)
	if problems.Failed() {
		return nil, problems
	}
	return job, problems
}

// gather reads each input, and makes the drives' trees.
func gather(ctx context.Context, request Request) *Job {
	j := &Job{Request: request, verdict: func() error { return nil }}
	j.epoch = tree.SourceDateEpoch(&j.problems)
	j.readSpec(&j.problems)
	if len(j.Drives) == 0 {
		return j
	}
	j.placeOutputs(&j.problems)
	j.keepOutBMCPasswords()
	eachDrive(j.all, func(d *Drive) { // The inventory lists the drives that were not picked too.
		j.readNetwork(d)
		j.readIdentity(d)
	})
	j.hosts = sync.OnceValue(j.listHosts)
	j.fleet = sync.OnceValue(func() inventory.Fleet { return inventory.NewFleet(j.hosts()) })
	j.refuseClashes(&j.problems)
	j.fetch(ctx, &j.problems)
	eachDrive(j.Drives, func(d *Drive) {
		j.startScans(ctx, d)
		j.readFirstBoot(d)
		j.findMaster(d)
		j.readGuest(d)
		j.readCloudInit(d)
		j.readFormulas(ctx, d)
		j.assemble(ctx, d)
	})
	return j
}

// judge checks each drive as a whole, and gives all the job's problems. It changes nothing that is packed.
func (j *Job) judge(ctx context.Context) diag.List {
	defer j.formulas.release()
	eachDrive(j.Drives, func(d *Drive) {
		node := j.checkModel(ctx, d)
		j.forecast(d, node)
		d.checkStates(node)
		d.checkContacts()
		d.checkSealing()
	})
	if len(j.Drives) > 0 {
		j.refuseOverwrites(&j.problems)
	}
	if ctx.Err() != nil {
		return diag.List{diag.Errorf(diag.Pos{}, "interrupted")}
	}
	problems := j.withDrives(j.problems).Unique()
	if j.Strict {
		return problems.Strict()
	}
	return problems
}

// Build writes the drives of a prepared job.
func (j *Job) Build(ctx context.Context) ([]Result, error) { return j.pack(ctx, true) }
