package main

import (
	"github.com/urfave/cli/v2"

	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/drive"
)

func identityFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "identity", Usage: "open a sealed drive with the age identity or SSH private key in `FILE`"}
}

// openDrives opens those of the command's arguments, and unseals them if --identity is given.
func openDrives(c *cli.Context, paths ...string) (drives []*drive.Drive, closeAll func(), err error) {
	identities, err := sealed.ReadIdentities(c.StringSlice("identity")) // once, since a file may be a pipe
	if err != nil {
		return nil, nil, err
	}
	var opened []*drive.Drive
	closeAll = func() {
		for _, d := range opened {
			d.Close()
		}
	}
	for _, path := range paths {
		d, err := drive.Open(path)
		if err == nil {
			opened = append(opened, d)
		}
		if err == nil && identities != nil {
			err = d.Unseal(identities)
		}
		if err != nil {
			closeAll()
			return nil, nil, err
		}
	}
	return opened, closeAll, nil
}
