// Package source turns the addresses in a spec into local paths to read.
//
// A local path passes straight through. A remote address, written as go-getter
// has it, goes through two steps:
//
//   - It is resolved to a [Pin]: the commits or the checksum that it stands for.
//     The lock file gives the pin, or else the server, or offline the cache.
//   - The pin is made into a tree in the cache. A tree depends on its pin alone,
//     never on what the cache held before or on how the server packed its
//     objects, so an empty cache and a warm one give the same bytes.
//
// Credentials are split from an address when it is parsed. Only the code that
// talks to servers sees them.
package source

import (
	"cmp"
	"context"
	"sync"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/parallel"
	"cfgdrive/seed/output"
	"cfgdrive/seed/source/apt"
)

// Use says what a repository is made into.
type Use string

// The uses of a source.
const (
	Checkout Use = "checkout" // files with a working .git
	Mirror   Use = "mirror"   // a bare repository of all branches and tags
	Files    Use = "files"    // files alone
	Packages Use = "packages" // the wanted packages of an apt repository
)

// Request asks for one source.
type Request struct {
	Address string // as written
	Pos     diag.Pos
	Dir     string // where relative paths start
	Use     Use
	Dest    string // its path on the drive, if it is packed

	// An apt repository needs these too.
	Wanted Wanted
	Key    *apt.Key
}

// Result answers a Request.
type Result struct {
	Path    string // a file or folder, not to be changed; empty after a failure
	Fetched bool
	Source  manifest.Source
}

// Event reports progress.
type Event struct {
	Address   string
	Status    string
	Transient bool // one of many, worth showing only on a terminal
}

// Options are the same for all requests of a run.
type Options struct {
	Cache    string        // default: cfgdrive in the user's cache folder
	Offline  bool          // use the cache alone
	LockFile string        // obeyed if it exists
	Locked   bool          // the lock file must exist and be current
	Partial  bool          // the requests are only some of those that were locked
	Timeout  time.Duration // how long a server may stay silent
	// Agents gives the SHA-256 of the agent for each architecture in use.
	Agents   func() (map[string]string, error)
	Progress func(Event) // called by one goroutine at a time
}

// DefaultTimeout stands in for a zero Options.Timeout.
const DefaultTimeout = 20 * time.Second

const parallelism = 8

// Fetch returns a result for each request, in order, and adds what goes wrong to problems.
func Fetch(ctx context.Context, requests []Request, options Options, problems *diag.List) []Result {
	results := make([]Result, len(requests))
	var found diag.List
	jobs := plan(requests, results, &found)
	options.Partial = options.Partial || found.Failed()
	lock, obeyed := obeyLock(jobs, options, &found)
	*problems = append(*problems, found...)
	if obeyed {
		defer output.Hold()()
		runAll(ctx, jobs, options, problems)
		lock.compareGit(ctx, jobs, options, problems)
	}
	for _, job := range jobs {
		for _, i := range job.requests {
			if job.path != "" {
				results[i] = Result{Path: job.path, Fetched: true, Source: job.pin.source(job.address, requests[i].Dest)}
			}
		}
	}
	return results
}

// job is the work for all requests with the same address and use.
type job struct {
	address  address
	pos      diag.Pos
	requests []int
	pin      Pin // complete beforehand if it comes from the lock file
	locked   bool
	packed   bool // this run's git has written a pack
	path     string
}

// plan answers the local requests and groups the others.
func plan(requests []Request, results []Result, problems *diag.List) []*job {
	var jobs []*job
	byAddress := map[address]*job{}
	for i, request := range requests {
		address, err := parse(request)
		switch {
		case problems.Add(request.Pos, err):
		case address.kind == local:
			results[i] = Result{Path: address.url, Source: manifest.Source{Path: request.Dest}}
		case byAddress[address] == nil:
			byAddress[address] = &job{address: address, pos: request.Pos, requests: []int{i}}
			jobs = append(jobs, byAddress[address])
		default:
			byAddress[address].requests = append(byAddress[address].requests, i)
		}
	}
	return jobs
}

func runAll(ctx context.Context, jobs []*job, options Options, problems *diag.List) {
	if len(jobs) == 0 {
		return
	}
	cache, err := openCache(options.Cache)
	if problems.Add(diag.Pos{}, err) {
		return
	}
	var reporting sync.Mutex
	failures := make([]error, len(jobs))
	err = parallel.Try(ctx, parallelism, len(jobs), func(ctx context.Context, _, i int) error {
		job := jobs[i]
		f := &fetcher{job: job, cache: cache, offline: options.Offline, timeout: cmp.Or(options.Timeout, DefaultTimeout)}
		f.report = func(status string, transient bool) {
			if options.Progress != nil {
				reporting.Lock()
				defer reporting.Unlock()
				options.Progress(Event{Address: job.address.public, Status: status, Transient: transient})
			}
		}
		failures[i] = f.run(ctx)
		return nil // The other jobs go on, so that one run reports every failure.
	})
	if problems.Add(diag.Pos{}, err) {
		return
	}
	for i, err := range failures {
		if err != nil {
			problems.Add(jobs[i].pos, explain(jobs[i].address, cache, err))
		}
	}
}
