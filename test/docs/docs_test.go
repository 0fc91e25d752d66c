// Package docs runs the examples in the README and the manual.
//
// Each page gets an empty folder. A fenced block marked file=NAME is written
// there. In a block marked console, a line that starts with "$ " is run and must
// succeed, and each other line must appear in its output, where "..." stands for anything.
// A block marked sh needs a guest, a server or another program, so only its calls of cfgdrive are checked, for their flags.
package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"cfgdrive/seed/spec"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func pages(t *testing.T) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(testkit.Root(), "docs", "*.md"))
	testkit.Must(t, err)
	return append(found, filepath.Join(testkit.Root(), "README.md"))
}

func TestExamples(t *testing.T) {
	for _, page := range pages(t) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			reader{dir: t.TempDir(), bin: testkit.Bin(t)}.follow(t, testkit.ReadFile(t, page))
		})
	}
}

// A reader works through a page in a folder.
type reader struct {
	dir, bin string
	user     *syscall.Credential // nil for the test's own
}

func (r reader) follow(t *testing.T, page string) {
	t.Helper()
	fenced := regexp.MustCompile("(?ms)^```(\\w*)(?: file=(\\S+))?\n(.*?)^```$")
	for _, block := range fenced.FindAllStringSubmatch(page, -1) {
		if language, name, text := block[1], block[2], block[3]; name != "" {
			testkit.WriteFiles(t, r.dir, map[string]string{name: text})
		} else if language == "console" {
			r.runSession(t, text)
		} else if language == "sh" {
			r.checkFlags(t, text)
		}
	}
}

// checkFlags asks for help at the end of each call. An unknown command or flag is refused all the same.
func (r reader) checkFlags(t *testing.T, script string) {
	t.Helper()
	calls := regexp.MustCompile(`(?m)^cfgdrive [^#\n]*`)
	for _, call := range calls.FindAllString(strings.ReplaceAll(script, "\\\n", ""), -1) {
		r.runSession(t, "$ "+call+" --help\ncfgdrive "+strings.Fields(call)[1]+" - ")
	}
}

func (r reader) runSession(t *testing.T, session string) {
	t.Helper()
	var command, output string
	for line := range strings.SplitSeq(strings.ReplaceAll(session, "\\\n", ""), "\n") {
		if typed, ok := strings.CutPrefix(line, "$ "); ok {
			cmd := exec.Command("sh", "-ec", typed)
			cmd.Dir = r.dir
			cmd.Env = append(os.Environ(), "HOME="+r.dir, "PATH="+r.bin+":"+os.Getenv("PATH"))
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: r.user}
			out, err := cmd.CombinedOutput()
			command, output = typed, string(out)
			if err != nil {
				t.Fatalf("$ %s\n%s%v", command, output, err)
			}
			continue
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), `\.\.\.`, ".*")
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("$ %s\n%sdoes not show\n%s", command, output, line)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([\w./-]+)(#[\w-]+)?\)`)
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(testkit.ReadFile(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page := testkit.ReadFile(t, testkit.Root(), "docs", "spec.md")
	for _, section := range spec.Sections {
		for _, definition := range section.Keys {
			if !strings.Contains(page, "`"+string(definition.Key)+"`") {
				t.Errorf("spec.md lacks %s", definition.Key)
			}
		}
	}
}
