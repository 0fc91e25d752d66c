package launch

import (
	"encoding/base64"
	"strings"
)

// Env returns the env file that a script made by Boothook writes, and whether script is one.
func Env(script string) (env []byte, found bool) {
	// What printer puts before and after its text.
	start, end, _ := strings.Cut(printer("env_base64", "\x00"), "\x00")
	_, rest, found := strings.Cut(script, start)
	encoded, _, _ := strings.Cut(rest, end)
	env, err := base64.StdEncoding.DecodeString(encoded)
	return env, found && err == nil
}
