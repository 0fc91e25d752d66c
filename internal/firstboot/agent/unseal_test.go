package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/firstboot/launch"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/test/testkit"
)

func newIdentity(t *testing.T) *age.X25519Identity {
	identity, err := age.GenerateX25519Identity()
	testkit.Must(t, err)
	return identity
}

// sealedIn gives the files of a sealed drive. Its id is always "s", as only its env and its payload tell the word.
func sealedIn(t *testing.T, dir, word string, to *age.X25519Identity) map[string]string {
	listed := func(path, text string) manifest.Entry {
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		return manifest.Entry{Path: path, Type: manifest.File, Mode: 0o644, Size: int64(len(text)), SHA256: sum}
	}
	sealer, err := sealed.NewSealer([]age.Recipient{to.Recipient()}, time.Unix(0, 0))
	testkit.Must(t, err)
	var part bytes.Buffer
	testkit.Must(t, sealer.Write(&part, []manifest.Entry{listed("payload", word)}, func(w io.Writer, _ int) error {
		_, err := io.WriteString(w, word)
		return err
	}))
	env := "WORD=" + word
	inner := manifest.Manifest{ID: "s", Entries: []manifest.Entry{listed(sealed.EnvPath, env), listed("payload", word)}}
	index, err := sealer.Index(&inner, []byte(env))
	testkit.Must(t, err)
	files := map[string]string{
		manifest.IDPath: "s\n", manifest.AgentPath: "the agent",
		manifest.PlanPath: driveIn("", "s", "", "")["/"+manifest.PlanPath],
		"user-data":       string(launch.SealedBoothook("s", plan.DefaultEnvPath)), "meta-data": "",
		sealed.PartPath(1): part.String(), sealed.IndexPath: string(index),
	}
	outer := manifest.Manifest{Format: manifest.SealedVersion, ID: "s", Entries: []manifest.Entry{
		{Path: "cfgdrive", Type: manifest.Dir, Mode: 0o755}, {Path: sealed.Dir, Type: manifest.Dir, Mode: 0o755},
	}}
	placed := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		outer.Entries = append(outer.Entries, listed(path, files[path]))
		placed[dir+"/"+path] = files[path]
	}
	placed[dir+"/"+manifest.Path] = string(outer.Marshal())
	return placed
}

// files gives all that the node holds outside its discs and its log, without what is empty.
func (m *machine) files() map[string]string {
	files := map[string]string{}
	testkit.Must(m.t, fs.WalkDir(os.DirFS(m.root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && "/"+path != LogPath && m.read(path) != "" {
			files["/"+path] = m.read(path)
		}
		return err
	}))
	return files
}

func (m *machine) unseal(identity age.Identity) error {
	_, err := m.node().Unseal(m.t.Context(), []age.Identity{identity})
	return err
}

func sealedRun(word string) string { return "one s " + word + ", two /" }

func TestSealedDrives(t *testing.T) {
	right, wrong := newIdentity(t), newIdentity(t)
	const image = "/image"
	with := func(files map[string]string, path, text string) map[string]string {
		files[path] = text
		return files
	}
	inImage := func(word string, identity *age.X25519Identity) map[string]string {
		return with(sealedIn(t, discDir, word, right), sealed.IdentityPath, identity.String())
	}
	fails := turn{write: inImage("a", right), noPlan: true, failAt: "two", calls: enable + ", " + sealedRun("a"), fails: true}
	damaged := inImage("a", right)
	damaged[discDir+"/"+sealed.PartPath(1)] += "x"
	tell(t, map[string]story{
		"the identity is in the image": {"", []turn{
			{write: inImage("a", right), noPlan: true, calls: enable + ", " + sealedRun("a"), notThere: keysPath},
			{reboot: true, remove: sealed.IdentityPath, noPlan: true, options: atBoot, says: "first boot done"},
			{noPlan: true, options: force, fails: true, says: "first boot waiting"},
		}},
		"a wrong one is there, and the right one on a medium": {"", []turn{
			{write: inImage("a", wrong), noPlan: true, calls: enable, fails: true, says: "not sealed to this", notThere: plan.DefaultEnvPath},
			{
				write: map[string]string{secondDiscDir + "/identity": right.String()}, noPlan: true,
				calls: sealedRun("a"), notThere: waitingPath,
			},
		}},
		"it resumes without identity or disc": {"", []turn{
			fails,
			{remove: sealed.IdentityPath, noPlan: true, failAt: "two", calls: "two /", fails: true},
			{reboot: true, remove: discDir, noPlan: true, options: atBoot, calls: "two /"},
		}},
		"edits to the env stay": {"", []turn{
			fails,
			{write: settings("WORD=edited"), noPlan: true, calls: "two /"},
			{noPlan: true, options: force, calls: sealedRun("edited")},
		}},
		"a corrected drive differs only in what is sealed": {"", []turn{
			fails,
			{remove: sealed.IdentityPath, write: sealedIn(t, discDir, "b", right), noPlan: true, calls: enable, fails: true, says: "waiting"},
			{write: map[string]string{sealed.IdentityPath: right.String()}, noPlan: true, calls: sealedRun("b")},
		}},
		"a file, and then a drive that is not sealed": {"", []turn{
			fails,
			{
				write: sealedIn(t, image, "b", right), noPlan: true, options: Options{Drive: image}, failAt: "two",
				calls: enable + ", " + sealedRun("b"), fails: true,
			},
			{remove: discDir, write: named(discDir, "c"), noPlan: true, calls: enable + ", " + ran("c"), notThere: keysPath},
		}},
		"a damaged part": {"", []turn{
			{write: damaged, noPlan: true, calls: enable, fails: true, says: "damaged", notThere: action.DriveDir},
		}},
		"a plan that finds it by itself": {"steps: [{name: one, run: [one, '{{ drive }}']}]", []turn{
			{write: inImage("a", right), fails: true, says: "the drive is sealed, and a plan cannot open it"},
		}},
	})
}

