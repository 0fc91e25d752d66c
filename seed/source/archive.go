package source

import (
	"context"
	"errors"

	"cfgdrive/internal/download/archive"
)

// unpack makes dest from a download, and says what its address can do about a failure.
func unpack(ctx context.Context, packed, format, dest string) error {
	err := archive.Unpack(ctx, packed, dest, archive.Options{Format: format})
	switch {
	case errors.Is(err, archive.ErrTooLarge):
		return failf("%v", err).Fix("unpack it yourself and name the folder, or keep it packed with ?archive=false")
	case errors.Is(err, archive.ErrUnsound):
		return failf("%v", err).Fix("check the address; ?archive=false keeps a file as it is")
	case errors.Is(err, archive.ErrCase):
		return failf("%v", err).Fix("name another folder with --cache")
	}
	return err
}
