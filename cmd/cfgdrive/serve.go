package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/serve"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/textfile"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:      "serve",
		Usage:     "offer drives and installers over HTTP, for virtual media and NoCloud",
		ArgsUsage: "IMAGE|DIR...",
		Description: "DIR is a folder of images, or a NoCloud drive as a folder. Each drive gets a URL that cannot be guessed.\n\n" +
			"cfgdrive serve cfg01-config.iso --listen 192.0.2.1:8443 --tls",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "listen on this `HOST:PORT`; :PORT means every address", DefaultText: "a free port on 127.0.0.1"},
			&cli.StringFlag{Name: "advertise", Usage: "put this `HOST`, or HOST:PORT, in the URLs"},
			&cli.StringFlag{Name: "token-file", Usage: "keep the URLs' secret in this `FILE`, made if missing, so that they outlast a restart"},
			&cli.BoolFlag{Name: "tls", Usage: "use HTTPS, with a self-signed certificate", DisableDefaultText: true},
			&cli.StringFlag{Name: "tls-cert", Usage: "use HTTPS, with the certificate in this PEM `FILE`"},
			&cli.StringFlag{Name: "tls-key", Usage: "the `FILE` of its key", DefaultText: "the certificate's"},
			jsonFlag(),
		},
		Action: serveDrives,
	}
}

func serveDrives(c *cli.Context) error {
	if err := needArgs(c, 1, c.NArg()); err != nil {
		return err
	}
	if err := checkTLSFlags(c); err != nil {
		return err
	}
	var problems diag.List
	server := serve.Listen(serve.Options{
		Paths: c.Args().Slice(), Listen: c.String("listen"), Advertise: c.String("advertise"), TokenFile: c.String("token-file"),
		TLS: c.Bool("tls"), TLSCert: c.String("tls-cert"), TLSKey: c.String("tls-key"), Log: os.Stderr,
	}, &problems)
	if err := report(problems); err != nil {
		return err
	}
	if !c.Bool("json") {
		printOffers(server)
	} else if err := textfile.WriteJSON(os.Stdout, server); err != nil {
		return err
	}
	return server.Serve(c.Context)
}

func checkTLSFlags(c *cli.Context) error {
	if c.String("tls-key") != "" && c.String("tls-cert") == "" {
		return usagef(c, "--tls-key needs --tls-cert")
	}
	return nil
}

func printOffers(server *serve.Server) {
	for _, offer := range server.Offers {
		fmt.Println(offer.Path)
		if offer.ImageURL != "" {
			fmt.Println("  image:", offer.ImageURL)
		}
		if installer := offer.Installer; installer != nil {
			data := "if that is blank"
			if installer.Wipe {
				data = "and wipes what that holds"
			}
			fmt.Printf("  installer: a machine that boots it writes the disk %q, %s\n", installer.Disk, data)
		}
		if offer.NoIronic != "" {
			fmt.Println("  not for Ironic:", offer.NoIronic)
		}
		if offer.SeedURL != "" {
			// Without dsmode, older releases of cloud-init fetch the seed and then drop it.
			fmt.Println("  seed:  ds=nocloud;dsmode=net;s=" + offer.SeedURL)
		} else if offer.NoSeed != "" {
			fmt.Println("  seed:  none, since", offer.NoSeed)
		}
	}
	if server.Fingerprint != "" {
		fmt.Println("the certificate's SHA-256 is", server.Fingerprint)
	}
}
