// Package deploy takes each drive of a spec to its target, and starts it there.
//
//	check every node's keys -> build -> look at every target -> start -> hold and follow
//
// This package decides what is to be done, and a Driver does it for one kind of target. No target is changed
// until all have been looked at. From then on each node goes its own way, and its Record lets a later run go on.
package deploy

import (
	"context"
	"os"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/parallel"
	"cfgdrive/seed"
	"cfgdrive/seed/output"
)

// closeTime is how long a target has to clean up. A BMC may take many seconds for each request.
const closeTime = time.Minute

// Options are what the user asked for.
type Options struct {
	Request  seed.Request
	Drivers  []Driver
	State    string // the folder of records and locks
	Parallel int    // how many nodes are looked at or started at once

	DryRun   bool
	Replace  bool // a changed drive may take the place of a deployed one
	Recreate bool // a node is deployed anew, even if its drive is the same
	Restart  bool // see Node.Restart

	Wait       bool
	Timeout    time.Duration // for each node, from its start; 0 for the default
	Identities []string      // the files that unseal drives
	SSH        SSH

	Report func(diag.List) error   // is given all that the checks find, and fails if there is an error
	Say    func(node, line string) // may be called concurrently
}

// Outcome is what a run did for a node.
type Outcome string

// The outcomes.
const (
	WouldStart Outcome = "planned"   // in a dry run
	LeftAlone  Outcome = "unchanged" // an earlier run had deployed this drive
	HasStarted Outcome = "started"   // and nobody waited for the verdict
	IsDone     Outcome = "done"
	HasFailed  Outcome = "failed"
)

// Result is how one node fared.
type Result struct {
	Hostname   string    `json:"hostname"`
	Target     string    `json:"target"` // without credentials
	InstanceID string    `json:"instance_id"`
	Outcome    Outcome   `json:"outcome"`
	Plan       []string  `json:"plan,omitempty"`
	Problems   diag.List `json:"problems,omitempty"`
}

// Run gives a result for each node, or an error if no target has been changed because of a mistake in the request.
func Run(ctx context.Context, options Options) ([]Result, error) {
	scratch, err := output.Scratch(node.ScratchBase(), "cfgdrive-deploy-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	tasks, err := prepare(ctx, &options, scratch)
	if err != nil {
		return nil, err
	}
	output.Hold() // It is never released, since the result is still to be printed after that.

	each(options.Parallel, tasks, func(t *task) { t.fail(t.look(ctx)) })
	var problems diag.List
	refuseShared(tasks, func(t *task) string { return t.server }, &problems)
	turns := make(chan struct{}, options.Parallel)
	each(len(tasks), tasks, func(t *task) {
		defer t.close(ctx)
		if !problems.Failed() && t.result.Outcome != HasFailed {
			t.fail(t.carryOut(ctx, turns))
		}
	})
	if problems.Failed() {
		return nil, options.Report(problems)
	}
	results := make([]Result, len(tasks))
	for i, t := range tasks {
		results[i] = t.result
	}
	return results, nil
}

// each reaches every task even after an interruption, so that each can clean up and say how far it came.
func each(workers int, tasks []*task, do func(*task)) {
	_ = parallel.Try(context.Background(), workers, len(tasks), func(_ context.Context, _, i int) error {
		do(tasks[i])
		return nil
	})
}
