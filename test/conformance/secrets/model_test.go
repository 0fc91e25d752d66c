//go:build conformance

// Package secrets_test changes every password and key of a real model, and looks for them in what diff prints.
package secrets_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// The labels are model-labelled, from the list of all keys in the corpus. They share no code with the product's guesses.
var (
	setting   = regexp.MustCompile(`^([ -]*)([\w.-]+): +([^\s#].*)$`)
	secretKey = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|_pass|^pass|secret|token|kek|_private|cookie|` +
		`(secret|access|shared|private|rndc|api|client|encryption)_?key|^key)(_generated)?$`)
	noSecret = regexp.MustCompile(`(?i)^["']?(\$\{|/|https?:|true|false|[|>]|\{\}|\[\]|["']$|ssh-rsa|-----)`)
	plainKey = regexp.MustCompile(`_(address|version)$`)
	numbers  = regexp.MustCompile(`^["']?\d+(\.\d+)+["']?$`)
)

// plant gives each secret of the model in dir a value of its own, and each address and version too.
func plant(t *testing.T, dir string, side int, secretFor func(n int) string) (secrets, plain []string) {
	t.Helper()
	testkit.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yml" {
			return err
		}
		lines := strings.Split(testkit.ReadFile(t, path), "\n")
		for i, line := range lines {
			parts := setting.FindStringSubmatch(line)
			value := secretFor(2*len(secrets) + side)
			switch {
			case parts == nil:
			case strings.Contains(parts[2], "private") && parts[3] == "|": // The corpus has placeholders for these.
				secrets = append(secrets, value)
				next := lines[i+1]
				lines[i] += "\n" + next[:len(next)-len(strings.TrimLeft(next, " "))] + value
			case secretKey.MatchString(parts[2]) && !noSecret.MatchString(parts[3]):
				secrets = append(secrets, value)
				lines[i] = parts[1] + parts[2] + ": " + value
			case plainKey.MatchString(parts[2]) && numbers.MatchString(parts[3]):
				value = fmt.Sprintf("10.%d.%d.%d", 200+side, len(plain)/100, 100+len(plain)%100)
				if strings.HasSuffix(parts[2], "version") {
					value = fmt.Sprintf("%d.%d.0", 70+side, len(plain))
				}
				plain = append(plain, value)
				lines[i] = parts[1] + parts[2] + ": " + value
			}
		}
		return os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600)
	}))
	return secrets, plain
}

func generated(n int) string {
	sum := sha256.Sum256(fmt.Append(nil, n))
	return "x" + strings.NewReplacer("-", "a", "_", "b").Replace(base64.RawURLEncoding.EncodeToString(sum[:11]))
}

func wordLike(n int) string {
	syllables := strings.Fields("ba do fe ki lu ma no pe ri su ta vo ze ha jo mi")
	return "wo" + syllables[n>>12&15] + syllables[n>>8&15] + syllables[n>>4&15] + syllables[n&15]
}

func TestDiffShowsAddressesAndNoSecret(t *testing.T) {
	for name, secretFor := range map[string]func(int) string{"generated": generated, "word-like": wordLike} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			var secrets, plain []string
			for side, model := range []string{"old", "new"} {
				testkit.Run(t, dir, testkit.Corpus(t, "reclass/mcp/assemble"), model)
				planted, changed := plant(t, filepath.Join(dir, model), side, secretFor)
				secrets = append(secrets, planted...)
				plain = append(plain, changed...)
				testkit.Cfgdrive(t, dir, "build", "--hostname", "a", "--model", model, "--no-model-check", "-o", model+".iso")
			}
			diff := testkit.Cfgdrive(t, dir, "diff", "old.iso", "new.iso")
			open := testkit.Cfgdrive(t, dir, "diff", "--show-secrets", "old.iso", "new.iso")
			rendered := testkit.Cfgdrive(t, dir, "model", "diff", "old", "new")
			t.Logf("%d secrets, %d addresses and versions", len(secrets)/2, len(plain)/2)
			if len(secrets) < 1000 || len(plain) < 1000 || !strings.Contains(rendered, "10.201.") {
				t.Fatal("too little was changed")
			}
			shown, inDiff, inOpen := linesByWord(diff+rendered), linesByWord(diff), linesByWord(open)
			for _, value := range secrets {
				if shown[value] != "" || inOpen[value] == "" {
					t.Errorf("%s: shown as %q; with --show-secrets: %q", value, shown[value], inOpen[value])
				}
			}
			for _, value := range plain {
				if inDiff[value] == "" {
					t.Errorf("%s is not shown", value)
				}
			}
		})
	}
}

// linesByWord gives a line that holds each word of text.
func linesByWord(text string) map[string]string {
	words, lines := regexp.MustCompile(`[\w.]+`), map[string]string{}
	for line := range strings.Lines(text) {
		for _, word := range words.FindAllString(line, -1) {
			lines[word] = line
		}
	}
	return lines
}
