package textfile

import (
	"strings"

	"cfgdrive/internal/diag"
)

// Password takes the one line of a password file. envKey is the key that reads a password from the environment instead.
func Password(name string, raw []byte, envKey string, problems *diag.List) string {
	at := diag.Pos{File: name, Line: 1}
	password, rest, _ := strings.Cut(string(Clean(raw)), "\n")
	switch {
	case password == "" || strings.TrimSpace(rest) != "":
		problems.Errorf(at, "a password file must hold one line")
	case strings.TrimSpace(password) != password:
		problems.Errorf(at, "the line starts or ends with white space, which may or may not be part of the password").
			Fix("remove it, or give such a password with %s", envKey)
	}
	return password
}
