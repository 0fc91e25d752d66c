package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/payload"
	"cfgdrive/seed/image/iso"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
)

const fileSize = 256 << 10

// rig takes one node through a driver, in the order that package deploy keeps.
type rig struct {
	*mock
	t       *testing.T
	keys    map[spec.Key]string // HOST in a value is the mock's address
	node    deploy.Node
	files   []string // on the medium
	options Options
	pace    pace
	tls     bool

	percentRead int64
	said        []string
	target      *target
	closer      func() error
}

func newRig(t *testing.T) *rig {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"password": mockPassword + "\n"})
	return &rig{
		mock: newMock(t), t: t,
		keys: map[spec.Key]string{
			spec.Target: "redfish+http://HOST", spec.BMCUser: mockUser, spec.BMCPassFile: filepath.Join(dir, "password"),
		},
		node:  deploy.Node{Name: "node1", Installer: true, MACs: []string{mockMAC}, Medium: filepath.Join(dir, "medium")},
		files: []string{payload.ImagePath, payload.DrivePath},
		pace: pace{
			poll: time.Millisecond, busy: time.Minute, request: time.Minute, shutdown: time.Minute,
			quiet: time.Hour, longWait: time.Hour, stall: time.Hour,
		},
	}
}

func (r *rig) useDrive() {
	r.node.Installer = false
	r.files = []string{manifest.AgentPath}
}

func (r *rig) writeMedium() {
	root := tree.NewDir(0o755)
	for _, name := range r.files {
		var err error
		root, err = root.With(name, tree.NewFile(0o644, make([]byte, fileSize)))
		testkit.Must(r.t, err)
	}
	file, err := os.Create(r.node.Medium)
	testkit.Must(r.t, err)
	defer file.Close()
	_, err = iso.Write(r.t.Context(), file, root, iso.Options{Label: "medium"})
	testkit.Must(r.t, err)
}

// open begins a run. The record of the one before carries over.
func (r *rig) open() error {
	if r.URL == "" {
		r.writeMedium()
		if r.tls {
			r.StartTLS()
		} else {
			r.Start()
		}
	}
	var problems diag.List
	node := r.node
	node.Keys = spec.Drive{Settings: spec.Settings{}}
	for key, text := range r.keys {
		node.Keys.SetFlag(key, []string{strings.ReplaceAll(text, "HOST", r.Listener.Addr().String())}, &problems)
	}
	node.Report = func(line string) { r.said = append(r.said, line) }
	node.Store = func(_ context.Context, record deploy.Record) error {
		r.node.Before = record
		return nil
	}
	driver := New(r.options)
	driver.pace = r.pace
	r.target = driver.Open(&node, &problems).(*target)
	r.closer = driver.Close
	return problems.Err()
}

func (r *rig) start() error {
	if err := r.open(); err != nil {
		return err
	}
	if _, err := r.target.Look(r.t.Context()); err != nil {
		return err
	}
	before := r.history()
	if _, err := r.target.Plan(r.t.Context()); err != nil {
		return err
	}
	if r.history() != before {
		r.t.Errorf("planning has changed the server: %s", r.history())
	}
	return r.target.Start(r.t.Context())
}

// finish ends a run, checks what holds for every run, and gives the text of its errors.
func (r *rig) finish(err error) string {
	r.t.Helper()
	text := ""
	if err := errors.Join(err, r.target.Close(r.t.Context()), r.closer()); err != nil {
		text = err.Error()
	}
	shown := fmt.Sprint(text, r.said, r.node.Before)
	r.with(func() {
		if len(r.sessions) > 0 {
			r.t.Errorf("a session is left open")
		}
		folder := filepath.Base(filepath.Dir(cmp.Or(r.lastURL, "none such/")))
		if strings.Contains(shown, "s3cret") || strings.Contains(shown, "token-") || strings.Contains(shown, folder) {
			r.t.Errorf("a secret shows in: %s", shown)
		}
	})
	return text
}

func closed() chan struct{} {
	sign := make(chan struct{})
	close(sign)
	return sign
}

// deploy is a whole run, in which first boot is seen to end at once.
func (r *rig) deploy() string {
	r.t.Helper()
	err := r.start()
	if err == nil {
		err = r.target.Hold(r.t.Context(), deploy.Signs{Booted: closed(), Ended: closed()})
	}
	return r.finish(err)
}

// holdBriefly runs Hold until a timeout.
func (r *rig) holdBriefly(signs deploy.Signs) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), 50*time.Millisecond)
	defer cancel()
	return r.target.Hold(ctx, signs)
}

// read has the node read a share of each needed file, or the rest of it. It returns when the driver has counted that.
func (r *rig) read(percent int64) {
	const piece = 32 << 10
	var want int64
	for _, extent := range r.target.reading.needed {
		size := extent.Size * percent / 100
		want += size
		for offset := extent.Offset + extent.Size*r.percentRead/100; offset < extent.Offset+size; offset += piece {
			_, err := fetch(r.target.loan.URL, fmt.Sprintf("bytes=%d-%d", offset, offset+piece-1))
			testkit.Must(r.t, err)
		}
	}
	r.percentRead = percent % 100
	isCounted := func(p progress) bool { return p.read == want%p.needed && (p.complete || percent < 100) }
	for deadline := time.Now().Add(time.Minute); !isCounted(r.target.reading.progress()); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%d bytes were read, and the driver counts %+v", want, r.target.reading.progress())
		}
	}
}

// expect checks a run's errors, of which "" wants none, and all that the BMC has been made to do.
func (r *rig) expect(failure, wantFailure, wantHistory string) {
	r.t.Helper()
	if !strings.Contains(failure, wantFailure) || wantFailure == "" && failure != "" {
		r.t.Errorf("the run gave %q, want %q", failure, wantFailure)
	}
	if history := r.history(); history != wantHistory {
		r.t.Errorf("the BMC did %q, want %q", history, wantHistory)
	}
}
