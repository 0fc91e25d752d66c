// Package script is how a test tells the stand-ins what to answer, and learns what they were asked.
package script

import "encoding/json"

// Places on the machine under test. They survive a reboot.
const (
	Dir       = "/var/lib/standin"
	Path      = Dir + "/script.json" // a Script; optional
	CallsPath = Dir + "/calls"       // one line for each call: the program and its words, without options
	DiscsDir  = Dir + "/discs"       // each folder in it is an attached disc, for the stand-in of mount
)

// Address is where `standin serve` plays Jenkins and the formula repository's key server.
const Address = "127.0.0.1:8081"

// Key is what the key server answers, and KeySHA256 its checksum.
const (
	Key       = "\x99a key packet's tag, and no more"
	KeySHA256 = "46503cb39ea095f8f464d17d2518e36ca27429b71ee3898bb6660b42abd36e2e"
)

// Script is the stand-ins' part. The zero value lets everything succeed, with an empty pillar.
type Script struct {
	Pillar json.RawMessage `json:"pillar,omitempty"`
	// Keys is what salt-key lists. By default the minion of minion.conf is accepted.
	Keys map[string][]string `json:"keys,omitempty"`
	// Rules are tried in order on each call.
	Rules []Rule `json:"rules,omitempty"`
	// KillAt makes the call of that number, counted from 1, kill its caller once it has had its effect.
	KillAt int `json:"kill_at,omitempty"`
}

// Rule changes the answer to the calls that it matches.
type Rule struct {
	Call   string `json:"call"`            // a regular expression for the whole line in CallsPath
	Times  int    `json:"times,omitempty"` // only the first so many matching calls; 0 for all
	Status int    `json:"status,omitempty"`
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
	Hang   bool   `json:"hang,omitempty"`
}
