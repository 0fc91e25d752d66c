package action

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"

	"cfgdrive/internal/python/pyyaml"
)

// Kubeconfig writes a kubeconfig that holds its own credentials. One that is there already stays as it is.
type Kubeconfig struct {
	Path   string `plan:"path,required,absolute"`
	Server string `plan:"server,required"`
	CA     string `plan:"ca,required,absolute"`
	Cert   string `plan:"cert,absolute"`
	Key    string `plan:"key,absolute"`
	Token  string `plan:"token"`
	Owner  string `plan:"owner"`
}

// Check implements Checker.
func (k *Kubeconfig) Check() error {
	if (k.Cert == "") != (k.Key == "") || count(k.Cert != "", k.Token != "") != 1 {
		return errors.New("needs either `cert` and `key`, or `token`")
	}
	if server, err := url.Parse(k.Server); err != nil || server.Scheme != "https" || server.Hostname() == "" {
		return BadField("server", "must be a URL that starts with https://")
	}
	return nil
}

// Run implements Action.
func (k *Kubeconfig) Run(_ context.Context, h *Host) error {
	path := h.Path(k.Path)
	if exists(path) {
		h.Logf("keeping %s", k.Path)
		if old, err := os.ReadFile(path); err == nil && !k.isCurrent(h, old) {
			h.Warn(k.Path + " is kept, but is not what the plan asks for; remove it to have it made again")
		}
		return nil
	}
	config, err := k.config(h)
	if err != nil {
		return err
	}
	data, err := pyyaml.Marshal(config)
	if err != nil {
		return err
	}
	return h.writeOwned(k.Path, data, private(Mode{}), k.Owner)
}

func (k *Kubeconfig) isCurrent(h *Host, data []byte) bool {
	old, err := pyyaml.Parse(k.Path, data)
	if err != nil {
		return false
	}
	config, err := k.config(h)
	return err == nil && config.Equal(old.Root)
}

func (k *Kubeconfig) config(h *Host) (*pyyaml.Node, error) {
	text := pyyaml.NewString
	embedded := func(data []byte) *pyyaml.Node { return text(base64.StdEncoding.EncodeToString(data)) }
	only := func(kind string, value *pyyaml.Node) *pyyaml.Node {
		return pyyaml.NewList(pyyaml.NewMap().Set("name", text("default")).Set(kind, value))
	}
	ca, err := os.ReadFile(h.Path(k.CA))
	if err != nil {
		return nil, err
	}
	if !x509.NewCertPool().AppendCertsFromPEM(ca) {
		return nil, fmt.Errorf("%s holds no certificate", k.CA)
	}
	user := pyyaml.NewMap().Set("token", text(k.Token))
	if k.Cert != "" {
		pair, err := h.readPair(k.Cert, k.Key)
		if err != nil {
			return nil, err
		}
		if _, err := tls.X509KeyPair(pair.Cert, pair.Key); err != nil {
			return nil, fmt.Errorf("%s and %s: %w", k.Cert, k.Key, err)
		}
		user = pyyaml.NewMap().
			Set("client-certificate-data", embedded(pair.Cert)).
			Set("client-key-data", embedded(pair.Key))
	}
	cluster := pyyaml.NewMap().Set("server", text(k.Server)).Set("certificate-authority-data", embedded(ca))
	userOnCluster := pyyaml.NewMap().Set("cluster", text("default")).Set("user", text("default"))
	return pyyaml.NewMap().
		Set("apiVersion", text("v1")).
		Set("kind", text("Config")).
		Set("clusters", only("cluster", cluster)).
		Set("users", only("user", user)).
		Set("contexts", only("context", userOnCluster)).
		Set("current-context", text("default")), nil
}
