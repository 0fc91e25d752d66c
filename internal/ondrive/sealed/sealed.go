// Package sealed is the format of the encrypted part of a drive, which the builder
// writes and the agent, inspect, extract and diff read.
//
// What is sealed lies in cfgdrive/sealed as parts. Each is a tar archive inside an age file, so
// that those two programs open it. There are several so that every core can write one, and
// so that FAT can hold more than 4 GiB. The last is the index: it has the env file, and a
// manifest of all sealed entries and their sources. The drive's own manifest lists the parts as plain files.
//
// Reading takes two steps. [Unlock] turns identities into [Keys], which open this one
// drive and no other, and [Open] uses those. A node keeps the keys, and never an identity.
package sealed

import (
	"fmt"
	"path"
	"strings"

	"cfgdrive/internal/ondrive/manifest"
)

// Places on a drive.
const (
	Dir       = "cfgdrive/sealed"
	IndexPath = Dir + "/index.tar.age"
)

// Places in the index.
const (
	EnvPath      = "cfgdrive/env"
	ManifestPath = "cfgdrive/sealed.json"
)

// Where a node looks for what opens its drive: in its image, and on a medium.
const (
	IdentityPath   = "/etc/cfgdrive/identity"
	MediumLabel    = "CFGDRIVE-ID"
	MediumIdentity = "identity"
	MediumKeys     = "keys.json" // Keys, from `cfgdrive run`
)

// PartPath names the parts before the index, counting from 1.
func PartPath(number int) string { return fmt.Sprintf("%s/%04d.tar.age", Dir, number) }

// Holds reports whether a path on a drive is Dir or a part in it.
func Holds(at string) bool { return at == Dir || path.Dir(at) == Dir }

// editionMark parts a sealed drive's id from its edition.
const editionMark = "+"

// FullID tells a drive from all others. A sealed drive's id says nothing of what is sealed,
// so the start of its index's hash is added, which differs with each build.
func FullID(m *manifest.Manifest) string {
	if !m.IsSealed() {
		return m.ID
	}
	const editionLength = 12
	sum := ""
	for _, entry := range m.Entries {
		if entry.Path == IndexPath {
			sum = entry.SHA256
		}
	}
	return m.ID + editionMark + sum[:min(len(sum), editionLength)]
}

// SplitID gives the id in a full id, and whether that is a sealed drive's.
func SplitID(full string) (id string, isSealed bool) {
	id, _, isSealed = strings.Cut(full, editionMark)
	return id, isSealed
}
