package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"filippo.io/age"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/textfile"
)

// Unsealing turns an identity into the keys of one drive, writes the env file, and then saves the keys.
// The drive step decrypts with those as it copies, so from then on a sealed drive is like any other.
const (
	keysPath    = action.StateDir + "/keys.json"
	unsealDir   = action.StateDir + "/unseal" // the command's own, as the agent that waits mounts discs too
	waitingPath = "/run/cfgdrive/waiting"

	howToUnseal = "the drive is sealed; open it with `ssh NODE sudo cfgdrive-agent unseal <identity`, " +
		"or attach a medium labelled " + sealed.MediumLabel
)

// keyRecord is the content of keysPath.
type keyRecord struct {
	Drive string      `json:"drive"`
	Keys  sealed.Keys `json:"keys"`
}

// An unlocker gets a drive's keys from what someone has offered.
type unlocker func(sealed.Drive) (sealed.Keys, error)

func byIdentities(identities []age.Identity) unlocker {
	return func(drive sealed.Drive) (sealed.Keys, error) { return drive.Unlock(identities) }
}

// savedKeys gives those of the installed drive, or nil.
func (r *run) savedKeys() sealed.Keys {
	var record keyRecord
	data, _ := os.ReadFile(r.path(keysPath)) // Without a sound record, the drive is unsealed again.
	if json.Unmarshal(data, &record) != nil || record.Drive != r.host.Launched {
		return nil
	}
	return record.Keys
}

// Unseal opens the installed drive. It reports whether an agent is there to carry on.
func (n Node) Unseal(ctx context.Context, identities []age.Identity) (carriesOn bool, err error) {
	if _, err := n.readJournal(); errors.Is(err, errNeedsRoot) {
		return false, err
	}
	r := newRun(Options{Node: n})
	r.readLaunched()
	switch _, isSealed := sealed.SplitID(r.host.Launched); {
	case n.has(holdPath) && action.ReadID(n.path(holdPath)) == "":
		return false, errors.New("cloud-init has not started the agent yet; try again when the console asks for the identity")
	case !isSealed:
		return false, errors.New("no sealed drive is installed here; `cfgdrive-agent run` takes up one that is attached")
	}
	held, err := n.lockFile(unsealDir + "/lock")
	if err != nil {
		return false, err
	}
	defer held.Close()
	r.host.Dir = n.path(unsealDir)
	r.host.Log, err = openLog(r.path(LogPath))
	if err != nil {
		return false, err
	}
	defer r.host.Log.Close()
	carriesOn = n.isLocked()
	last, _ := n.readJournal() // A damaged one is for the run to report.
	if !carriesOn && last.isDone() && last.Launched == r.host.Launched {
		return false, errors.New("this node has finished; `cfgdrive-agent run --force` starts over, and waits for the identity")
	}
	return carriesOn, r.unseal(ctx, byIdentities(identities))
}

// unseal changes nothing unless the keys open the drive.
func (r *run) unseal(ctx context.Context, unlock unlocker) error {
	ctx, cancel := context.WithTimeout(ctx, discTimeout)
	defer cancel()
	id := r.host.Launched
	devices, err := r.host.OwnDiscs(ctx)
	if err != nil {
		return err
	}
	record := keyRecord{Drive: id}
	how := arrival{ID: id}
	found, err := r.host.EachDisc(ctx, devices, func(_, dir string) (bool, error) {
		if action.DiscID(dir) != id {
			return false, nil
		}
		disc, err := openDisc(dir, id)
		if err != nil {
			return true, err
		}
		drive, release := action.SealedDisc(dir, disc.contents)
		defer release()
		record.Keys, err = unlock(drive)
		if err != nil {
			return true, err
		}
		how.Env, err = disc.env()
		if err != nil {
			return true, err
		}
		how.Env.Text, err = drive.Env(record.Keys)
		return true, err
	})
	if !found {
		return errors.Join(fmt.Errorf("no attached disc is drive %s", id), err)
	}
	if err != nil {
		return err
	}
	return r.keep(record, how)
}

