package action

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"cfgdrive/internal/firstboot/pki"
)

// KeyPair is where a certificate and its key are kept. Files that are there already stay as they are.
type KeyPair struct {
	Cert  string `plan:"cert,required,absolute"`
	Key   string `plan:"key,required,absolute"`
	Name  string `plan:"name,required"`
	Days  *int   `plan:"days"`
	Mode  Mode   `plan:"mode"` // of the certificate; the key is always 0600
	Owner string `plan:"owner"`
}

// Check implements Checker.
func (p *KeyPair) Check() error {
	if p.Days != nil && (*p.Days < 1 || *p.Days > 36500) {
		return BadField("days", "must be from 1 to 36500")
	}
	if p.Cert == p.Key {
		return BadField("key", "must be another file than `cert`")
	}
	return nil
}

func (p *KeyPair) days(usual int) int {
	if p.Days == nil {
		return usual
	}
	return *p.Days
}

// create writes the key before the certificate, so that a certificate always has its key.
// A key that is there already is used.
func (p *KeyPair) create(h *Host, sign func(key []byte) ([]byte, error)) error {
	key, err := os.ReadFile(h.Path(p.Key))
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		key, err = pki.NewKey()
	}
	if err != nil {
		return err
	}
	cert, err := sign(key)
	if err != nil {
		return err
	}
	if isNew {
		if err := h.writeOwned(p.Key, key, private(Mode{}), p.Owner); err != nil {
			return err
		}
	}
	return h.writeOwned(p.Cert, cert, private(p.Mode), p.Owner)
}

// private makes 0600 the default.
func private(mode Mode) Mode { return Mode{mode.Or(0o600), true} }

// writeOwned writes a file of the node, and gives it to the owner that the plan names.
func (h *Host) writeOwned(onNode string, data []byte, mode Mode, ownerName string) error {
	to, err := h.lookUpOwner(ownerName)
	if err != nil {
		return err
	}
	return writeFile(h.Path(onNode), bytes.NewReader(data), mode, to)
}

func (h *Host) readPair(certFile, keyFile string) (pki.Pair, error) {
	cert, err := os.ReadFile(h.Path(certFile))
	if err != nil {
		return pki.Pair{}, err
	}
	key, err := os.ReadFile(h.Path(keyFile))
	return pki.Pair{Cert: cert, Key: key}, err
}

// CA makes a certificate authority.
type CA struct{ KeyPair }

// Run implements Action.
func (c *CA) Run(_ context.Context, h *Host) error {
	if exists(h.Path(c.Cert)) {
		h.Logf("keeping %s", c.Cert)
		return nil
	}
	return c.create(h, func(key []byte) ([]byte, error) {
		return pki.NewAuthority(c.Name, c.days(pki.AuthorityDays), key)
	})
}

// Certificate makes a certificate that a CA signs.
type Certificate struct {
	KeyPair
	CA     string   `plan:"ca,required,absolute"`
	CAKey  string   `plan:"ca-key,required,absolute"`
	Groups []string `plan:"groups"`
	Hosts  []string `plan:"hosts"`
	Usage  string   `plan:"usage,oneof=server|client|both"` // server if there are hosts, and else client
}

// Check implements Checker.
func (c *Certificate) Check() error {
	if i := slices.IndexFunc(c.Hosts, func(host string) bool { return !pki.IsHost(host) }); i >= 0 {
		return BadField("hosts", "%q is neither a host name nor an IP address", c.Hosts[i])
	}
	if len(c.Hosts) == 0 && (c.Usage == "server" || c.Usage == "both") {
		return BadField("usage", "a server's certificate needs `hosts`")
	}
	return c.KeyPair.Check()
}

// Run implements Action.
func (c *Certificate) Run(_ context.Context, h *Host) error {
	request := pki.Request{
		Name:   c.Name,
		Groups: c.Groups,
		Hosts:  c.Hosts,
		Days:   c.days(pki.CertificateDays),
		Server: len(c.Hosts) > 0 && c.Usage != "client",
		Client: len(c.Hosts) == 0 || c.Usage == "client" || c.Usage == "both",
	}
	if exists(h.Path(c.Cert)) {
		h.Logf("keeping %s", c.Cert)
		if err := c.checkKept(h, request); err != nil {
			const kept = "%s is kept, but is not what the plan asks for (%v); remove it to have it made again"
			h.Warn(fmt.Sprintf(kept, c.Cert, err))
		}
		return nil
	}
	authority, err := h.readPair(c.CA, c.CAKey)
	if err != nil {
		return err
	}
	return c.create(h, func(key []byte) ([]byte, error) { return authority.Issue(request, key) })
}

func (c *Certificate) checkKept(h *Host, request pki.Request) error {
	kept, err := h.readPair(c.Cert, c.Key)
	if err != nil {
		return err
	}
	ca, err := os.ReadFile(h.Path(c.CA))
	if err != nil {
		return err
	}
	return kept.Meets(request, ca)
}