func TestUnsealKeepsNoIdentityAndAWrongOneChangesNothing(t *testing.T) {
	right := newIdentity(t)
	m := newMachine(t, "")
	testkit.Contains(t, fmt.Sprint(m.unseal(right)), "no sealed drive is installed")
	m.write(sealedIn(t, discDir, "a", right))
	testkit.Must(t, m.node().TakeUp(t.Context(), "s"))
	_, _, err := m.dryRun(Options{})
	testkit.Contains(t, fmt.Sprint(err), "the drive is sealed")

	before := m.files()
	equal(t, errors.Is(m.unseal(newIdentity(t)), sealed.ErrWrongIdentity), true)
	equal(t, maps.Equal(m.files(), before), true)

	m.syncErr = errors.New("the power is gone")
	testkit.Contains(t, fmt.Sprint(m.unseal(right)), "the power is gone")
	equal(t, m.has(keysPath), false)
	m.syncErr = nil
	testkit.Must(t, m.unseal(right))
	equal(t, m.read(plan.DefaultEnvPath), "WORD=a")

	m.take(turn{reboot: true, noPlan: true, options: atBoot, failAt: "two", calls: sealedRun("a"), fails: true})
	equal(t, m.read(action.DriveDir+"/payload"), "a")
	equal(t, m.has(action.DriveDir+"/"+sealed.EnvPath), false)
	equal(t, strings.Contains(fmt.Sprint(m.files(), m.read(LogPath)), right.String()), false)
}

func TestAMediumMayHoldTheKeysOfOneDrive(t *testing.T) {
	right := newIdentity(t)
	m := newMachine(t, "")
	m.write(sealedIn(t, discDir, "a", right))
	contents, err := action.ReadManifest(m.path(discDir))
	testkit.Must(t, err)
	drive, release := action.SealedDisc(m.path(discDir), contents)
	defer release()
	keys, err := drive.Unlock([]age.Identity{right})
	testkit.Must(t, err)
	text, err := json.Marshal(keys)
	testkit.Must(t, err)
	medium := secondDiscDir + "/" + sealed.MediumKeys
	m.take(
		turn{write: map[string]string{medium: "{}"}, noPlan: true, calls: enable, fails: true, notThere: keysPath},
		turn{write: map[string]string{medium: string(text)}, noPlan: true, calls: sealedRun("a")})
}

// lineWriter calls back with what is written.
type lineWriter func(string)

func (w lineWriter) Write(data []byte) (int, error) {
	w(string(data))
	return len(data), nil
}

func TestTheWaitEndsWithUnsealOrASignal(t *testing.T) {
	right := newIdentity(t)
	m := newMachine(t, "")
	m.write(sealedIn(t, discDir, "a", right))
	m.exported = map[string]string{}
	runUntilItWaits := func(ctx context.Context, then func()) error {
		output := lineWriter(func(text string) {
			if line, _ := console.Parse(text); line.State == console.Waiting {
				then()
			}
		})
		return Run(ctx, Options{Node: m.node(), AtBoot: true, Stdout: output, Stderr: output})
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	equal(t, errors.Is(runUntilItWaits(ctx, stop), ErrReported), true)
	equal(t, m.status().State, console.Failed)
	testkit.Contains(t, m.status().Detail, "stopped while the drive was sealed")

	testkit.Must(t, runUntilItWaits(t.Context(), func() { testkit.Must(t, m.unseal(right)) }))
	equal(t, m.status().State, console.Done)
	testkit.Contains(t, fmt.Sprint(m.unseal(right)), "this node has finished")
}
