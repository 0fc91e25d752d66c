// Package cloudconfig holds the table of cloud-config keys and their types.
//
// A line is PATH KINDS [closed] [required] [since:RELEASE] [=WORD,...]. In a path, [] is any item of a
// list and * any key of a map. A closed map takes only the keys that are listed.
package cloudconfig

import _ "embed"

// Keys is what cloud-init's schemas say.
//
//go:embed keys.txt
var Keys string

// Beyond adds what cloud-init's code takes although those schemas do not.
//
//go:embed beyond.txt
var Beyond string

// Arrivals adds the release in which each key arrived.
//
//go:embed arrivals.txt
var Arrivals string
