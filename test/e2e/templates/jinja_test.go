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
	"slices"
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

// TestTemplates asks each program once, since starting it takes long.
func TestTemplates(t *testing.T) {
	for _, dialect := range []jinja.Dialect{jinja.Salt, jinja.Ansible} {
		t.Run(dialect.String(), func(t *testing.T) {
			t.Parallel()
			cases, recorded := jinjacases.Read(t, dialect)
			generated := generate(dialect)
			texts := referee(t, dialect, slices.Concat(cases, generated))
			for i, template := range cases {
				if texts[i] != recorded[i] && !warnsOfRefusal(recorded[i], texts[i]) {
					t.Errorf("record this line:\n%s", strings.ReplaceAll(template+" ⇒ "+texts[i], "\n", "⏎"))
				}
			}
			compare(t, dialect, generated, texts[len(cases):])
		})
	}
}

func warnsOfRefusal(ours, theirs string) bool {
	return theirs == jinjacases.Refused && strings.HasPrefix(ours, jinjacases.Warned)
}

func generate(dialect jinja.Dialect) (templates []string) {
	g := generator{rand.New(rand.NewPCG(*seed, uint64(dialect))), grammar(dialect)}
	for _, start := range []string{
		"{{ <any> }}", "{{ <text> }}", "{{ <list> | list }}", "{{ <number> }}", "<body>", "<dump>", "<regex>",
	} {
		for range 500 {
			templates = append(templates, g.expand(start, 0))
		}
	}
	return templates
}

// compare lets us refuse what the real program renders, now and then, but never give other text.
func compare(t *testing.T, dialect jinja.Dialect, templates, texts []string) {
	t.Helper()
	render := jinjacases.Renderer(t, dialect)
	var alike, refused int
	for i, want := range texts {
		got, err := render(templates[i])
		switch {
		case warnsOfRefusal(got, want):
		case want == templates[i] && strings.HasPrefix(got, jinjacases.Warned): // Ansible gives back what it cannot compile.
		case err != nil && strings.Contains(err.Error(), "internal error"),
			err == nil && strings.TrimPrefix(got, jinjacases.Warned) != want:
			t.Errorf("%q\n got %q (%v)\nwant %q", templates[i], got, err, want)
		case got != want:
			refused++
			t.Logf("refused or warned of %q: %v", templates[i], err)
		case err == nil:
			alike++
		}
	}
	t.Logf("of %d templates %d render alike, %d fail there and %d only here", len(templates), alike,
		len(templates)-alike-refused, refused)
	if alike < len(templates)*3/4 || refused > len(templates)/50 {
		t.Errorf("only %d templates render alike, and %d are refused", alike, refused)
	}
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
