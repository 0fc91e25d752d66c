package model

import (
	"io/fs"
	"os"
	"strings"
	"syscall"

	"cfgdrive/internal/textfile"
)

// Files holds a model. Its methods follow links.
type Files interface {
	ReadDir(path string) ([]fs.DirEntry, error)
	Stat(path string) (fs.FileInfo, error)
	ReadFile(path string) ([]byte, error)
}

// Disk is this machine's files.
type Disk struct{}

// ReadDir implements Files.
func (Disk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// Stat implements Files.
func (Disk) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

// ReadFile implements Files.
func (Disk) ReadFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // Or else os sets that flag and clears it again.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return textfile.ReadAll(path, file)
}

// holder gives what holds a path. Formulas and settings that lie outside the model are always on the disk.
func (m *Model) holder(path string) Files {
	if m.options.Files != nil && strings.HasPrefix(path+"/", m.options.Dir+"/") {
		return m.options.Files
	}
	return Disk{}
}

func (m *Model) readDir(path string) ([]fs.DirEntry, error) { return m.holder(path).ReadDir(path) }
func (m *Model) stat(path string) (fs.FileInfo, error)      { return m.holder(path).Stat(path) }

func (m *Model) isDir(path string) bool {
	info, err := m.stat(path)
	return err == nil && info.IsDir()
}
