package main

import (
	"github.com/urfave/cli/v2"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/cmd/cfgdrive/internal/deploy/redfish"
)

func redfishFlags() []cli.Flag {
	const category = "Redfish"
	toggle := func(name, usage string) cli.Flag {
		return &cli.BoolFlag{Name: name, Category: category, Usage: usage, DisableDefaultText: true}
	}
	return []cli.Flag{
		&cli.StringFlag{
			Name: "listen", Category: category, Usage: "serve the media at this `HOST:PORT`, or HOST, or PORT",
			DefaultText: "a free port, at the address that reaches the BMC",
		},
		&cli.StringFlag{Name: "advertise", Category: category, Usage: "tell the BMC this `HOST`, or HOST:PORT, instead"},
		toggle("no-tls", "serve by plain HTTP, for a BMC that cannot fetch by HTTPS"),
		&cli.StringFlag{Name: "tls-cert", Category: category, Usage: "serve with the certificate in this PEM `FILE`", DefaultText: "self-signed"},
		&cli.StringFlag{Name: "tls-key", Category: category, Usage: "the `FILE` of its key", DefaultText: "the certificate's"},
		toggle("eject", "eject the medium that an earlier run has left in"),
		toggle("eject-other", "eject another's medium that is in the way"),
	}
}

func redfishDriver(c *cli.Context) (deploy.Driver, error) {
	if err := checkTLSFlags(c); err != nil {
		return nil, err
	}
	if c.Bool("no-tls") && c.String("tls-cert") != "" {
		return nil, usagef(c, "give --no-tls or --tls-cert, not both")
	}
	return redfish.New(redfish.Options{
		Listen: c.String("listen"), Advertise: c.String("advertise"),
		NoTLS: c.Bool("no-tls"), TLSCert: c.String("tls-cert"), TLSKey: c.String("tls-key"),
		Eject: c.Bool("eject"), EjectOther: c.Bool("eject-other"),
	}), nil
}
