package cloudinit

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/GehirnInc/crypt/sha512_crypt"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

// User is the cloud user: an account with passwordless sudo and the drive's SSH keys.
type User struct {
	Name     string
	Password string // plain text, unless it is a crypt(3) hash
	Hash     string
	Pos      diag.Pos
}

const maxPassword = 511 // the most that crypt(3) takes

func (u *User) readyHash() string {
	if u.Hash == "" && secret.IsHash(u.Password) {
		return u.Password
	}
	return u.Hash
}

func (u *User) hasPassword() bool { return u.Password != "" || u.Hash != "" }

func (u *User) check(hasKeys bool, problems *diag.List) {
	switch {
	case u.Name == "":
		problems.Errorf(u.Pos, "a password is given, but no cloud user").Fix("add cloud-user-name")
	case u.Name == defaultUser || len(u.Name) > 32 || strings.Trim(u.Name, secret.HashDigits[2:]+"._-") != "" ||
		strings.IndexAny(u.Name, "-.0123456789") == 0:
		problems.Errorf(u.Pos, "%q cannot be the cloud user's name", u.Name).Under("user-name").
			Fix("use up to 32 letters, digits, _, . and -, starting with a letter, and not the word default")
	case !hasKeys && !u.hasPassword():
		problems.Warnf(u.Pos, "the cloud user %s has neither an SSH key nor a password, so nobody can log in as it", u.Name).
			Under("no-login").Fix("add ssh-keys")
	}
	looksCut := strings.Count(u.Password, "$") >= 3 && strings.HasPrefix(u.Password, "$") && len(u.Password) > 30 &&
		!secret.IsHash(u.Password)
	switch {
	case u.Hash != "" && u.Password != "":
		problems.Errorf(u.Pos, "the cloud user has both a password and a hash").Fix("give one of them")
	case u.Hash != "" && !secret.IsHash(u.Hash), looksCut:
		problems.Errorf(u.Pos, "the cloud user's password hash is cut off or damaged").Under("password-hash").
			Fix("make one with `openssl passwd -6`, and keep it in single quotes")
	case len(u.Password) > maxPassword || strings.ContainsAny(u.Password, "\x00\r\n"):
		problems.Errorf(u.Pos, "the cloud user's password must be one line of at most %d bytes", maxPassword)
	}
}

// packedPassword is the cloud user's password in the form that the guest takes.
func (s *Seed) packedPassword(saltSeed []byte) (string, error) {
	u := s.User
	if s.guest().Windows {
		return cmp.Or(u.Hash, u.Password), nil
	}
	if ready := u.readyHash(); ready != "" || u.Password == "" {
		return ready, nil
	}
	seed := sha256.Sum256(append([]byte("cfgdrive password salt\x00"), saltSeed...))
	salt := []byte("$6$")
	for _, b := range seed[:16] {
		salt = append(salt, secret.HashDigits[b%64])
	}
	return sha512_crypt.New().Generate([]byte(u.Password), salt)
}

// userPart is the cloud-config that makes the cloud user, to follow the user's own config.
func (s *Seed) userPart(config *pyyaml.Node, password string) *part {
	inner, installed := installedConfig(config)
	if installed {
		config = inner
	}
	entry := s.windowsUser(password)
	if !s.guest().Windows {
		entry = s.linuxUser(config, password)
	}
	entry.Pos = s.User.Pos
	if keys := s.allKeys(); len(keys) > 0 {
		entry.Set("ssh_authorized_keys", keyList(keys))
	}
	users := pyyaml.NewList(entry)
	users.Pos = s.User.Pos
	if config.Get("users") == nil && needsDefaultUser(config) {
		users.Items = slices.Insert(users.Items, 0, pyyaml.NewString(defaultUser))
	}
	ours := pyyaml.NewMap().Set("users", users)
	if installed {
		installer := pyyaml.NewMap().Set("version", pyyaml.NewInt(1)).Set("user-data", ours) // The user's version wins.
		ours = pyyaml.NewMap().Set("autoinstall", installer)
	}
	return &part{kind: cloudConfig, filename: "cfgdrive-user", mergeType: besideRule, config: ours}
}

func (s *Seed) linuxUser(config *pyyaml.Node, hash string) *pyyaml.Node {
	u := s.User
	entry := pyyaml.NewMap().
		Set("name", pyyaml.NewString(u.Name)).
		Set("sudo", pyyaml.NewString("ALL=(ALL) NOPASSWD:ALL")).
		Set("groups", pyyaml.NewString("admin")).
		Set("lock_passwd", pyyaml.NewBool(!u.hasPassword()))
	// useradd refuses to make a user's own group where one of that name exists.
	if s.hasGroup(config, u.Name) {
		entry.Set("primary_group", pyyaml.NewString(u.Name))
	}
	if u.hasPassword() { // Both keys are set: the first works only for a new user, and old releases lack the second.
		entry.Set("passwd", pyyaml.NewString(hash)).Set("hashed_passwd", pyyaml.NewString(hash))
	}
	return entry
}

// needsDefaultUser reports whether config has settings for the image's default user, which any `users` list removes.
func needsDefaultUser(config *pyyaml.Node) bool {
	return slices.ContainsFunc([]string{"ssh_authorized_keys", "ssh_import_id", "password"}, func(key string) bool {
		return !config.Get(key).IsNull()
	}) ||
		config.Get("system_info", "default_user") != nil ||
		slices.ContainsFunc(chpasswdNames(config.Get("chpasswd")), isUsualDefaultName)
}

var usualDefaultNames = [...]string{
	"ubuntu", "debian", "centos", "fedora", "rocky", "almalinux", "alpine", "arch", "opensuse", "cloud-user", "ec2-user",
}

func isUsualDefaultName(name string) bool { return slices.Contains(usualDefaultNames[:], name) }

// checkBeside reports whether the cloud user comes through the merge with the user's config.
func (u *User) checkBeside(config *pyyaml.Node, problems *diag.List) bool {
	before := len(*problems)
	users := config.Get("users")
	if users != nil && users.Kind != pyyaml.List {
		problems.Errorf(users.Pos, "users is %s here, which would swallow the cloud user %s", users.Kind, u.Name).
			Under("cloud-user-clash").Fix("write users as a list, or remove the key")
	}
	hasDefault := users == nil && needsDefaultUser(config)
	for _, a := range accounts(config) {
		name := a.settings.Get("name")
		hasDefault = hasDefault || a.name == defaultUser
		if a.name != u.Name && (name == nil || name.Text != u.Name) {
			continue
		}
		for _, pair := range a.settings.Pairs {
			key := pair.Key.Text
			if key == "sudo" || key == "ssh_authorized_keys" || key == "ssh_redirect_user" ||
				u.hasPassword() && (slices.Contains(passwordKeys[:], key) || key == "lock_passwd" && !isFalse(pair.Value)) {
				problems.Errorf(pair.Key.Pos, "users already sets %s for %s, which would swallow that of the cloud user",
					key, u.Name).Under("cloud-user-clash").
					Fix("remove this user here, or give the cloud user another name")
			}
		}
	}
	if hasDefault && u.hasPassword() && isUsualDefaultName(u.Name) && !isFalse(config.Get("user", "lock_passwd")) {
		problems.Errorf(u.Pos, "%s is also the default user of some images, whose settings win and would lock the cloud user's password", u.Name).
			Under("cloud-user-clash").Fix("give the cloud user another name, or list `users` without `default`")
	}
	return len(*problems) == before
}
