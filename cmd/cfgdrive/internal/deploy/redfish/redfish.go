// Package redfish deploys a drive or an installer through a server's BMC.
//
//	log in -> check that it is the drive's server -> insert -> set the boot source -> power on -> serve -> eject -> log out
//
// The BMC fetches the medium from this process. What it reads is also our only view of a node that nobody
// watches: see reading.go.
package redfish

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/cmd/cfgdrive/internal/serve"
	"cfgdrive/internal/diag"
)

// Options hold for all the nodes of a run.
type Options struct {
	Listen          string // HOST, PORT or HOST:PORT. Without a host, it is the address from which we reach the BMC
	Advertise       string
	NoTLS           bool
	TLSCert, TLSKey string
	Eject           bool // a medium that an earlier run left is no longer needed
	EjectOther      bool // another's medium may be ejected
}

// pace is every wait that the driver makes.
type pace struct {
	poll     time.Duration
	busy     time.Duration // for a busy BMC, or for a change to show
	request  time.Duration // for an answer, or a task. Inserting may take a whole download
	shutdown time.Duration // before the power is cut
	quiet    time.Duration // after the last read of a medium whose needed files have all been read
	longWait time.Duration // the same, if no file is known to be needed
	stall    time.Duration // after the last read of a node that nobody watches, until it is given up
}

// Driver is a deploy.Driver. Nodes that are served from one address share its port.
type Driver struct {
	options Options
	pace    pace

	mutex   sync.Mutex
	servers map[string]*serve.Server
	serving sync.WaitGroup
	stops   []context.CancelFunc
}

// New makes a driver, which must be closed.
func New(options Options) *Driver {
	return &Driver{options: options, servers: map[string]*serve.Server{}, pace: pace{
		poll: time.Second, busy: 5 * time.Minute, request: 30 * time.Minute, shutdown: 2 * time.Minute,
		quiet: 2 * time.Minute, longWait: 20 * time.Minute, stall: time.Hour,
	}}
}

// Takes implements deploy.Driver.
func (*Driver) Takes(scheme string) bool { return scheme == "redfish" || scheme == "redfish+http" }

// Open implements deploy.Driver.
func (d *Driver) Open(node *deploy.Node, problems *diag.List) deploy.Target {
	keys := readKeys(node.Keys, problems)
	return &target{driver: d, node: node, keys: keys, bmc: newClient(keys, d.pace)}
}

// Close stops serving.
func (d *Driver) Close() error {
	for _, stop := range d.stops {
		stop()
	}
	d.serving.Wait()
	return nil
}

// server is the one for a BMC that we reach from the address local. Only a new one has warnings.
func (d *Driver) server(local netip.Addr) (_ *serve.Server, warnings diag.List, _ error) {
	listen := listenAddress(d.options.Listen, local)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if server := d.servers[listen]; server != nil {
		return server, nil, nil
	}
	advertise := d.options.Advertise
	if bound, _ := netip.ParseAddrPort(listen); advertise == "" && bound.Addr().IsUnspecified() {
		advertise = local.String()
	}
	var problems diag.List
	server := serve.Listen(serve.Options{
		Listen: listen, Advertise: advertise,
		TLS: !d.options.NoTLS, TLSCert: d.options.TLSCert, TLSKey: d.options.TLSKey, Log: io.Discard,
	}, &problems)
	if server == nil {
		return nil, nil, problems
	}
	ctx, stop := context.WithCancel(context.Background())
	d.stops = append(d.stops, stop)
	d.serving.Go(func() { _ = server.Serve(ctx) }) // A port that fails shows as a BMC that cannot read.
	d.servers[listen] = server
	return server, problems, nil
}

func listenAddress(listen string, local netip.Addr) string {
	port := strings.TrimPrefix(listen, ":")
	if _, err := strconv.Atoi(port); err == nil {
		return net.JoinHostPort(local.String(), port)
	}
	if listen == "" {
		return local.String()
	}
	return listen
}
