package libvirt

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/internal/diag"
	"cfgdrive/seed"
	"cfgdrive/seed/spec"
	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

const (
	hostCapabilities = `<capabilities><host><secmodel><model>apparmor</model></secmodel></host>
<guest><arch name="x86_64"><domain type="qemu"/><domain type="kvm"/></arch></guest></capabilities>`
	common   = "target: qemu+ssh://host/system\nimage: disk.raw\nallow: [image-damaged, image-unread]\nenv: {RELEASE: one}\n"
	lone     = common + "hostname: a\n"
	withPlan = lone + "plan: plan.yaml\n"
	fleet    = common + "drives: [{hostname: a}, {hostname: b}, {hostname: c}]\n"

	loneVolumes = "a-console.log a-drive.img a.qcow2 image.raw"
)

// A lab is a spec's folder, which is also the host that virsh plays.
type lab struct {
	t       *testing.T
	dir     string
	options Options
	flags   spec.Settings
}

func newLab(t *testing.T, specText string) *lab {
	l := &lab{t: t, dir: t.TempDir(), options: Options{Pool: "default", Networks: []string{""}}, flags: spec.Settings{}}
	testkit.WriteFiles(t, l.dir, map[string]string{
		"drive.yaml": specText, "capabilities": hostCapabilities, "disk.raw": strings.Repeat("disk", 1<<19),
		"plan.yaml": "steps: [{name: one, run: [sleep, '1']}]\n", "agent": string(fake.Agent()),
	})
	for _, folder := range []string{"bin", "domains", "running", "pool"} {
		testkit.Must(t, os.Mkdir(l.path(folder), 0o700))
	}
	self, err := os.Executable()
	testkit.Must(t, err)
	testkit.Must(t, os.Symlink(self, l.path("bin/virsh")))
	t.Setenv("PATH", l.path("bin")+":"+os.Getenv("PATH"))
	t.Setenv("TMPDIR", l.dir)
	t.Setenv(hostVariable, l.dir)
	if strings.Contains(specText, "plan:") {
		l.flags.SetFlag(spec.Agent, []string{l.path("agent")}, new(diag.List))
	}
	return l
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) write(name, text string) { testkit.WriteFiles(l.t, l.dir, map[string]string{name: text}) }

func (l *lab) read(pattern string) string { return testkit.ReadFile(l.t, l.find(pattern)) }

func (l *lab) find(pattern string) string {
	l.t.Helper()
	paths, _ := filepath.Glob(l.path(pattern))
	if len(paths) != 1 {
		l.t.Fatalf("%s matches %q", pattern, paths)
	}
	return paths[0]
}

func (l *lab) edit(name, old, replacement string) {
	l.write(name, strings.Replace(l.read(name), old, replacement, 1))
}

// volumes lists the pool without the prefix and the hashes.
func (l *lab) volumes() string {
	listing := strings.Join(strings.Fields(testkit.Run(l.t, l.dir, "env", "LC_ALL=C", "ls", "pool")), " ")
	return regexp.MustCompile(`cfgdrive-|-[0-9a-f]{8,}`).ReplaceAllString(listing, "")
}

// domain is that of the node a.
func (l *lab) domain() (domain domainXML) {
	testkit.Must(l.t, xml.Unmarshal([]byte(l.read("domains/a")), &domain))
	return domain
}

// deploy gives a line for each node, or else the error.
func (l *lab) deploy(options deploy.Options) string {
	l.write("calls", "")
	driver, err := New(l.options)
	testkit.Must(l.t, err)
	options.Request = seed.Request{Spec: l.path("drive.yaml"), Flags: l.flags}
	options.Drivers = []deploy.Driver{driver}
	options.State = l.path("state")
	options.Parallel = 8
	options.Timeout = cmp.Or(options.Timeout, 5*time.Minute)
	options.Report = diag.List.Err
	options.Say = func(string, string) {}
	results, err := deploy.Run(l.t.Context(), options)
	if err != nil {
		return strings.ReplaceAll(err.Error(), l.dir+"/", "")
	}
	var lines []string
	for _, result := range results {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", result.Hostname, result.Outcome, result.Problems.Error())))
	}
	return strings.Join(lines, "\n")
}

func (l *lab) want(options deploy.Options, parts ...string) {
	l.t.Helper()
	testkit.Contains(l.t, l.deploy(options), parts...)
}

