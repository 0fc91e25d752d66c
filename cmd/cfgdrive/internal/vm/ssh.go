package vm

import (
	"cmp"
	"os"
	"strconv"
	"strings"

	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/seed/spec"
)

// sshAddress is where a guest's sshd can be reached. Its Host is "" if there is no such place.
type sshAddress struct {
	Host string `json:"host"`
	Port int    `json:"port"` // 0 unless it is forwarded
}

func (m *machine) login() string { return cmp.Or(m.lab.SSHUser, m.Login) }

// sshArgs is nil if there is no way to log in.
func (m *machine) sshArgs() (args []string) {
	if m.sshAt.Host == "" || m.login() == "" {
		return nil
	}
	if m.sshAt.Port != 0 { // Each instance has new host keys.
		args = []string{"-p", strconv.Itoa(m.sshAt.Port), "-o", "NoHostAuthenticationForLocalhost=yes"}
	}
	for _, keys := range m.settings[spec.SSHKeys] {
		private, isPublic := strings.CutSuffix(keys.Path(), ".pub")
		if info, err := os.Stat(private); isPublic && err == nil && info.Mode().IsRegular() {
			args = append(args, "-i", private)
		}
	}
	return append(args, m.login()+"@"+m.sshAt.Host)
}

func (m *machine) sshCommand() string {
	args := m.sshArgs()
	if args == nil {
		return ""
	}
	return "ssh " + shellWords(args...)
}

func shellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789._-=@:/") != "" {
			quoted[i] = envfile.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}
