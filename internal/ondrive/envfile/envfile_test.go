package envfile

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

func parse(text string) (*Env, diag.List) {
	var env Env
	var problems diag.List
	env.Parse("site.env", []byte(text), &problems)
	return &env, problems
}

var readable = map[string]string{
	`X="${U:-\a\}"\a"}"`:                     `\a}a`,
	"X=plain # note":                         "plain",
	"\ufeff# note\r\nexport X=\"a b\"\r\n":   "a b",
	"\xff\xfeX\x00=\x00\xe9\x00\r\x00\n\x00": "é",
	`X='a$b;c'`:                              "a$b;c",
	`X=a#b\ c\$`:                             "a#b c$",
	`X="\a\$\"\\"`:                           `\a$"\`,
	"X=\"a\\\nb\nc\"":                        "ab\nc",
	`X=$'a\tb\'\x41'`:                        "a\tb'A",
	`X=${X:-"d e"}`:                          "d e",
	`X="${U:-'q'}"`:                          "'q'",
	`E=; X=${E:-a}${E-b}${E:+c}${E+d}${U+e}`: "ad",
	`: ${X:=a}; X+=b`:                        "ab",
	`H=a.b.c; X=${H%%.*},${H%.*},${H#*.},${H##*.},${H#"*"}`:  "a,a.b,b.c,c,a.b.c",
	"set -a\nA=1 B=2\nexport A B\ndeclare -x X=$A$B\nset +a": "12",
	`export "X=a b"`:                "a b",
	"X=1\nunset X\nX=${X-gone}":     "gone",
	`[ -z "${X:-}" ] && X=a || X=b`: "a",
	`X=salt-formula-*`:              "salt-formula-*",
	`[ -z "$X" ] && X=a`:            "a",
	`test -n "$X" || X=a`:           "a",
	`[ -z $X ] && X=a`:              "a",
	`X=b; [ -n $U ] && X=a`:         "a",
	`X=b; [[ -z $X ]] && X=a`:       "b",
	`if [ -n "${X}" ]; then X=a; elif [ "$U" ]; then X=b; else X=c; fi`: "c",
	`A=1; export A=2 X=$A`:          "1",
	`A=1; A=2 X=$A`:                 "2",
	`X=a; export X+=b X+=c`:         "abc",
	`X=5$`:                          "5$",
	`X=${HOME:-not the builder\'s}`: "not the builder's",
}

func TestRead(t *testing.T) {
	for text, want := range readable {
		env, problems := parse(text)
		if got, _ := env.Lookup("X"); got.Value != want || len(problems) > 0 {
			t.Errorf("%q: X is %q, want %q\n%v", text, got.Value, want, problems)
		}
	}
}

func TestRefuse(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nsite-name=hunter2":       `site.env:2:1: error: "site-name" is not a valid`,
		"export site-name=hunter2":     `site-name`,
		"export A=1 site-name=hunter2": `site-name`,
		"1A=hunter2":                   `"1A" is not a valid`,
		"A=$(hunter2)":                 "1:3: error: A: command substitution",
		"A=\"`hunter2`\"":              "command substitution",
		"B=1\nA=${B:-$(hunter2)}":      "command substitution",
		"A=$((1+2))":                   "not supported",
		"A=pa$$hunter2":                "not supported",
		"A=pa$hunter2":                 "not set by an earlier line",
		"PATH=$PATH:/opt":              "1:6: error: PATH: the variable after this $ is not set",
		"A=k7$hunter2_X":               "not set by an earlier line",
		"A=k7${hunter2}":               "not set by an earlier line",
		"A=k7${hunter2:?}x":            "must be set",
		"dGhp+hunter2/aXM==":           "not a valid",
		`[ -z "$A" ] && A=$B`:          "not set by an earlier line",
		"A=${B:?}":                     "1:3: error: A: the variable after this $ must be set",
		"A=my hunter2":                 "value of A ends at the space",
		"export A=my hunter2":          "value of A ends at the space",
		"A= hunter2":                   "value of A ends at the space",
		"A = hunter2":                  "A is followed by a space",
		"export A = hunter2":           "A is followed by a space",
		"A=a;hunter2":                  "would run a command",
		"A=a&hunter2":                  "would run a command",
		"A=a>hunter2":                  "would run a command",
		"A: hunter2":                   "would run a command",
		"set A=hunter2":                "would run a command",
		"A='hunter2":                   "not valid shell",
		"A&B\xf7":                      "UTF-8",
		"A=\xe9":                       "UTF-8",
		"A\x00=\x001\x00":              "UTF-8",
		"A=1\rB=2\r":                   "CR alone",
		"A=~/x":                        "home folder",
		"A=(1 2)":                      "array",
		"UID=0":                        "read-only",
		". /etc/os-release":            "cannot read other files",
		"[ -f /x ] && . /x":            "cannot read other files",
		"A=aa\n" + strings.Repeat("A=$A$A\n", 40): "limit of 127 KiB",
		"A=" + strings.Repeat("${A:-", 60_000):    "limit",
	} {
		_, problems := parse(text)
		if got := problems.Error(); !problems.Failed() || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%.40q: got %q, want %q and no value", text, got, want)
		}
	}
}

