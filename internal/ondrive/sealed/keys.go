package sealed

import (
	"bytes"
	"errors"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/secret"
	"cfgdrive/internal/textfile"
)

// No message here quotes its input, or a library's words about it: it may be a private key.

// IsRecipient tells a public key from the name of a file.
func IsRecipient(text string) bool {
	const longerThanAName = 40
	isAge := strings.HasPrefix(strings.ToLower(text), "age1") && !strings.ContainsAny(text, "./")
	return isAge && len(text) > longerThanAName || strings.Contains(text, " AAAA")
}

// keyLines calls each with the lines that are neither blank nor a comment, and their places.
func keyLines(at diag.Pos, text []byte, each func(at diag.Pos, line string)) {
	isFile := at.Line == 0 && !strings.HasPrefix(at.File, "--")
	for line := range strings.Lines(strings.ReplaceAll(string(text), "\r", "\n")) {
		if isFile {
			at.Line++
		}
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			each(at, line)
		}
	}
}

// ParseRecipients reads public keys, one to a line. at is a file, or the place of a setting.
func ParseRecipients(at diag.Pos, raw []byte, problems *diag.List) (recipients []age.Recipient) {
	text := textfile.Clean(raw)
	known := len(*problems)
	private := false
	keyLines(at, text, func(at diag.Pos, line string) {
		if private {
			return
		}
		recipient, err := parseRecipient(line)
		switch {
		case err == nil:
			recipients = append(recipients, recipient)
		case secret.MayBeKey(line):
			private = true
			problems.Errorf(at, "this is a private key, and seal-to takes public ones").
				Fix("give what `age-keygen -y FILE` prints, or the SSH key's .pub file")
		default:
			problems.Errorf(at, "%v", err).Fix("give an age recipient (age1...), or an ssh-ed25519 or ssh-rsa public key")
		}
	})
	if len(recipients) == 0 && len(*problems) == known {
		problems.Errorf(at, "there is no public key here to seal to").Fix("`age-keygen -o FILE` makes one")
	}
	return recipients
}

func parseRecipient(line string) (age.Recipient, error) {
	if lower := strings.ToLower(line); strings.HasPrefix(lower, "age1") {
		recipients, err := age.ParseRecipients(strings.NewReader(lower))
		if err != nil {
			return nil, errors.New("this age recipient is mistyped, cut short, or needs a plugin")
		}
		return recipients[0], nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return nil, errors.New("this is no public key")
	}
	recipient, err := agessh.ParseRecipient(line)
	switch {
	case err == nil:
		return recipient, nil
	case key.Type() == ssh.KeyAlgoRSA:
		return nil, errors.New("age takes no RSA key of under 2048 bits")
	}
	return nil, errors.New("age cannot encrypt to a key of the type " + key.Type())
}

// ParseIdentities reads a file of age identities, or one SSH private key.
func ParseIdentities(name string, raw []byte) (identities []age.Identity, err error) {
	const howToGive = "give the file that age-keygen wrote, or an ed25519 or RSA private key of SSH"
	text := textfile.Clean(raw)
	file := diag.Pos{File: name}
	switch {
	case bytes.Contains(text, []byte("age-encryption.org/")), bytes.Contains(text, []byte("BEGIN AGE ENCRYPTED FILE")):
		return nil, diag.Errorf(file, "this identity is itself encrypted").Fix("give what `age -d` makes of it, through a pipe")
	case bytes.Contains(text, []byte("-----BEGIN")):
		var trimmed []byte
		keyLines(file, text, func(_ diag.Pos, line string) { trimmed = append(trimmed, line+"\n"...) })
		identity, err := agessh.ParseIdentity(trimmed)
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
			return nil, diag.Errorf(file, "this SSH key has a passphrase").
				Fix("give a copy from which `ssh-keygen -p` has removed it, or seal to a key made by age-keygen")
		}
		if err != nil {
			return nil, diag.Errorf(file, "this key is damaged, or of a type that age does not take").Fix(howToGive)
		}
		return []age.Identity{identity}, nil
	}
	keyLines(file, text, func(at diag.Pos, line string) {
		parsed, lineErr := age.ParseIdentities(strings.NewReader(strings.ToUpper(line)))
		identities = append(identities, parsed...)
		switch {
		case lineErr == nil || err != nil:
		case IsRecipient(line):
			err = diag.Errorf(at, "this is a public key, and an identity is the private one").Fix(howToGive)
		default:
			err = diag.Errorf(at, "this is no identity, or one that is mistyped or needs a plugin").Fix(howToGive)
		}
	})
	if err != nil {
		return nil, err
	}
	if len(identities) == 0 {
		return nil, diag.Errorf(file, "there is no identity here").Fix(howToGive)
	}
	return identities, nil
}

// ReadIdentities reads the files that --identity names.
func ReadIdentities(paths []string) (all []age.Identity, err error) {
	for _, path := range paths {
		file, err := ReadIdentityFile(path)
		if err != nil {
			return nil, err
		}
		all = append(all, file.Keys...)
	}
	return all, nil
}

// IdentityFile is one file of --identity.
type IdentityFile struct {
	Text []byte
	Keys []age.Identity
}

// ReadIdentityFile reads it only once, since it may be a pipe.
func ReadIdentityFile(path string) (file IdentityFile, err error) {
	if secret.MayBeKey(path) {
		return file, diag.Errorf(diag.Pos{File: "--identity"}, "this takes the path of a file, not a key").
			Fix("others on this machine can see a command's arguments: name a file, or /dev/stdin")
	}
	file.Text, err = textfile.ReadBytes(path)
	if err == nil {
		file.Keys, err = ParseIdentities(path, file.Text)
	}
	return file, err
}
