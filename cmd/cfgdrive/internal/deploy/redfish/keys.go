package redfish

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/secret"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/spec"
)

const systemsPath = "/redfish/v1/Systems"

// keys is what the spec says of one node's BMC.
type keys struct {
	at     diag.Pos // of the target
	origin url.URL  // its scheme is http or https
	system string   // the system's path, or "" for the BMC's only one
	serial string   // what the server must show as its serial number, service tag or UUID

	user, password string
	authorities    *x509.CertPool // nil for this machine's
	fingerprint    []byte
}

func readKeys(drive spec.Drive, problems *diag.List) (k keys) {
	k.at = drive.Get(spec.Target).Pos
	problems.Add(k.at, k.parseTarget(drive.Get(spec.Target).Text))
	k.readLogin(drive, problems)
	k.readTrust(drive, problems)
	if format := drive.Get(spec.Format); format.Text == "vfat" {
		problems.Errorf(format.Pos, "a BMC's virtual CD cannot take the format vfat").Fix("use iso or installer")
	}
	if k.origin.Scheme == "http" && k.password != "" && !isLoopback(k.origin.Hostname()) {
		problems.Warnf(k.at, "the BMC's password will cross the network in the clear").Fix("use redfish://")
	}
	return k
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// parseTarget quotes no part of the address, since a mistyped one may have a password anywhere.
func (k *keys) parseTarget(address string) error {
	if strings.Contains(address, "@") {
		return diag.Errorf(k.at, "a Redfish target must hold no user or password").
			Fix("give bmc-user, with bmc-pass-file or bmc-pass-env")
	}
	malformed := diag.Errorf(k.at, "this is not the address of a BMC").
		Fix("write redfish://HOST[:PORT][%s/ID][?serial=SERIAL]", systemsPath)
	target, ok := secret.ParseURL(address)
	if !ok || target.Hostname() == "" || target.Fragment != "" {
		return malformed
	}
	query, err := url.ParseQuery(target.RawQuery)
	k.serial = query.Get("serial")
	if err != nil || target.RawQuery != "" && (k.serial == "" || len(query) > 1 || len(query["serial"]) > 1) {
		return malformed
	}
	switch place := strings.TrimSuffix(target.EscapedPath(), "/"); {
	case strings.EqualFold(path.Dir(place), systemsPath):
		k.system = systemsPath + "/" + path.Base(place)
	case !strings.HasPrefix(strings.ToLower(systemsPath)+"/", strings.ToLower(place)+"/"):
		return malformed
	}
	k.origin = url.URL{Scheme: "https", Host: target.Host}
	if target.Scheme == "redfish+http" {
		k.origin.Scheme = "http"
	}
	return nil
}

func (k *keys) readLogin(drive spec.Drive, problems *diag.List) {
	user, file, variable := drive.Get(spec.BMCUser), drive.Get(spec.BMCPassFile), drive.Get(spec.BMCPassEnv)
	k.user = user.Text
	// No message names the file or the variable, since either may be the password, given by mistake.
	switch {
	case !user.IsSet() && (file.IsSet() || variable.IsSet()):
		problems.Errorf(k.at, "the BMC's password is for no user").Fix("add bmc-user")
	case strings.Contains(user.Text, ":"):
		problems.Errorf(user.Pos, "a BMC's user name holds no colon").Fix("give the password with bmc-pass-file or bmc-pass-env")
	case file.IsSet():
		raw, err := textfile.ReadBytes(file.Path())
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			problems.Errorf(file.Pos, "the password file cannot be read: %v", failure.Err)
		} else if !problems.Add(file.Pos, err) {
			k.password = textfile.Password(file.Path(), raw, string(spec.BMCPassEnv), problems)
		}
	case variable.IsSet():
		k.password = os.Getenv(variable.Text)
		if k.password == "" {
			problems.Errorf(variable.Pos, "this environment variable is empty or not set").
				Fix("give the variable's name, and export it")
		}
	case user.IsSet():
		problems.Errorf(user.Pos, "the BMC's user has no password").Fix("add bmc-pass-file or bmc-pass-env")
	}
}

func (k *keys) readTrust(drive spec.Drive, problems *diag.List) {
	if file := drive.Get(spec.BMCCA); file.IsSet() {
		var err error
		k.authorities, err = readAuthorities(file.Path())
		problems.Add(file.Pos, err)
	}
	if pin := drive.Get(spec.BMCFingerprint); pin.IsSet() {
		// OpenSSL prints "sha256 Fingerprint=AB:CD:...", and browsers put spaces between the bytes.
		digits := strings.NewReplacer("sha256", "", "fingerprint=", "", ":", "", " ", "").Replace(strings.ToLower(pin.Text))
		var err error
		k.fingerprint, err = hex.DecodeString(digits)
		if err != nil || len(k.fingerprint) != sha256.Size {
			problems.Errorf(pin.Pos, "a fingerprint is the certificate's SHA-256, in 64 hexadecimal digits").
				Fix("remove the key, and `deploy --dry-run` shows the one that the BMC has")
		}
	}
}

// readAuthorities takes PEM, or the DER that browsers and Windows export.
func readAuthorities(file string) (*x509.CertPool, error) {
	raw, err := textfile.ReadBytes(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if pool.AppendCertsFromPEM(textfile.Clean(raw)) {
		return pool, nil
	}
	certificate, err := x509.ParseCertificate(raw)
	if err != nil {
		return nil, diag.Errorf(diag.Pos{File: file}, "this file holds no certificate").
			Fix("bmc-ca takes the authority's certificate, in PEM or DER")
	}
	pool.AddCert(certificate)
	return pool, nil
}
