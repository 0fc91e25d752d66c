//go:build e2e

package inputs

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/test/testkit"
)

func randomWord(random *rand.Rand, depth int) (word string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range random.IntN(4) {
		switch choice := random.IntN(8); {
		case choice < 4 || depth == 3:
			word += pick("a", "b.", "é", "*", "?", "#", "=", `\\`, `\a`, `\$`, `\"`, `\'`, `\}`, `\ `, "\\\n", "${A}", "${E}",
				"${G}", `$'\t'`, "'b.'", `'\'`, "{a,b}", "[ab]", "%")
		case choice == 4:
			word += `"` + randomWord(random, depth+1) + pick("", " ", "'") + `"`
		default:
			word += "${" + pick("A", "E", "U") + pick(":-", "-", ":+", "+", "#", "##", "%", "%%") +
				randomWord(random, depth+1) + "}"
		}
	}
	return word
}

func TestEnvFilesReadAsBashDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 5))
	const start = "A=ab.b.a; E=; G='*.'\n"
	var lines, values []string
	script := start
	for len(lines) < 5000 {
		line := "X=" + randomWord(random, 0)
		var env envfile.Env
		var problems diag.List
		env.Parse("random", []byte(start+line+"\n"), &problems)
		if len(problems) == 0 {
			x, _ := env.Lookup("X")
			lines = append(lines, line)
			values = append(values, x.Value)
			script += fmt.Sprintf("X=unread; eval '%s'; printf '%%s\\0' \"$X\"\n", strings.ReplaceAll(line+"\n", "'", `'\''`))
		}
	}
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{"script": script})
	for i, want := range strings.Split(testkit.Run(t, dir, "env", "-i", "LC_ALL=C.UTF-8", "bash", "script"),
		"\x00")[:len(lines)] {
		if values[i] != want {
			t.Errorf("%q: we read %q, bash %q", lines[i], values[i], want)
		}
	}
}
