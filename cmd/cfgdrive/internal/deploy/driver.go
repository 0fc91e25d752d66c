package deploy

import (
	"context"
	"errors"
	"fmt"

	"filippo.io/age"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/seed/spec"
)

// A Driver is one kind of target. One value serves all the nodes of a run, so it holds what they share.
type Driver interface {
	// Takes reports whether the scheme of a target's address, in lower case, is this driver's.
	Takes(scheme string) bool
	// Open reads the node's keys, and adds each mistake to problems. It contacts nothing, and the drive is not yet built.
	Open(node *Node, problems *diag.List) Target
}

// A Target is the server or virtual machine of one node. Its methods are called in this order, one at a time.
// Those of different nodes run at once.
type Target interface {
	// Look connects, and changes nothing. It gives an id that is the same by whatever address the server is reached.
	// No node is started before all have been looked at, and two with one id are refused.
	Look(ctx context.Context) (id string, err error)
	// Plan lists what Start would do, or says why it must not. It changes nothing, and a dry run ends with it.
	// It is not called for a node that is to be left alone: one that has this drive and is Released or further.
	Plan(ctx context.Context) (steps []string, err error)
	// Start puts the drive in place and starts the node, going on from Node.Before.
	// It calls Node.Keep with Started just before the node may boot.
	Start(ctx context.Context) error
	// Hold returns when the node no longer needs this process, and has been rid of the medium that it served.
	// The node is then Released. An error fails the node.
	Hold(ctx context.Context, signs Signs) error
	// Close ends what Look began, whatever has happened since. Its context outlives an interruption by a minute.
	Close(ctx context.Context) error
}

// ErrStillNeeded is Hold's word that this process may leave, but the medium must stay in.
// It is no failure. The node remains Started, so that a later run holds it again.
var ErrStillNeeded = errors.New("the node may still need its medium")

// A Machine is a target that can itself say what is on it, and may show its console. It needs no state file.
type Machine interface {
	Target
	// Recall reads what Keep has written. It is called after Look, and fails for a machine that is not ours.
	Recall(ctx context.Context) (Record, error)
	Keep(ctx context.Context, record Record) error
	// HasConsole reports whether Follow can be used. If not, first boot is followed over ssh.
	HasConsole() bool
	// Follow gives first boot's verdict, and unseals the drive if there are identities.
	Follow(ctx context.Context, identities []age.Identity) console.Line
	// Address is the one that DHCP has given the machine, or "".
	Address(ctx context.Context) string
}

// Signs tell Hold what is seen of first boot. Both are nil if nobody is watching.
type Signs struct {
	Booted <-chan struct{} // closed when the node runs the system that has this drive, so any installer has finished
	Ended  <-chan struct{} // closed at the verdict, good or bad. A timeout ends Hold's context instead
}

// Stage is how far a node has come.
type Stage string

// The stages, in order.
const (
	Absent   Stage = ""         // nothing of ours is known to be there
	Begun    Stage = "begun"    // something was put there, and the node has not been started
	Started  Stage = "started"  // it may have booted, and may still need the medium
	Released Stage = "released" // it needs no more of us
	Failed   Stage = "failed"   // first boot was seen to fail, and may since have been resumed by hand
	Done     Stage = "done"     // first boot was seen to succeed
)

// Record is what one run tells the next about a node. It must hold no credentials.
type Record struct {
	Hostname string            `json:"hostname"`
	Drive    string            `json:"drive"`            // see Node.Fingerprint
	Builds   []string          `json:"builds,omitempty"` // the full ids that it may run. Each build of a sealed drive has its own
	Stage    Stage             `json:"stage"`
	Notes    map[string]string `json:"notes,omitempty"` // the driver's own
}

// Node is one drive of the spec, on its way to its target.
type Node struct {
	Name  string     // the hostname
	Keys  spec.Drive // as the spec and the flags have them
	Arch  string     // amd64 or arm64
	Image string     // where the spec's image lies, or ""

	Installer bool // the medium is booted, and writes a disk. Otherwise it is only attached
	Restart   bool // the user lets a powered-on server be restarted

	// These are set before Look.
	Facts       node.Facts
	ImageSHA256 string
	Medium      string   // the built image, which is there until Close has returned
	MACs        []string // of the NICs that the drive names, as net.HardwareAddr prints them
	Fingerprint string   // changes with the drive's content, sealed or not, and with an image that the node gets

	// These are set before Plan.
	Before    Record // what an earlier run left. Unless Replacing, it is Absent, Begun or has this Fingerprint
	Replacing bool   // the user asked for this drive to take the place of the one that Before tells of

	// Report and Store are set by whoever makes the node. Drivers use Say and Keep.
	Report func(line string)
	Store  func(ctx context.Context, record Record) error
}

// Say tells the user what is happening to the node.
func (n *Node) Say(format string, args ...any) { n.Report(fmt.Sprintf(format, args...)) }

// Keep records, for a later run, that the node has reached stage with this drive. Notes replace the earlier ones.
func (n *Node) Keep(ctx context.Context, stage Stage, notes map[string]string) error {
	return n.Store(ctx, Record{Hostname: n.Name, Drive: n.Fingerprint, Stage: stage, Notes: notes})
}
