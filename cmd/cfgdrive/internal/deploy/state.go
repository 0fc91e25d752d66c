package deploy

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

// RecordFormat is the version of a Record, wherever it is kept.
const RecordFormat = 1

// Check refuses a record that this release cannot go on from.
func (r Record) Check(format int) error {
	switch {
	case format > RecordFormat:
		return fmt.Errorf("it has format %d, which needs a newer cfgdrive", format)
	case format < 1 || r.Drive == "" || !slices.Contains([]Stage{Begun, Started, Released, Failed, Done}, r.Stage):
		return errors.New("it is damaged")
	}
	return nil
}

// A stateFile has the record of one server. Its lock keeps two runs on this machine from working on one node.
type stateFile struct {
	path string
	held *os.File
}

type storedRecord struct {
	Format int    `json:"format"`
	Server string `json:"server"` // for people, as the file's name is a hash of it
	Record
}

func newStateFile(folder, server string) *stateFile {
	sum := sha256.Sum256([]byte(server))
	return &stateFile{path: filepath.Join(folder, fmt.Sprintf("%x.json", sum[:12]))}
}

func (s *stateFile) lock() (err error) {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return diag.Errorf(diag.Pos{}, "%v", err).Fix("name another folder with --state")
	}
	s.held, err = os.OpenFile(s.path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	err = syscall.Flock(int(s.held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return diag.Errorf(diag.Pos{}, "another deploy is at work on this node").Fix("let it finish, or stop it")
	}
	return err
}

func (s *stateFile) unlock() {
	if s != nil && s.held != nil {
		s.held.Close()
	}
}

func (s *stateFile) read() (Record, error) {
	text, err := textfile.Read(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, nil
	}
	if err != nil {
		return Record{}, err
	}
	var stored storedRecord
	err = json.Unmarshal(text, &stored)
	if err == nil || stored.Format > RecordFormat {
		err = stored.Check(stored.Format)
	}
	if err != nil {
		return Record{}, diag.Errorf(diag.Pos{File: s.path}, "cannot tell what was deployed on this server: %v", err).
			Fix("without this file, the server is taken for one that was never deployed")
	}
	return stored.Record, nil
}

func (s *stateFile) write(server string, record Record) error {
	var text bytes.Buffer
	if err := textfile.WriteJSON(&text, storedRecord{RecordFormat, server, record}); err != nil {
		return err
	}
	return renameio.WriteFile(s.path, text.Bytes(), 0o600)
}