func (l *lab) wantNoChange() {
	l.t.Helper()
	changing := regexp.MustCompile(`(?m)^(vol-(create|upload|delete)|(un)?define|start|destroy|metadata|pool-refresh).*`)
	if calls := changing.FindAllString(l.read("calls"), -1); calls != nil {
		l.t.Errorf("it ran %q", calls)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

var plainly deploy.Options

func TestAFleetSharesOneUpload(t *testing.T) {
	l := newLab(t, fleet)
	l.want(deploy.Options{DryRun: true}, "a planned\nb planned\nc planned")
	l.wantNoChange()
	l.want(plainly, "a started\nb started\nc started")
	equal(t, l.read("pool/cfgdrive-image-*"), l.read("disk.raw"))
	testkit.Contains(t, l.read("pool/cfgdrive-b-*.qcow2"), "<mode>0600</mode>", "<capacity>2097152<",
		"<path>/a pool &amp; more/"+filepath.Base(l.find("pool/cfgdrive-image-*")))

	l.want(deploy.Options{Replace: true}, "a unchanged\nb unchanged\nc unchanged")
	l.wantNoChange()
	l.edit("drive.yaml", "{hostname: c}", "{hostname: d}")
	l.want(plainly, "d started")
	equal(t, strings.Contains(l.read("calls"), "--vol cfgdrive-image"), false)
}

func TestARunThatIsCutAnywhereIsPickedUp(t *testing.T) {
	cuts := []string{
		"vol-create *", "vol-upload *image*", "vol-delete *", "define *", "vol-upload *drive.img*",
		`metadata *started*`, "start *", `metadata *released*`,
	}
	for _, cut := range cuts {
		t.Run(cut, func(t *testing.T) {
			l := newLab(t, lone)
			l.write("fail", cut)
			l.want(plainly, "a failed", "the connection was lost")
			l.write("fail", "")
			l.want(plainly, "a started")
			equal(t, l.volumes(), loneVolumes)
			equal(t, l.read("pool/cfgdrive-image-*"), l.read("disk.raw"))
			testkit.Contains(t, l.read("pool/*drive.img"), "config-2")
			equal(t, filepath.Base(l.find("running/*")), l.domain().UUID)
		})
	}
}

func TestAnotherRunsUploadIsNeitherUsedNorTouched(t *testing.T) {
	l := newLab(t, lone)
	l.write("fail", "vol-upload *")
	l.want(plainly, "a failed")
	cut := l.find("pool/cfgdrive-image-*.raw")
	l.write("fail", "")
	l.edit("drive.yaml", "hostname: a", "hostname: b")
	l.want(plainly, "b started")
	equal(t, testkit.ReadFile(t, cut), "cut")
	equal(t, strings.Contains(l.read("pool/*.qcow2"), filepath.Base(cut)), false)
}

func TestReplacing(t *testing.T) {
	for _, cut := range []string{"", "destroy *", "vol-delete *drive.img*", "undefine *"} {
		t.Run(cut, func(t *testing.T) {
			l := newLab(t, lone)
			l.want(plainly, "a started")
			old := l.domain().UUID
			l.write("pool/cfgdrive-a-"+old[:8]+".snapshot", "the user's")
			l.edit("drive.yaml", "one", "two")
			l.want(plainly, "has changed", "disk is lost")
			l.wantNoChange()

			l.write("fail", cut)
			equal(t, l.deploy(deploy.Options{Replace: true}) == "a started", cut == "")
			l.write("fail", "")
			l.deploy(deploy.Options{Replace: true})
			l.want(plainly, "a unchanged")
			equal(t, l.domain().UUID == old, false)
			equal(t, filepath.Base(l.find("running/*")), l.domain().UUID)
			testkit.Must(t, os.Remove(l.find("pool/*.snapshot")))
			equal(t, l.volumes(), loneVolumes)
		})
	}
}

func TestANewImageIsAChangeAndIsUploadedFirst(t *testing.T) {
	l := newLab(t, lone)
	l.want(plainly, "a started")
	old := l.domain().UUID
	l.edit("disk.raw", "disk", "DISK")
	l.want(plainly, "has changed")
	l.write("fail", "vol-upload *")
	l.want(deploy.Options{Replace: true}, "a failed")
	equal(t, filepath.Base(l.find("running/*")), old)
}

func TestRecreate(t *testing.T) {
	l := newLab(t, lone)
	l.want(plainly, "a started")
	l.edit("drive.yaml", "env:", "memory: 3G\nenv:")
	l.want(plainly, "a unchanged")
	l.want(deploy.Options{Recreate: true}, "a started")
	equal(t, l.domain().MemoryKiB, 3<<20)
}

func TestDomainsThatAreNotOursAreLeftAlone(t *testing.T) {
	for name, c := range map[string]struct{ old, replacement, want string }{
		"no label":    {namespace, "urn:other", "did not make"},
		"a clone":     {"<uuid>", "<uuid>0", "did not make"},
		"by number":   {"<name>a", "<name>other", "did not make"},
		"a later one": {"format&#34;:1", "format&#34;:2", "needs a newer cfgdrive"},
		"damaged":     {"released", "", "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, lone)
			l.want(plainly, "a started")
			l.edit("domains/a", c.old, c.replacement)
			l.want(deploy.Options{Recreate: true}, "a failed", c.want)
			l.wantNoChange()
		})
	}
}

func TestALabelOfTheFirstFormat(t *testing.T) {
	l := newLab(t, lone)
	l.write("domains/a", `<domain><name>a</name><uuid>5d1e6c1a-7e0b-4c0e-9d55-0a3f6f0c2b11</uuid><metadata>
<cfgdrive:node xmlns:cfgdrive="urn:cfgdrive:deploy">{"format":1,"uuid":"5d1e6c1a-7e0b-4c0e-9d55-0a3f6f0c2b11","pool":"default",
"console":true,"hostname":"a","drive":"00","builds":["x"],"stage":"done"}</cfgdrive:node></metadata></domain>`)
	l.write("pool/cfgdrive-a-5d1e6c1a.qcow2", "")
	l.want(plainly, "has changed")
	l.want(deploy.Options{Replace: true}, "a started")
	equal(t, l.volumes(), loneVolumes)
}

func TestTheDomainMatchesTheDrive(t *testing.T) {
	l := newLab(t, lone+"network-config: net.yaml\ncpus: 3\ndisk-size: 1G\n")
	l.write("net.yaml", `version: 2
ethernets:
  ens7: {addresses: [198.51.100.5/24]}
  uplink: {match: {macaddress: "52:54:00:aa:bb:cc"}, addresses: [192.0.2.5/24], gateway4: 192.0.2.1}
`)
	const hostile = `br"><x y='&`
	l.options.Networks = []string{"", "bridge:" + hostile, "user"}
	l.want(plainly, "a started")
	domain := l.domain()
	equal(t, fmt.Sprint(domain.Type, domain.CPUs, len(domain.NICs)), "kvm3 3")
	equal(t, domain.NICs[0].MAC.Address+" "+domain.NICs[0].Source.Network, "52:54:00:aa:bb:cc default")
	equal(t, domain.NICs[1].Address.Slot+" "+domain.NICs[1].Source.Bridge, "0x7 "+hostile)
	equal(t, domain.NICs[2].Type, "user")
	equal(t, domain.Disks[1].Target.Bus, "virtio")
	equal(t, domain.Disks[1].ReadOnly != nil && domain.Disks[0].ReadOnly == nil, true)
	testkit.Contains(t, l.read("pool/*.qcow2"), "<capacity>1073741824<")
}

func TestAnInstallerGetsABlankDisk(t *testing.T) {
	l := newLab(t, "hostname: a\ntarget: qemu:///system\ndisk: serial=s3z9,size>=400G\n")
	flags := fake.InstallerFlags(t, t.TempDir())
	for i := 0; i < len(flags); i += 2 {
		l.flags.SetFlag(spec.Key(flags[i][2:]), flags[i+1:i+2], new(diag.List))
	}
	l.want(plainly, "a started")
	equal(t, l.volumes(), "a-console.log a-drive.img a.qcow2")
	testkit.Contains(t, l.read("pool/*.qcow2"), "<capacity>429496729600<")
	equal(t, strings.Contains(l.read("pool/*.qcow2"), "backingStore"), false)
	disks := l.domain().Disks
	equal(t, fmt.Sprint(disks[0].Serial, *disks[0].Boot, disks[1].Device, *disks[1].Boot), "s3z9{1}cdrom{2}")

	l.edit("drive.yaml", "serial", "model")
	l.want(plainly, "drive.yaml:3:7: error: this rule would not pick")
}

func TestMistakesInTheSpec(t *testing.T) {
	l := newLab(t, common+`drives:
  - {hostname: a, target: "qemu://system"}
  - {hostname: b, target: "qemu+ssh://me:swordfish@host/system"}
  - {hostname: c, image: null}
  - {hostname: d, disk-size: 1M}
  - {hostname: e, image: disk.vmdk}
`)
	l.write("disk.vmdk", "KDMV")
	got := l.deploy(plainly)
	testkit.Contains(t, got, "6:27: error: a libvirt URI ends in", "7:27: error: libvirt takes no password", "needs an image",
		"9:30: error: the image's own disk is larger", "10:26: error: the image cannot be uploaded")
	equal(t, strings.Contains(got, "swordfish"), false)
	equal(t, l.read("calls"), "")
}

func TestWhatTheHostLacksIsNamed(t *testing.T) {
	for want, change := range map[string]func(*lab){
		"choose among default, asleep with --pool": func(l *lab) { l.options.Pool = "other" },
		"/system pool-start asleep":                func(l *lab) { l.options.Pool = "asleep" },
		`no network called "other"`:                func(l *lab) { l.options.Networks = []string{"", "other"} },
		"/system net-start asleep":                 func(l *lab) { l.options.Networks = []string{"asleep"} },
		"cannot run aarch64":                       func(l *lab) { l.edit("drive.yaml", "env:", "arch: arm64\nenv:") },
		"libvirt-clients":                          func(l *lab) { l.t.Setenv("PATH", l.dir) },
	} {
		t.Run(want, func(t *testing.T) {
			l := newLab(t, lone)
			change(l)
			l.want(plainly, "a failed", want)
			l.wantNoChange()
		})
	}
}

func TestNoLogUnderSELinux(t *testing.T) {
	l := newLab(t, lone)
	l.edit("capabilities", "apparmor", "selinux")
	l.want(plainly, "a started")
	equal(t, l.domain().Serial.Log, nil)
}

const (
	stepBegins = "cfgdrive: [1/1] one ...\r\n"
	stepFails  = stepBegins + "cfgdrive: first boot failed at step \"one\": no space\r\n"
	finishes   = stepBegins + "cfgdrive: [1/1] one ... ok 0.1s\r\ncfgdrive: first boot done\r\n" +
		"Cloud-init v. 22.4.2 finished at noon. Datasource DataSourceConfigDrive\r\n"
)

var waiting = deploy.Options{Wait: true}

func TestAFailureThatWasMendedMeanwhile(t *testing.T) {
	l := newLab(t, withPlan)
	l.write("console", stepFails)
	l.want(waiting, `a failed error: first boot failed at step "one": no space`)
	l.want(waiting, "no space")
	l.write("pool/"+filepath.Base(l.find("pool/*.log")), stepFails+finishes)
	l.want(waiting, "a done")
	l.want(waiting, "a unchanged")
}

func TestAMachineThatStopsNamesItsStep(t *testing.T) {
	l := newLab(t, withPlan)
	l.write("console", stepBegins)
	l.want(plainly, "a started")
	testkit.Must(t, os.Remove(l.find("running/*")))
	l.want(waiting, `at step "one": the machine is shut off`)
}

func TestALogThatBeginsAnew(t *testing.T) {
	l := newLab(t, lone)
	m := &machine{host: &host{}, label: label{UUID: "01234567", Record: deploy.Record{Hostname: "a"}}}
	reader := logReader{machine: m}
	for _, c := range []struct{ log, want string }{
		{"one\ntw", "one\n"}, {"one\ntw", ""}, {"one\ntwo\nthr", "two\n"}, {"ee\n", "three\n"}, {"a longer one\n", "a longer one\n"},
	} {
		l.write("pool/"+m.label.volume(consoleLog), c.log)
		equal(t, strings.Join(reader.next(t.Context()), ""), c.want)
	}
}

func TestKeysAreOfferedAndWithdrawn(t *testing.T) {
	key, err := age.GenerateX25519Identity()
	testkit.Must(t, err)
	l := newLab(t, withPlan+"seal-to: "+key.Recipient().String()+"\n")
	l.write("site", key.String())
	l.write("console", "cfgdrive: first boot waiting: the drive is sealed\r\n")
	l.write("unsealed", finishes)
	l.want(plainly, "a started")
	l.write("pool/cfgdrive-a-"+l.domain().UUID[:8]+keyMedium, "of a run that was killed")
	l.want(deploy.Options{Wait: true, Identities: []string{l.path("site")}}, "a done")
	testkit.Contains(t, l.read("calls"), "drive.img --file", "attach-device --live")
	equal(t, l.volumes(), loneVolumes)
}
