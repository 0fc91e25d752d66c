// Package seed builds config drives. Data flows one way:
//
//	spec and flags -> fetched sources -> checks -> a tree of entries -> an image
//
// Prepare does all but the last step, and reports every problem that it finds.
// Build then writes the images; Check goes through the same motions and keeps nothing.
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

	Places map[spec.Key]string // paths on the drive, in place of the usual ones
}

// Job is a set of drives that passed every check.
type Job struct {
	Request
	Drives []*Drive

	all      []*Drive                // of the spec, picked or not
	hosts    func() []inventory.Host // of all, listed once their names and networks are read
	epoch    time.Time
	inputs   inputs
	formulas formulaInputs
	guests   shared[*guest.Guest] // by the path of their image

	recipients shared[[]age.Recipient]
}

// Drive is one drive, ready to be written.
type Drive struct {
	spec.Drive
	Output   string
	Seed     cloudinit.Seed
	Guest    *guest.Guest // nil if it is not known
	Plan     *plan.Plan   // nil without one
	Forecast plan.Forecast

	instanceID string
	network    *network.Config
	env        *envfile.Env
	parts      []part
	formulas   *formulaSet // nil without formula-packages
	root       *tree.Entry
	sealing    *sealing // nil without seal-to
	base       *boot.Base
	sources    []manifest.Source
	problems   diag.List
}

// Prepare reads and checks all that the request names. The job is nil if the problems hold an error.
func Prepare(ctx context.Context, request Request) (*Job, diag.List) {
	var problems diag.List
	job := &Job{Request: request, epoch: tree.SourceDateEpoch(&problems)}
	defer job.formulas.release()
	job.readSpec(&problems)
	if len(job.Drives) > 0 {
		job.placeOutputs(&problems)
		eachDrive(job.all, func(d *Drive) { // The inventory lists the drives that were not picked too.
			job.readNetwork(d)
			job.readIdentity(d)
		})
		job.hosts = sync.OnceValue(job.listHosts)
		job.refuseClashes(&problems)
		job.fetch(ctx, &problems)
		eachDrive(job.Drives, func(d *Drive) {
			job.readFirstBoot(d)
			job.findMaster(d)
			job.readGuest(d)
			job.readCloudInit(d)
			job.readFormulas(ctx, d)
			job.assemble(ctx, d)
			node := job.checkModel(ctx, d)
			job.forecast(d, node)
			d.checkStates(node)
			d.checkContacts()
			d.checkSealing()
		})
		job.refuseOverwrites(&problems)
	}
	problems = job.withDrives(problems).Unique()
	if request.Strict {
		problems = problems.Strict()
	}
	if ctx.Err() != nil {
		problems = diag.List{diag.Errorf(diag.Pos{}, "interrupted")}
	}
	if problems.Failed() {
		return nil, problems
	}
	return job, problems
}

// Build writes the drives.
func (j *Job) Build(ctx context.Context) ([]Result, error) { return j.pack(ctx, true) }

// Check packs the drives into nothing, which finds what only reading every file can.
func (j *Job) Check(ctx context.Context) ([]Result, error) { return j.pack(ctx, false) }
