package vm

import (
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"testing"

	"cfgdrive/internal/firstboot/console"
	"cfgdrive/seed/spec"
	"cfgdrive/test/testkit"
)

// newLab has two guests that stay on. The stand-in tells them apart by their memory.
func newLab(t *testing.T) *trial {
	t.Helper()
	tr := newTrial(t)
	t.Setenv("STANDIN_THEN", "")
	testkit.WriteFiles(t, ".", map[string]string{
		"drive.yaml": `drives:
  - {hostname: a.lab, memory: 100M, cpus: 1, disk-size: 3G}
  - {hostname: b.lab, memory: 200M, image: other.qcow2}
image: cloud,1.qcow2`,
		"other.qcow2": "QFI",
		"100M.guest":  `echo "$*" >a.args`,
		"200M.guest":  `echo "$*" >b.args`,
	})
	delete(tr.Request.Flags, spec.Image)
	return tr
}

func TestALabHasOneVerdictAndOneReport(t *testing.T) {
	tr := newLab(t)
	var shown strings.Builder
	tr.Console = &shown
	tr.JUnit = "report.xml"
	tr.KeepDisk = "kept"
	tr.ConsoleLog = "logs"
	tr.Forwards = []Forward{{Port{"udp", 0, 53}, "B"}}
	result := tr.run(t)
	testkit.Must(t, result.Err())

	wantParts(t, "a's command line", testkit.ReadFile(t, "a.args"), "-m 100M -smp 1", "socket,id=net3,fd=4", "dhcpstart=10.0.2.15,", "restrict=on")
	wantParts(t, "b's command line", testkit.ReadFile(t, "b.args"), "-m 200M -smp 2", "dhcpstart=10.0.2.16,", "hostfwd=udp:127.0.0.1:")
	wantParts(t, "a's disk", testkit.ReadFile(t, "kept/a.lab.qcow2"), "/cloud,1.qcow2 ", " 3221225472\n")
	wantParts(t, "b's disk", testkit.ReadFile(t, "kept/b.lab.qcow2"), "/other.qcow2 ")
	wantParts(t, "b's log", testkit.ReadFile(t, "logs/b.lab-console.log"), cloudInitEnds)
	wantParts(t, "the consoles", shown.String(), "a.lab| "+cloudInitEnds, "b.lab| "+cloudInitEnds)
	wantParts(t, "the progress", strings.Join(tr.said, "\n"), "a.lab: first boot done", "b.lab: warning: on an isolated network",
		"b.lab: cloud-init init-local")
	if a, b := result.Guests[0].Ports, result.Guests[1].Ports; len(a) != 1 || len(b) != 2 || a[0] == b[0] {
		t.Errorf("the ports are %v and %v", a, b)
	}
	var report struct {
		Suites []struct {
			Name string `xml:"name,attr"`
		} `xml:"testsuite"`
	}
	testkit.Must(t, xml.Unmarshal([]byte(testkit.ReadFile(t, "report.xml")), &report))
	if got := fmt.Sprint(report.Suites); got != "[{a.lab} {b.lab}]" {
		t.Errorf("the report has %s", got)
	}
	wantNoScratch(t)
}

func TestAGuestThatIsDoneWaitsForTheOthers(t *testing.T) {
	tr := newLab(t)
	write(t, "200M.guest", `STANDIN_CONSOLE= STANDIN_THEN=script
script() {
	until [ -e a-is-done ]; do /bin/sleep 0.05; done
	[ ! -e qemu.commands ] || echo 'Kernel panic - not syncing: a was stopped'
	echo 'Cloud-init v. 22.4.2 finished at noon. Datasource DataSourceNone'
}`)
	tr.Say = func(e Event) {
		if e.Kind == Verdict && e.Drive == "a.lab" {
			_ = os.WriteFile("a-is-done", nil, 0o600)
		}
	}
	result := tr.run(t)
	if result.State != console.Failed || result.Guests[0].State != console.Done {
		t.Errorf("got %+v", result)
	}
	wantParts(t, "the error", fmt.Sprint(result.Err()), "b.lab: first boot failed", "DataSourceNone", "b.lab-console.log")
}

func TestOneFailureStopsALab(t *testing.T) {
	tr := newLab(t)
	t.Setenv("STANDIN_CONSOLE", cloudInitStarts)
	write(t, "200M.guest", "STANDIN_CONSOLE='Kernel panic - not syncing: VFS\n'")
	wantParts(t, "the error", fmt.Sprint(tr.run(t).Err()),
		"a.lab: first boot failed: stopped, as b.lab has failed", "b.lab: first boot failed: Kernel panic")
}

func TestALabStartsWholeOrNotAtAll(t *testing.T) {
	for want, spoil := range map[string]func(*testing.T, *trial){
		"b.lab: QEMU ended":      func(t *testing.T, _ *trial) { write(t, "200M.guest", "STANDIN_REFUSAL=no") },
		"both have the MAC":      func(_ *testing.T, tr *trial) { tr.NICs[0].MAC = "52:54:00:00:00:01" },
		"lead to only one guest": func(_ *testing.T, tr *trial) { tr.Forwards = []Forward{{Port: Port{"tcp", 8080, 80}}} },
		"run boots at most 32": func(t *testing.T, _ *trial) {
			text := "image: other.qcow2\ndrives:\n"
			for i := range mostGuests + 1 {
				text += fmt.Sprintf("- hostname: n%d\n", i)
			}
			write(t, "drive.yaml", text)
		},
	} {
		t.Run(want, func(t *testing.T) {
			tr := newLab(t)
			tr.KeepDisk = "kept"
			write(t, "a.lab-console.log", "the earlier run")
			spoil(t, tr)
			_, err := Run(t.Context(), tr.Options)
			wantParts(t, "the error", fmt.Sprint(err), want)
			wantParts(t, "the log", testkit.ReadFile(t, "a.lab-console.log"), "the earlier run")
			if _, err := os.Stat("kept"); err == nil {
				t.Error("the disks are left behind")
			}
			if _, err := os.Stat("a.args"); err == nil {
				wantParts(t, "the first guest's monitor", testkit.ReadFile(t, "qemu.commands"), "quit")
			}
			wantNoScratch(t)
		})
	}
}

// background runs a trial until stop is called, and passes on its verdicts.
func (tr *trial) background(t *testing.T) (verdicts <-chan console.Line, stop func() *Result) {
	t.Helper()
	heard := make(chan console.Line, 8)
	options := tr.Options
	options.Wait = false
	options.Say = func(e Event) {
		if e.Kind == Verdict {
			heard <- *e.Line
		}
	}
	ctx, interrupt := context.WithCancel(t.Context())
	results := make(chan *Result, 1)
	go func() {
		defer close(heard)
		result, err := Run(ctx, options)
		if err != nil {
			t.Error(err)
		}
		results <- result
	}()
	return heard, func() *Result {
		interrupt()
		return <-results
	}
}
