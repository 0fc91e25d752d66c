package deploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"

	"cfgdrive/internal/diag"
	"cfgdrive/seed"
	"cfgdrive/seed/spec"
	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// A site is a spec's folder, and a driver for its servers. The server of rack://NAME/ANYTHING is NAME.
type site struct {
	t   *testing.T
	dir string

	// during is called in each of a target's methods, and its error becomes the method's.
	during func(ctx context.Context, call string, node *Node, signs Signs) error

	mutex sync.Mutex
	calls map[string]string // of the last run, by node
	said  string
}

func newSite(t *testing.T, specText string) *site {
	s := &site{t: t, dir: t.TempDir()}
	s.write("drive.yaml", specText)
	s.write("agent", string(fake.Agent()))
	s.write("plan.yaml", "steps: [{name: one, run: [sleep, '1']}]\n")
	testkit.Must(t, os.Mkdir(s.path("tmp"), 0o700))
	t.Setenv("TMPDIR", s.path("tmp"))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	testkit.WriteFiles(s.t, s.dir, map[string]string{name: text})
}

func (s *site) edit(old, replacement string) {
	s.write("drive.yaml", strings.Replace(testkit.ReadFile(s.t, s.path("drive.yaml")), old, replacement, 1))
}

// identity writes NAME and NAME.pub, and gives the secret.
func (s *site) identity(name string) string {
	key, err := age.GenerateX25519Identity()
	testkit.Must(s.t, err)
	s.write(name, key.String()+"\n")
	s.write(name+".pub", key.Recipient().String()+"\n")
	return key.String()
}

// deploy gives a line for each node, or else the error.
func (s *site) deploy(ctx context.Context, options Options) string {
	s.t.Helper()
	s.calls, s.said = map[string]string{}, ""
	options.Request = seed.Request{Spec: s.path("drive.yaml"), Flags: spec.Settings{}, Only: options.Request.Only}
	if strings.Contains(testkit.ReadFile(s.t, s.path("drive.yaml")), "plan:") {
		options.Request.Flags.SetFlag(spec.Agent, []string{s.path("agent")}, new(diag.List))
	}
	options.Drivers = []Driver{s}
	options.State = s.path("state")
	options.Parallel = max(options.Parallel, 2)
	options.SSH.pause = time.Millisecond
	options.Report = diag.List.Err
	options.Say = func(node, line string) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.said += node + ": " + line + "\n"
	}
	results, err := Run(ctx, options)
	if err != nil {
		return strings.ReplaceAll(err.Error(), s.dir+"/", "")
	}
	var lines []string
	for _, result := range results {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", result.Hostname, result.Outcome, result.Problems.Error())))
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), s.dir+"/", "")
}

func (s *site) Takes(scheme string) bool { return scheme == "rack" }

func (s *site) Open(node *Node, _ *diag.List) Target { return server{s, node} }

type server struct {
	site *site
	*Node
}

func (s server) call(ctx context.Context, name string, signs Signs) error {
	s.site.mutex.Lock()
	s.site.calls[s.Name] = strings.TrimSpace(s.site.calls[s.Name] + " " + name)
	s.site.mutex.Unlock()
	if s.site.during == nil {
		return nil
	}
	return s.site.during(ctx, s.Name+" "+name, s.Node, signs)
}

func (s server) Look(ctx context.Context) (string, error) {
	return strings.Split(s.Keys.Get(spec.Target).Text, "/")[2], s.call(ctx, "look", Signs{})
}

func (s server) Plan(ctx context.Context) ([]string, error) {
	return []string{"boot"}, s.call(ctx, "plan", Signs{})
}

func (s server) Start(ctx context.Context) error {
	if err := s.call(ctx, "start", Signs{}); err != nil {
		return err
	}
	return s.Keep(ctx, Started, map[string]string{"slot": "cd"})
}

func (s server) Hold(ctx context.Context, signs Signs) error { return s.call(ctx, "hold", signs) }
func (s server) Close(ctx context.Context) error             { return s.call(ctx, "close", Signs{}) }

