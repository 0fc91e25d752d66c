// Package launch writes the part of user-data that puts the env file on a node
// and starts the agent.
//
// It is a boothook, because cloud-init runs one early and at every boot: the env
// file is there before any of the user's commands, and a power cut does not lose
// the launch. The scripts and the unit are in assets/guest.
package launch

import (
	"encoding/base64"
	"slices"
	"strings"

	"cfgdrive/assets/guest"
	"cfgdrive/internal/ondrive/envfile"
)

// ContentType is the MIME type of what Boothook returns.
const ContentType = "text/cloud-boothook"

// Boothook returns the script, or nil if env is empty and there is no plan.
// The script holds env, so it is just as secret.
func Boothook(driveID, envPath string, env []byte, hasPlan bool) []byte {
	if len(env) == 0 && !hasPlan {
		return nil
	}
	script := header(driveID) + envSettings(envPath, env) + guest.Env
	if hasPlan {
		script += launching()
	}
	return []byte(script)
}

// SealedBoothook only names the env file, which the agent writes once it has opened the drive.
func SealedBoothook(driveID, envPath string) []byte {
	return []byte(header(driveID) + envSettings(envPath, nil) + launching())
}

func envSettings(path string, env []byte) string {
	return "env_path=" + envfile.Quote(path) + "\n" + printer("env_base64", wrapped(env))
}

func launching() string {
	return printer("launcher", guest.Launcher) + printer("keep_instance", guest.KeepInstance) +
		printer("keep_instance_unit", guest.KeepInstanceUnit) + guest.Boothook
}

// header starts a boothook. Agents read it and the env after it from the drives of any release, so their form is fixed.
func header(driveID string) string {
	return "#cloud-boothook\n#!/bin/sh\nset -eu\ndrive_id=" + envfile.Quote(driveID) + "\n"
}

// printer defines a shell function that prints text, which must end in a newline.
func printer(name, text string) string {
	return name + "() {\ncat <<'END_OF_FILE'\n" + text + "END_OF_FILE\n}\n"
}

func wrapped(data []byte) string {
	var lines strings.Builder
	for chunk := range slices.Chunk(data, 57) {
		lines.WriteString(base64.StdEncoding.EncodeToString(chunk) + "\n")
	}
	return lines.String()
}
