package manual

import (
	"strings"
	"testing"

	"cfgdrive/test/testkit"

	"github.com/urfave/cli/v2"
)

func sampleApp() *cli.App {
	return &cli.App{Name: "tool", Usage: "do things", Version: "1.0", Commands: []*cli.Command{
		{Name: "model", Usage: "work on a model", Subcommands: []*cli.Command{{
			Name: "check", Usage: "check it", ArgsUsage: "[NODE]", Description: ".hidden files too",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "the user's `FILE` [or: none]"},
				&cli.BoolFlag{Name: "quiet", Usage: "say less"},
				&cli.BoolFlag{Name: "unlisted", Hidden: true},
			},
		}}},
		{Name: "unlisted", Hidden: true},
	}}
}

func check(t *testing.T, text string, parts ...string) {
	t.Helper()
	testkit.Contains(t, text, parts...)
	if strings.Contains(text, "unlisted") {
		t.Errorf("a hidden command or flag shows in:\n%s", text)
	}
}

func TestManKeepsTextFromRoff(t *testing.T) {
	check(t, Man(sampleApp(), ".SH FILES\n"),
		".TH TOOL 1",
		".SS tool model check [NODE]\nCheck it.\n",
		"\n\\&.hidden files too\n",
		`\fB\-\-output, \-o\fR \fIFILE\fR`+"\nthe user\\(aqs FILE",
		"say less\n.SH FILES\n")
}

func TestCompletionsQuoteForTheirShell(t *testing.T) {
	for shell, parts := range map[string][]string{
		"bash": {`'model check '*) depth=3 commands='' flags='--output -o --quiet --help'`, "depth=2 commands='check'"},
		"zsh":  {"_tool_model_check() {", `s FILE \[or\: none\]]:FILE:_files'`, `'*--quiet[say less]'`, `'check:check it'`},
		"fish": {`"model check *"' -l output -s o -r -d 'the user\'s FILE [or: none]'`, `"model "' -f -a check`},
	} {
		script, _ := Completion(sampleApp(), shell)
		check(t, script, parts...)
	}
	if _, known := Completion(sampleApp(), "csh"); known {
		t.Error("csh is taken for known")
	}
}
