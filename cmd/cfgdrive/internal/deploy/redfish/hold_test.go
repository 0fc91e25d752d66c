package redfish

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/cmd/cfgdrive/internal/serve"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/image/volume"
	"cfgdrive/test/testkit"
)

const begun = "insert, Cd Once, On"

func watching() deploy.Signs {
	return deploy.Signs{Booted: make(chan struct{}), Ended: make(chan struct{})}
}

func TestAnInstallerIsEjectedOnceReadAndQuiet(t *testing.T) {
	r := newRig(t)
	r.continuous = true
	testkit.Must(t, r.start())
	url := r.target.loan.URL
	if whole, err := fetch(url, "bytes=0-32767"); err != nil || string(whole) != testkit.ReadFile(t, r.node.Medium)[:32768] {
		t.Errorf("the medium is not served: %v", err)
	}
	r.target.driver.pace.quiet = 0
	r.read(50)
	r.expect(fmt.Sprint(r.holdBriefly(deploy.Signs{})), "has not read its image", begun)

	r.target.driver.pace.quiet = time.Hour
	r.read(100)
	over, err := r.target.judge(t.Context(), false)
	r.expect(fmt.Sprint(over, err), "false <nil>", begun+", Hdd Once")

	r.target.driver.pace.quiet = 0
	r.expect(r.finish(r.target.Hold(t.Context(), deploy.Signs{})), "", begun+", Hdd Once, eject")
	if _, err := fetch(url, ""); err == nil {
		t.Error("the medium is still served")
	}
}

func TestADriveStaysUntilTheVerdict(t *testing.T) {
	r := newRig(t)
	r.useDrive()
	r.pace.quiet = 0
	testkit.Must(t, r.start())
	r.read(100)
	signs := deploy.Signs{Booted: closed(), Ended: make(chan struct{})}
	r.expect(fmt.Sprint(r.holdBriefly(signs)), "deadline", "insert, On")
	r.expect(r.finish(r.target.Hold(t.Context(), deploy.Signs{})), "", "insert, On, eject")
}

func TestADriveWithoutAPlanWaitsLongerAndASealedOneForEver(t *testing.T) {
	for file, wantFailure := range map[string]string{"user-data": "", sealed.IndexPath: "deadline"} {
		r := newRig(t)
		r.useDrive()
		r.files = []string{file}
		r.pace.quiet = 0
		testkit.Must(t, r.start())
		r.target.reading.sent(serve.Piece{Size: 2048, Ranged: true})
		r.expect(fmt.Sprint(r.holdBriefly(deploy.Signs{})), "deadline", "insert, On")
		r.target.driver.pace.longWait = 0
		if wantFailure == "" {
			r.expect(r.finish(r.target.Hold(t.Context(), deploy.Signs{})), "", "insert, On, eject")
		} else {
			r.expect(r.finish(r.holdBriefly(deploy.Signs{})), wantFailure, "insert, On, eject")
		}
	}
}

func TestAnInstallThatLosesItsMediumIsPoweredOffAndBegunAgain(t *testing.T) {
	for _, passes := range [][]int64{{50}, {100, 50}} {
		r := newRig(t)
		testkit.Must(t, r.start())
		for _, percent := range passes {
			r.read(percent)
		}
		const stopped = begun + ", ForceOff, eject"
		r.expect(r.finish(r.holdBriefly(watching())), "50% of the medium", stopped)
		r.expect(r.deploy(), "", stopped+", "+installed)
	}
}

func TestANodeThatIsNotInstallingKeepsItsPower(t *testing.T) {
	r := newRig(t)
	testkit.Must(t, r.start())
	r.expect(r.finish(r.holdBriefly(watching())), "see the server's console", installed)

	r.expect(r.deploy(), "powered on", installed)
	r.node.Restart = true
	r.expect(r.deploy(), "", installed+", insert, GracefulShutdown, Cd Once, On, eject")
}

func TestAnInstallerThatMayHaveFinishedIsBootedAgainOnlyWhenAsked(t *testing.T) {
	for name, first := range map[string]struct {
		run       func(r *rig)
		unwatched string // the failure of a later run without --wait
	}{
		"it was read": {run: func(r *rig) { r.read(100) }},
		"the run was killed": {unwatched: "--recreate", run: func(r *rig) {
			r.target.slot = nil
		}},
		"the BMC reads in a way that is not counted": {unwatched: "--recreate", run: func(r *rig) {
			r.target.reading.sent(serve.Piece{Size: 1})
		}},
		"the BMC has a copy": {unwatched: deploy.ErrStillNeeded.Error(), run: func(r *rig) { r.target.copied = true }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.node.Restart = true
			testkit.Must(t, r.start())
			first.run(r)
			r.finish(nil)
			for _, power := range []string{"On", "Off"} {
				r.with(func() { r.power = power })
				testkit.Must(t, r.start())
				failure := r.finish(r.target.Hold(t.Context(), deploy.Signs{}))
				if !strings.Contains(failure, first.unwatched) || (failure == "") != (first.unwatched == "") {
					t.Errorf("with the power %s, the next run gave %q", power, failure)
				}
			}
			if history := r.history(); strings.Count(history, "insert") != 1 || strings.Count(history, "Cd") != 1 ||
				strings.Contains(history, "Shutdown") || !strings.HasSuffix(history, "On") {
				t.Errorf("the BMC did %s", history)
			}
			r.node.Replacing = true
			if failure := r.deploy(); failure != "" || strings.Count(r.history(), "Cd") != 2 {
				t.Errorf("when asked, it gave %q, and the BMC did %s", failure, r.history())
			}
		})
	}
}