func (s *site) failAt(at string, err error) {
	s.during = func(_ context.Context, call string, _ *Node, _ Signs) error {
		if call == at {
			return err
		}
		return nil
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

const (
	pair = `env: {RELEASE: one}
drives:
  - {hostname: a, target: "rack://a"}
  - {hostname: b, target: "rack://b"}
`
	allCalls = "look plan start hold close"
)

func TestASecondRunPicksUpTheUnfinished(t *testing.T) {
	for _, at := range []string{"look", "plan", "start", "hold"} {
		t.Run(at, func(t *testing.T) {
			s := newSite(t, pair)
			s.failAt("a "+at, errors.New("busy"))
			equal(t, s.deploy(t.Context(), Options{}), "a failed error: busy\nb started")
			equal(t, strings.HasSuffix(s.calls["a"], at+" close"), true)

			s.during = nil
			equal(t, s.deploy(t.Context(), Options{}), "a started\nb unchanged")
			equal(t, s.calls["a"], allCalls)
			equal(t, s.calls["b"], "look close")
			equal(t, s.deploy(t.Context(), Options{Replace: true}), "a unchanged\nb unchanged")
			left, _ := filepath.Glob(s.path("tmp/*"))
			equal(t, len(left), 0)
		})
	}
}

func TestAnInterruptedRunCleansUpAndIsPickedUp(t *testing.T) {
	s := newSite(t, pair)
	ctx, interrupt := context.WithCancel(t.Context())
	s.during = func(ctx context.Context, call string, _ *Node, _ Signs) error {
		if call == "a hold" {
			interrupt()
		}
		return ctx.Err()
	}
	equal(t, s.deploy(ctx, Options{Request: seed.Request{Only: []string{"a"}}}), "a failed error: interrupted")
	s.during = func(_ context.Context, call string, node *Node, _ Signs) error {
		if call == "a start" {
			equal(t, node.Before.Stage, Started)
			equal(t, node.Before.Notes["slot"], "cd")
		}
		return nil
	}
	equal(t, s.deploy(t.Context(), Options{}), "a started\nb started")
}

func TestAMediumThatStaysInIsHeldAgain(t *testing.T) {
	s := newSite(t, pair)
	s.failAt("a hold", ErrStillNeeded)
	equal(t, s.deploy(t.Context(), Options{}), "a started\nb started")
	equal(t, s.deploy(t.Context(), Options{}), "a started\nb unchanged")
}

func TestOnlyStartsTakeTurns(t *testing.T) {
	s := newSite(t, pair+`  - {hostname: c, target: "rack://c"}`)
	var holding sync.WaitGroup
	holding.Add(3)
	s.during = func(_ context.Context, call string, _ *Node, _ Signs) error {
		if strings.HasSuffix(call, "hold") {
			holding.Done()
			holding.Wait()
		}
		return nil
	}
	equal(t, s.deploy(t.Context(), Options{Parallel: 2}), "a started\nb started\nc started")
}

func TestADryRunChangesNothing(t *testing.T) {
	s := newSite(t, pair)
	equal(t, s.deploy(t.Context(), Options{DryRun: true}), "a planned\nb planned")
	equal(t, s.calls["a"], "look plan close")
	equal(t, testkit.Run(t, s.dir, "ls", "-A", ".", "tmp"), ".:\nagent\ndrive.yaml\nplan.yaml\ntmp\n\ntmp:\n")
}

func TestAChangedDriveIsPutOnlyWhenAsked(t *testing.T) {
	for name, keys := range map[string]string{"plain": "", "sealed": "plan: plan.yaml\nseal-to: site.pub\n"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, keys+pair)
			s.identity("site")
			equal(t, s.deploy(t.Context(), Options{}), "a started\nb started")
			equal(t, s.deploy(t.Context(), Options{}), "a unchanged\nb unchanged")

			s.edit("hostname: a,", "hostname: a, env: {RELEASE: two},")
			testkit.Contains(t, s.deploy(t.Context(), Options{Restart: true}), "a failed drive.yaml:", "has changed", "--replace", "b unchanged")
			equal(t, s.calls["a"], "look close")
			equal(t, s.deploy(t.Context(), Options{Replace: true}), "a started\nb unchanged")
			equal(t, s.deploy(t.Context(), Options{Replace: true}), "a unchanged\nb unchanged")
		})
	}
}

