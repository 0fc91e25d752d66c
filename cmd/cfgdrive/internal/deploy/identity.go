package deploy

import (
	"filippo.io/age"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/textfile"
)

// An identity is one file of --identity. A node is sent no other than the one that opens its drive.
type identity struct {
	text []byte
	keys []age.Identity
}

func readIdentities(paths []string, problems *diag.List) (identities []identity) {
	at := diag.Pos{File: "--identity"}
	for _, path := range paths {
		if sealed.IsPrivate(path) {
			problems.Errorf(at, "this takes the path of a file, not a key").Fix("name a file, or /dev/stdin")
			continue
		}
		text, err := textfile.ReadBytes(path)
		if problems.Add(at, err) {
			continue
		}
		keys, err := sealed.ParseIdentities(path, text)
		problems.Add(at, err)
		identities = append(identities, identity{text, keys})
	}
	return identities
}
