package cloudinit

import (
	"slices"

	"cfgdrive/internal/diag"
)

// OpensDefaultUser reports whether the drive gives the image's default user an SSH key or a password.
func (s *Seed) OpensDefaultUser() bool {
	config := arrange(s.UserData, new(diag.List)).config
	if s.VendorData != nil {
		config = mergeRule{"dict": nil}.merge(config, s.VendorData.config)
	}
	hasOwn := func(a account) bool {
		return a.name == defaultUser && (len(keyNodes(a.settings.Get("ssh_authorized_keys"))) > 0 || a.password() != nil)
	}
	return len(s.allKeys()) > 0 || len(keyNodes(config.Get("ssh_authorized_keys"))) > 0 ||
		!config.Get("password").IsNull() || !config.Get("ssh_import_id").IsNull() ||
		len(chpasswdNames(config.Get("chpasswd"))) > 0 || slices.ContainsFunc(accounts(config), hasOwn)
}
