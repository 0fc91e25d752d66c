//go:build !linux

package output

import (
	"errors"
	"os"
	"syscall"
)

func createUnnamed(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func giveName(*os.File, string) error { return errors.ErrUnsupported }

func startWriteback(*os.File) {}

func syncFilesystem(string) error { return syscall.Sync() }
