package action

import (
	"bytes"
	"cmp"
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

func (p *KeyPair) days(usual int) int { return *cmp.Or(p.Days, &usual) }

// create writes the key first, and takes up one that is there, so that no certificate is ever left without its key.
func (p *KeyPair) create(sign func(key []byte) ([]byte, error)) error {
	key, err := os.ReadFile(p.Key)
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		key, err = pki.NewKey()
	}
	if err != nil {
		return err
	}
	cert, err := sign(key)
	if err == nil && isNew {
		err = writeOwned(p.Key, key, private(Mode{}), p.Owner)
	}
	if err != nil {
		return err
	}
	return writeOwned(p.Cert, cert, private(p.Mode), p.Owner)
}

// private makes 0600 the default.
func private(mode Mode) Mode { return Mode{mode.Or(0o600), true} }

func writeOwned(path string, data []byte, mode Mode, ownerName string) error {
	to, err := lookUpOwner(ownerName)
	if err != nil {
		return err
	}
	return writeFile(path, bytes.NewReader(data), mode, to)
}

func readPair(cert, key string) (pair pki.Pair, err error) {
	if pair.Cert, err = os.ReadFile(cert); err == nil {
		pair.Key, err = os.ReadFile(key)
	}
	return pair, err
}

// CA makes a certificate authority.
type CA struct{ KeyPair }

// Run implements Action.
func (c *CA) Run(_ context.Context, h *Host) error {
	if exists(c.Cert) {
		h.Logf("keeping %s", c.Cert)
		return nil
	}
	return c.create(func(key []byte) ([]byte, error) { return pki.NewAuthority(c.Name, c.days(pki.AuthorityDays), key) })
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
		Name: c.Name, Groups: c.Groups, Hosts: c.Hosts, Days: c.days(pki.CertificateDays),
		Server: len(c.Hosts) > 0 && c.Usage != "client", Client: len(c.Hosts) == 0 || c.Usage == "client" || c.Usage == "both",
	}
	if exists(c.Cert) {
		h.Logf("keeping %s", c.Cert)
		if err := c.checkKept(request); err != nil {
			h.Warn(fmt.Sprintf("%s is kept, but is not what the plan asks for (%v); remove it to have it made again", c.Cert, err))
		}
		return nil
	}
	authority, err := readPair(c.CA, c.CAKey)
	if err != nil {
		return err
	}
	return c.create(func(key []byte) ([]byte, error) { return authority.Issue(request, key) })
}

func (c *Certificate) checkKept(request pki.Request) error {
	kept, err := readPair(c.Cert, c.Key)
	if err != nil {
		return err
	}
	ca, err := os.ReadFile(c.CA)
	if err != nil {
		return err
	}
	return kept.Meets(request, ca)
}