func TestTooManyIsOneProblem(t *testing.T) {
	var text strings.Builder
	for i := range MaxVars + 50 {
		fmt.Fprintf(&text, "V%d=1\n", i)
	}
	if _, problems := parse(text.String()); len(problems) != 1 {
		t.Errorf("got %d problems", len(problems))
	}
}

func TestLaterWins(t *testing.T) {
	t.Setenv("FROM_CI", "token")
	base, problems := parse("A=1\nB=1\n")
	env := base.Clone()
	env.Parse("more.env", []byte("\nA=${A}2\n"), &problems)
	env.Assign("B=$(x)=y", diag.Pos{File: "--env"}, &problems)
	env.Assign("FROM_CI", diag.Pos{File: "--env"}, &problems)
	const want = "[{A 12 more.env:2:1} {B $(x)=y --env} {FROM_CI token --env}] [{A 1 site.env:1:1} {B 1 site.env:2:1}] 0"
	if got := fmt.Sprint(env.Vars(), base.Vars(), len(problems)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	env.Assign("NOT_IN_CI", diag.Pos{}, &problems)
	if !problems.Failed() {
		t.Error("a name that is set nowhere was accepted")
	}
}

func TestSourceFollowsTheOverride(t *testing.T) {
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"main": fmt.Sprintf("[ -f '%[1]s/none' ] && . '%[1]s/none'\n[ -f '%[1]s/override' ] && . '%[1]s/override'\n", dir) +
			"export A=${A:-\"default\"}\nexport B=${B:-\"$A/$UNSET\"}\n",
		"override": "export A='mine'\n",
		"loop":     fmt.Sprintf(". '%s/loop'\n", dir),
	})
	var env Env
	var problems diag.List
	env.Source(filepath.Join(dir, "main"), &problems)
	if got := string(env.Marshal()); got != "export A='mine'\nexport B='mine/'\n" || len(problems) > 0 {
		t.Errorf("got %q, %v", got, problems)
	}
	env.Source(filepath.Join(dir, "loop"), &problems)
	if !strings.Contains(problems.Error(), "deeper than") {
		t.Errorf("got %v", problems)
	}
}

func TestValuesStayText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"'", `"`, "\\", "\n", "\r", "$(false)", "`false`", "$A", " ", ";", "#", "é", "~", "*", "!", "\t"}
	var env Env
	var problems diag.List
	var want, show strings.Builder
	for i := range 300 {
		value := ""
		for range random.IntN(8) {
			value += pieces[random.IntN(len(pieces))]
		}
		env.Set(fmt.Sprint("V", i), value, diag.Pos{}, &problems)
		want.WriteString(value + "|")
		fmt.Fprintf(&show, "printf '%%s|' \"$V%d\"\n", i)
	}
	got, err := exec.Command("sh", "-ec", string(env.Marshal())+show.String()).Output()
	if err != nil || string(got) != want.String() {
		t.Errorf("sh read other values: %v", err)
	}
	if again, problems := parse(string(env.Marshal())); string(again.Marshal()) != string(env.Marshal()) {
		t.Errorf("we read other values: %v", problems)
	}
}

func FuzzParse(f *testing.F) {
	for text := range readable {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		env, _ := parse(text)
		if again, problems := parse(string(env.Marshal())); string(again.Marshal()) != string(env.Marshal()) {
			t.Errorf("%q does not read back: %v", env.Marshal(), problems)
		}
	})
}
