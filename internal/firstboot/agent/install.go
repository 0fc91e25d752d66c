package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"cfgdrive/assets/guest"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/launch"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
)

// A drive is installed in two stages. receive checks its parts and puts them into receivedDir, which appears
// whole or not at all. installReceived moves them into place, needs no disc, and can be repeated.
const (
	receivedDir = action.StateDir + "/received"

	receivedAgent   = "agent"
	receivedPlan    = "plan.yaml"
	receivedArrival = "arrival.json"
)

// arrival is what is known of a received drive, beyond its agent and plan.
type arrival struct {
	ID       string         `json:"id"`
	Env      launch.EnvFile `json:"env"`
	WriteEnv bool           `json:"write_env"`
	File     string         `json:"file"`   // what --drive named
	Beside   []string       `json:"beside"` // the drives that were attached
}

func (r *run) receive(ctx context.Context, drive offer, how arrival) error {
	parts := map[string][]byte{}
	_, err := r.host.EachDisc(ctx, []string{drive.device}, func(_, dir string) (bool, error) {
		disc, err := openDisc(dir, drive.id)
		if err != nil {
			return true, err
		}
		for part, name := range map[string]string{receivedAgent: manifest.AgentPath, receivedPlan: manifest.PlanPath} {
			parts[part], err = disc.read(name)
			if err != nil {
				return true, err
			}
		}
		how.Env, err = disc.env()
		return true, err
	})
	if err != nil {
		return err
	}
	if err := checkMachine(parts[receivedAgent]); err != nil {
		return err
	}
	how.ID = drive.id
	// Should this drive itself come back after another, it is new again.
	how.Beside = slices.DeleteFunc(how.Beside, func(id string) bool { return id == drive.id })
	parts[receivedArrival], err = json.Marshal(how)
	if err != nil {
		return err
	}
	if err := r.discardReceived(); err != nil {
		return err
	}
	temp := r.path(receivedDir + ".new")
	for name, data := range parts {
		if err := action.WriteFile(filepath.Join(temp, name), data, 0o600); err != nil {
			return err
		}
	}
	if err := r.Sync(); err != nil {
		return err
	}
	if err := os.Rename(temp, r.path(receivedDir)); err != nil {
		return err
	}
	return r.Sync()
}

// checkMachine keeps an agent for another architecture from replacing one that works.
func checkMachine(program []byte) error {
	binary, err := elf.NewFile(bytes.NewReader(program))
	ours := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH]
	if err == nil && binary.Machine != ours {
		return fmt.Errorf("the drive's agent does not run here: build the drive with --arch %s", runtime.GOARCH)
	}
	return nil
}

// discardReceived first renames the folder, so that half of it is never taken for a drive.
func (r *run) discardReceived() error {
	temp := r.path(receivedDir + ".new")
	if err := os.RemoveAll(temp); err != nil {
		return err
	}
	if err := os.Rename(r.path(receivedDir), temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(temp)
}

func (r *run) installReceived(ctx context.Context) error {
	parts := map[string][]byte{}
	for _, name := range []string{receivedAgent, receivedPlan, receivedArrival} {
		data, err := os.ReadFile(r.path(receivedDir + "/" + name))
		if err != nil {
			return err
		}
		parts[name] = data
	}
	var drive arrival
	if err := json.Unmarshal(parts[receivedArrival], &drive); err != nil {
		return fmt.Errorf("%s is damaged: %w", receivedDir, err)
	}
	var files []file
	if _, isSealed := sealed.SplitID(drive.ID); !isSealed { // Else the env comes with unsealing.
		files = r.envFiles(drive)
	}
	files = append(files,
		file{launchedPlanPath, parts[receivedPlan]},
		file{driveFilePath, []byte(drive.File)},
		file{besidePath, []byte(strings.Join(drive.Beside, "\n"))},
		file{launchedIDPath, []byte(drive.ID + "\n")})
	for _, f := range files {
		if err := action.WriteFile(r.path(f.path), f.data, 0o600); err != nil {
			return err
		}
	}
	// The agent comes last, as the drive's may be too old to finish this.
	if err := r.Sync(); err != nil {
		return err
	}
	if err := r.installAgent(ctx, parts[receivedAgent]); err != nil {
		return err
	}
	if err := r.Sync(); err != nil {
		return err
	}
	if err := r.discardReceived(); err != nil {
		return err
	}
	return r.Sync()
}

type file struct {
	path string
	data []byte
}

// envFiles lists what to write for a drive's env. The rules and the records are those of assets/guest/env.sh.
func (r *run) envFiles(drive arrival) []file {
	env := drive.Env
	if len(env.Text) == 0 && action.ReadID(r.path(envPathRecord)) != env.Path { // The file there is the image's.
		return []file{{envCopyPath, nil}}
	}
	files := []file{{envCopyPath, env.Text}, {envPathRecord, []byte(env.Path + "\n")}}
	if drive.WriteEnv {
		files = append(files, file{env.Path, env.Text}, file{envDriveRecord, []byte(drive.ID + "\n")})
	}
	return files
}

// installAgent makes program run at every boot.
func (r *run) installAgent(ctx context.Context, program []byte) error {
	if err := action.WriteFile(r.path(programPath), program, 0o755); err != nil {
		return err
	}
	if err := action.WriteFile(r.path(unitPath), []byte(guest.AgentUnit), 0o644); err != nil {
		return err
	}
	return r.host.Exec(ctx, "systemctl", "enable", filepath.Base(unitPath))
}

// mountedDrive reads a drive's files, each checked against its manifest.
type mountedDrive struct {
	dir      string
	contents *manifest.Manifest
}

func openDisc(dir, id string) (mountedDrive, error) {
	contents, err := action.ReadManifest(dir)
	if err == nil && sealed.FullID(contents) != id {
		err = fmt.Errorf("the drive is damaged: %s does not match the manifest", manifest.IDPath)
	}
	return mountedDrive{dir, contents}, err
}

// sum is empty for a file that the manifest does not list.
func (d mountedDrive) sum(name string) string {
	at := slices.IndexFunc(d.contents.Entries, func(entry manifest.Entry) bool { return entry.Path == name })
	if at < 0 {
		return ""
	}
	return d.contents.Entries[at].SHA256
}

func (d mountedDrive) read(name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(d.dir, name))
	if err != nil {
		return nil, fmt.Errorf("the drive is damaged: %w", err)
	}
	if fmt.Sprintf("%x", sha256.Sum256(data)) != d.sum(name) {
		return nil, fmt.Errorf("the drive is damaged: %s does not match the manifest", name)
	}
	return data, nil
}

// env finds the drive's env file, which travels in the boothook.
func (d mountedDrive) env() (launch.EnvFile, error) {
	for _, laidOut := range []layout.Layout{layout.ConfigDrive, layout.NoCloud} {
		name := laidOut.Paths().UserData
		if d.sum(name) == "" {
			continue
		}
		userData, err := d.read(name)
		if err != nil {
			return launch.EnvFile{}, err
		}
		if env, found := launch.FindEnv(userData, d.contents.ID); found {
			return env, nil
		}
	}
	return launch.EnvFile{}, errors.New("the drive's user-data lacks cfgdrive's boothook")
}
