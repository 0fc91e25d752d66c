//go:build e2e

// Package templates compares templates, facts and patches with the Python programs that define them.
package templates

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"cfgdrive/internal/python/jinja"
	"cfgdrive/test/jinjacases"
	"cfgdrive/test/testkit"
)

var seed = flag.Uint64("seed", 1, "of the generated templates")

func python() string { return testkit.Cache("jinja-referee-1", "bin", "python") }

// ask gives a Python script one JSON value and reads one back.
func ask[Question, Answer any](t *testing.T, question Question, argv ...string) (answer Answer) {
	t.Helper()
	input, err := json.Marshal(question)
	testkit.Must(t, err)
	var stderr bytes.Buffer
	cmd := exec.Command(python(), argv...)
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stderr = &stderr
	cmd.Env = append(cmd.Environ(), "PYTHONHASHSEED=0", "HOME="+t.TempDir())
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, &stderr)
	}
	testkit.Must(t, json.Unmarshal(out, &answer))
	return answer
}

func referee(t *testing.T, dialect jinja.Dialect, templates []string) (texts []string) {
	t.Helper()
	for _, text := range ask[[]string, []*string](t, templates, "referee.py", dialect.String(), jinjacases.Dir()) {
		if text == nil {
			text = new(jinjacases.Refused)
		}
		texts = append(texts, *text)
	}
	return texts
}

func eachDialect(t *testing.T, test func(*testing.T, jinja.Dialect)) {
	for _, dialect := range []jinja.Dialect{jinja.Salt, jinja.Ansible} {
		t.Run(dialect.String(), func(t *testing.T) { test(t, dialect) })
	}
}

func TestRecordedCasesAreWhatJinja2Gives(t *testing.T) {
	eachDialect(t, func(t *testing.T, dialect jinja.Dialect) {
		templates, recorded := jinjacases.Read(t, dialect)
		for i, text := range referee(t, dialect, templates) {
			if text != recorded[i] {
				t.Errorf("record this line:\n%s", strings.ReplaceAll(templates[i]+" ⇒ "+text, "\n", "⏎"))
			}
		}
	})
}

// We may refuse a generated template that Jinja2 renders, now and then, but never give other text.
func TestGeneratedTemplates(t *testing.T) {
	eachDialect(t, func(t *testing.T, dialect jinja.Dialect) {
		g := generator{rand.New(rand.NewPCG(*seed, uint64(dialect))), grammar(dialect)}
		var templates []string
		for _, start := range []string{
			"{{ <any> }}", "{{ <text> }}", "{{ <list> | list }}", "{{ <number> }}", "<body>", "<dump>", "<regex>",
		} {
			for range 1500 {
				templates = append(templates, g.expand(start, 0))
			}
		}
		render := jinjacases.Renderer(t, dialect)
		var alike, refused int
		for i, want := range referee(t, dialect, templates) {
			switch got, err := render(templates[i]); {
			case err != nil && strings.Contains(err.Error(), "internal error"), err == nil && got != want:
				t.Errorf("%q\n got %q (%v)\nwant %q", templates[i], got, err, want)
			case got != want:
				refused++
				t.Logf("refused %q: %v", templates[i], err)
			case err == nil:
				alike++
			}
		}
		t.Logf("of %d templates %d render alike, %d fail in both and %d only here", len(templates), alike,
			len(templates)-alike-refused, refused)
		if alike < len(templates)*3/4 || refused > len(templates)/50 {
			t.Errorf("only %d templates render alike, and %d are refused", alike, refused)
		}
	})
}

type generator struct {
	random *rand.Rand
	rules  map[string][]string
}

var symbol = regexp.MustCompile(`<[a-z]+>`)

// expand replaces each <symbol> by one of its rules. Deep down it takes the first, which ends the recursion.
func (g generator) expand(text string, depth int) string {
	return symbol.ReplaceAllStringFunc(text, func(name string) string {
		choices := g.rules[strings.Trim(name, "<>")]
		if strings.HasPrefix(choices[0], "<") && g.random.IntN(5) < depth {
			choices = choices[:1]
		}
		return g.expand(choices[g.random.IntN(len(choices))], depth+1)
	})
}