// keep writes the keys last: once they are there, so is the env file.
func (r *run) keep(record keyRecord, how arrival) error {
	// The file is written once for each drive, so that edits stay.
	how.WriteEnv = action.ReadID(r.path(envDriveRecord)) != how.ID || !r.has(how.Env.Path)
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	for _, files := range [][]file{r.envFiles(how), {{keysPath, text}}} {
		for _, f := range files {
			if err := action.WriteFile(r.path(f.path), f.data, 0o600); err != nil {
				return err
			}
		}
		if err := r.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// needsKeys reports whether the run may come to read a sealed drive or its env.
func (r *run) needsKeys() bool {
	if _, isSealed := sealed.SplitID(r.host.Launched); !isSealed {
		return false
	}
	news := r.news()
	switch {
	case r.Force:
		return true
	case r.isFinished(news):
		return false
	}
	return r.journal == nil || news != "" || !isOver(r.journal.Steps[0])
}

// awaitKeys returns once the drive is unsealed, by what it finds on the node or by the unseal command.
func (r *run) awaitKeys(ctx context.Context) error {
	const betweenLooks = 10 * time.Second // at the media, which takes programs
	if err := os.RemoveAll(r.path(waitingPath)); err != nil {
		return err
	}
	r.host.Keys = r.savedKeys()
	if r.host.Keys != nil || !r.needsKeys() {
		return nil
	}
	search := identitySearch{run: r}
	search.look(ctx)
	r.host.Keys = r.savedKeys()
	if r.host.Keys != nil {
		return nil
	}
	if err := action.WriteFile(r.path(waitingPath), nil, 0o644); err != nil {
		return err
	}
	r.say(console.Line{State: console.Waiting, Detail: howToUnseal})
	var timeUp <-chan time.Time
	if r.MaxWait > 0 {
		timeUp = time.After(r.MaxWait)
	}
	looks := time.Tick(betweenLooks)
	for r.host.Keys == nil {
		select {
		case <-ctx.Done():
			r.note("interrupted while the drive is sealed; resume with `" + r.command() + "`")
			return ErrReported
		case <-timeUp:
			return fmt.Errorf("gave up after %s: the drive is still sealed", r.MaxWait)
		case <-looks:
			search.look(ctx)
		case <-time.After(250 * time.Millisecond):
		}
		r.host.Keys = r.savedKeys()
	}
	r.note("the drive is unsealed")
	return os.RemoveAll(r.path(waitingPath))
}

// identitySearch looks in the image and on media, and tells of each thing that is of no use only once.
type identitySearch struct {
	*run
	told []string
}

// offered is something that may open the drive, and where it was found.
type offered struct {
	place  string
	unlock unlocker
}

func (s *identitySearch) tell(text string) {
	if !slices.Contains(s.told, text) {
		s.told = append(s.told, text)
		s.note(console.OneLine(text))
	}
}

func (s *identitySearch) look(ctx context.Context) {
	offers := s.readOffer(sealed.IdentityPath, s.path(sealed.IdentityPath))
	quiet := newRun(s.Options)
	quiet.readLaunched()
	// Looking goes on for days if need be, and must not fill the log.
	err := quiet.host.DiscardLog()
	if err != nil {
		s.tell(err.Error())
		return
	}
	defer quiet.host.Log.Close()
	ctx, cancel := context.WithTimeout(ctx, discTimeout)
	defer cancel()
	media, err := quiet.host.FindLabelled(ctx, sealed.MediumLabel)
	if err == nil {
		_, err = quiet.host.EachDisc(ctx, media, func(device, dir string) (bool, error) {
			found := slices.Concat(
				s.readOffer(device, filepath.Join(dir, sealed.MediumIdentity)),
				s.readOffer(device, filepath.Join(dir, sealed.MediumKeys)))
			if len(found) == 0 {
				s.tell(device + " has no usable file named " + sealed.MediumIdentity)
			}
			offers = append(offers, found...)
			return false, nil
		})
	}
	if err != nil && ctx.Err() == nil {
		s.tell("a medium is passed over: " + err.Error())
	}
	for _, offer := range offers {
		err := quiet.unseal(ctx, offer.unlock)
		if err == nil {
			s.note("the drive is unsealed by " + offer.place)
			return
		}
		s.tell(offer.place + " does not open the drive: " + err.Error())
	}
}

// readOffer gives none if the file is absent or of no use.
func (s *identitySearch) readOffer(place, path string) []offered {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	raw, err := textfile.ReadBytes(path)
	if err != nil {
		s.tell(err.Error())
		return nil
	}
	var keys sealed.Keys
	if filepath.Base(path) == sealed.MediumKeys && json.Unmarshal(raw, &keys) == nil {
		return []offered{{place, func(sealed.Drive) (sealed.Keys, error) { return keys, nil }}}
	}
	identities, err := sealed.ParseIdentities(place, raw)
	if err != nil {
		s.tell(err.Error())
		return nil
	}
	return []offered{{place, byIdentities(identities)}}
}