func TestRecreateTakesUnchangedNodesToo(t *testing.T) {
	s := newSite(t, pair)
	s.deploy(t.Context(), Options{})
	s.during = func(_ context.Context, call string, node *Node, _ Signs) error {
		equal(t, node.Replacing, !strings.HasSuffix(call, "look"))
		return nil
	}
	equal(t, s.deploy(t.Context(), Options{Recreate: true}), "a started\nb started")
}

func TestAServerIsNotGivenToAnotherNodeUnasked(t *testing.T) {
	s := newSite(t, pair)
	s.deploy(t.Context(), Options{})
	s.edit("hostname: a", "hostname: c")
	testkit.Contains(t, s.deploy(t.Context(), Options{}), "c failed", "this server was deployed as a")
}

func TestAllMistakesAreReportedBeforeAnyContact(t *testing.T) {
	s := newSite(t, `drives:
  - {hostname: a}
  - {hostname: b, target: "ftp://me:swordfish@b"}
  - {hostname: c, target: "rack://c", format: dir}
  - {hostname: d, target: "rack://c/"}
  - {hostname: e, target: "rack://e"}
`)
	got := s.deploy(t.Context(), Options{Identities: []string{s.path("plan.yaml")}, Wait: true})
	testkit.Contains(t, got, "drive.yaml:2:5: error: a has no target", "drive.yaml:3:27: error: the target is neither",
		"drive.yaml:4:47: error: a drive in the format dir", "drive.yaml:5:27: error: c and d have the same server", "plan.yaml")
	equal(t, strings.Contains(got, "swordfish"), false)
	equal(t, len(s.calls), 0)
}

func TestOneServerAtTwoAddressesStopsTheRun(t *testing.T) {
	s := newSite(t, pair+`  - {hostname: c, target: "rack://a/by-another-name"}`)
	testkit.Contains(t, s.deploy(t.Context(), Options{}), "drive.yaml:5:27: error: a and c have the same server")
	equal(t, fmt.Sprint(s.calls), "map[a:look close b:look close c:look close]")
}

func TestTwoRunsDoNotShareANode(t *testing.T) {
	s := newSite(t, pair)
	other := newStateFile(s.path("state"), "a")
	testkit.Must(t, other.lock())
	testkit.Contains(t, s.deploy(t.Context(), Options{}), "a failed error: another deploy is at work", "b started")
	other.unlock()
	equal(t, s.deploy(t.Context(), Options{}), "a started\nb unchanged")
}

func TestStateFiles(t *testing.T) {
	const first = `{"format": 1, "server": "a", "hostname": "a", "drive": "00", "builds": ["x"], "stage": "done"}`
	for text, want := range map[string]string{
		first:                         "has changed since",
		"\ufeff" + first + "\r\n":     "has changed since",
		`{"format": 2, "stage": {}}`:  "needs a newer cfgdrive",
		`{"format": 1, "drive": "0"}`: "damaged",
		first[:40]:                    "cannot tell what was deployed",
		"":                            "cannot tell what was deployed",
	} {
		s := newSite(t, pair)
		state := newStateFile("state", "a")
		s.write(state.path, text)
		testkit.Contains(t, s.deploy(t.Context(), Options{}), "a failed", want, "b started")
		equal(t, testkit.ReadFile(t, s.dir, state.path), text)
	}
}

func TestKeysForDeployChangeNoByte(t *testing.T) {
	const keys = `target: redfish://bmc.example
bmc-user: admin
bmc-pass-file: pass
bmc-fingerprint: "00"
memory: 8G
cpus: 4
disk-size: 1T
`
	s := newSite(t, "plan: plan.yaml\n"+pair)
	s.write("pass", "swordfish")
	stored := func() (files []string) {
		testkit.Cfgdrive(t, s.dir, "lock", "drive.yaml")
		testkit.Cfgdrive(t, s.dir, "build", "drive.yaml")
		for _, name := range []string{"drive.lock", "a-config.iso", "b-config.iso"} {
			files = append(files, testkit.ReadFile(t, s.path(name)))
		}
		return files
	}
	s.edit(`, target: "rack://a"`, "")
	s.edit(`, target: "rack://b"`, "")
	without := stored()
	s.edit("drives:", keys+"drives:")
	equal(t, slices.Equal(stored(), without), true)
}
