//go:build e2e

package install

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// Each script prints what its shell makes of the line $1 when Tab is pressed.
var pressTab = map[string]string{
	"bash": `. ./_cfgdrive; read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _cfgdrive
		if [ ${#COMPREPLY[@]} = 0 ]; then compgen -f -- "${COMP_WORDS[-1]}"; else echo "${COMPREPLY[@]}"; fi`,
	"fish": `source _cfgdrive; complete -C $argv[2] | cut -f1`,
	"zsh": `zmodload zsh/zpty; zpty shell TERM=dumb zsh -f
		zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -uD; cfgdrive() { print -r -- $@[-1] >typed; exit }; print REA""DY'
		zpty -r shell ignored '*READY*'; zpty -w shell "$1"$'\t'; zpty -r shell >/dev/null; cat typed`,
}

func TestCompletions(t *testing.T) {
	for shell, script := range pressTab {
		dir := t.TempDir()
		testkit.WriteFiles(t, dir, map[string]string{"_cfgdrive": testkit.Cfgdrive(t, "", "completion", shell), "site.yaml": ""})
		for line, want := range map[string]string{
			"cfgdrive insp":                  "inspect",
			"cfgdrive model expl":            "explain",
			"cfgdrive model check --formu":   "--formulas",
			"cfgdrive build site.yaml --off": "--offline",
			"cfgdrive build si":              "site.yaml",
			"cfgdrive build --user-data si":  "site.yaml",
		} {
			got := testkit.Run(t, dir, "env", "HOME="+dir, "timeout", "120", shell, "-c", script, shell, line)
			if strings.TrimSpace(got) != want {
				t.Errorf("%s completes %q to %q, want %q", shell, line, got, want)
			}
		}
	}
}

func TestManPageHasNoRoffMistakes(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"cfgdrive.1": testkit.Cfgdrive(t, "", "man")})
	warnings := testkit.Run(t, dir, "sh", "-c", `LC_ALL=C.UTF-8 man --warnings -l "$0" 2>&1 >/dev/null`, filepath.Join(dir, "cfgdrive.1"))
	if warnings != "" {
		t.Error(warnings)
	}
}