func TestAFailedStartIsTriedAgain(t *testing.T) {
	r := newRig(t)
	r.copies = true
	r.quirk = refusing("POST /reset", 1, 400, "No power.")
	const undone = "insert, Cd Once, Hdd Once, eject"
	r.expect(r.deploy(), "No power.", undone)
	r.expect(r.deploy(), "", undone+", "+installed)
}

func TestAnInterruptedDriveIsInsertedAgain(t *testing.T) {
	r := newRig(t)
	r.useDrive()
	testkit.Must(t, r.start())
	r.expect(r.finish(nil), "", "insert, On, eject")
	r.expect(r.deploy(), "", "insert, On, eject, insert, eject")
}

func TestADriveThatWasLeftAndThenEjectedIsInsertedAgain(t *testing.T) {
	r := newRig(t)
	r.useDrive()
	r.copies = true
	testkit.Must(t, r.start())
	r.expect(r.finish(r.target.Hold(t.Context(), deploy.Signs{})), deploy.ErrStillNeeded.Error(), "insert, On")
	testkit.Must(t, r.start())
	r.expect(r.finish(r.holdBriefly(watching())), "deadline", "insert, On, eject")
	r.expect(r.deploy(), "", "insert, On, eject, insert, eject")
}

func TestABMCWithItsOwnCopyKeepsItUntilTheNodeIsSeen(t *testing.T) {
	for name, end := range map[string]func(*rig) deploy.Signs{
		"wait": func(*rig) deploy.Signs { return deploy.Signs{Booted: closed(), Ended: make(chan struct{})} },
		"eject": func(r *rig) deploy.Signs {
			r.target.driver.options.Eject = true
			return deploy.Signs{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.copies = true
			r.continuous = true
			r.node.Restart = true
			r.pace.quiet = 0
			for range 2 {
				testkit.Must(t, r.start())
				if err := r.target.Hold(t.Context(), deploy.Signs{}); !errors.Is(err, deploy.ErrStillNeeded) {
					t.Errorf("Hold gave %v", err)
				}
				r.expect(r.finish(nil), "", begun)
			}
			testkit.Must(t, r.start())
			r.expect(r.finish(r.holdBriefly(watching())), "deadline", begun)

			testkit.Must(t, r.start())
			r.expect(r.finish(r.target.Hold(t.Context(), end(r))), "", begun+", Hdd Once, eject")
		})
	}
}

func TestANodeThatReadsNothingIsGivenUp(t *testing.T) {
	r := newRig(t)
	r.useDrive()
	r.pace.stall = 0
	testkit.Must(t, r.start())
	r.expect(r.finish(r.target.Hold(t.Context(), deploy.Signs{})), "has not read its drive", "insert, On, eject")
}

func TestAMediumPutInPlaceOfOursStays(t *testing.T) {
	r := newRig(t)
	testkit.Must(t, r.start())
	r.with(func() { r.image = "http://files.example/rescue.iso" })
	r.expect(r.finish(nil), "", begun)
}

func TestNodesShareANamedPort(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	_, port, _ := net.SplitHostPort(free.Addr().String())
	testkit.Must(t, free.Close())
	first, second := newRig(t), newRig(t)
	first.options = Options{Listen: port, Advertise: "localhost"}
	testkit.Must(t, first.start())
	testkit.Must(t, second.open())
	second.target.driver = first.target.driver
	_, err = second.target.Look(t.Context())
	testkit.Must(t, err)
	testkit.Must(t, second.target.Start(t.Context()))
	urls := [2]string{first.target.loan.URL, second.target.loan.URL}
	second.expect(second.finish(nil), "", installed)
	_, firstErr := fetch(urls[0], "")
	_, secondErr := fetch(urls[1], "")
	if !strings.HasPrefix(urls[1], "https://localhost:"+port+"/") || firstErr != nil || secondErr == nil {
		t.Errorf("with the second node done, %s give %v and %v", urls, firstErr, secondErr)
	}
	first.expect(first.finish(nil), "", installed)
}

func TestListenAddress(t *testing.T) {
	for listen, want := range map[string]string{
		"": "2001:db8::1", "80": "[2001:db8::1]:80", ":80": "[2001:db8::1]:80", "192.0.2.1": "192.0.2.1", "0.0.0.0:80": "0.0.0.0:80",
	} {
		if got := listenAddress(listen, netip.MustParseAddr("2001:db8::1")); got != want {
			t.Errorf("%q gives %q", listen, got)
		}
	}
}

func TestReadsAreCountedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := reading{size: 100, needed: []volume.Extent{{Offset: 10, Size: 30}, {Offset: 50, Size: 20}}}
		r.unread = r.needed
		read, complete := map[int64]bool{}, false
		for range rapid.IntRange(0, 12).Draw(t, "reads") {
			offset, size := rapid.Int64Range(0, 79).Draw(t, "offset"), rapid.Int64Range(0, 20).Draw(t, "size")
			r.sent(serve.Piece{Offset: offset, Size: size, Ranged: true})
			for at := offset; at < offset+size; at++ {
				if at >= 10 && at < 40 || at >= 50 && at < 70 {
					read[at] = true
				}
			}
			if len(read) == 50 {
				complete = true
				clear(read)
			}
		}
		if got := r.progress(); got.read != int64(len(read)) || got.complete != complete {
			t.Errorf("%d bytes were read, and it counts %+v", len(read), got)
		}
	})
}
