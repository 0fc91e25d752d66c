// Package testkit is what tests of the whole product share: the real binaries,
// outside programs, and a cache for things that are slow to make.
package testkit

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var builtBin string

// Main is the TestMain of a package that calls Bin.
func Main(m *testing.M) {
	status := m.Run()
	if builtBin != "" {
		os.RemoveAll(builtBin)
	}
	os.Exit(status)
}

var buildBinaries = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("CFGDRIVE_TEST_BIN"); dir != "" {
		return dir, nil
	}
	dir, err := os.MkdirTemp("", "cfgdrive-bin")
	if err != nil {
		return "", err
	}
	builtBin = dir
	if out, err := exec.Command("make", "-s", "-C", Root(), "build", "BIN="+builtBin).CombinedOutput(); err != nil {
		return "", errors.New(string(out))
	}
	return builtBin, os.Chmod(builtBin, 0o755)
})

// Bin is the folder that holds cfgdrive and cfgdrive-agent: the one that make
// names in CFGDRIVE_TEST_BIN, or one built now.
func Bin(t testing.TB) string {
	t.Helper()
	dir, err := buildBinaries()
	Must(t, err)
	return dir
}

// Root is the top of the checkout.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
})

// Cache is a path in the folder that scripts/e2e-deps fills.
func Cache(path ...string) string {
	dir := os.Getenv("CFGDRIVE_TEST_CACHE")
	if dir == "" {
		dir = filepath.Join(os.Getenv("HOME"), ".cache", "cfgdrive-test")
	}
	return filepath.Join(append([]string{dir}, path...)...)
}

// Corpus is a path in the outside test data that CFGDRIVE_CORPUS names.
func Corpus(t testing.TB, path ...string) string {
	t.Helper()
	dir := os.Getenv("CFGDRIVE_CORPUS")
	if dir == "" {
		t.Fatal("set CFGDRIVE_CORPUS to the folder of outside test data")
	}
	return filepath.Join(append([]string{dir}, path...)...)
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains fails the test for each part that text lacks.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// Run runs a program in dir and returns its standard output. A failure fails the test.
func Run(t testing.TB, dir string, argv ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(argv, " "), err, out, &stderr)
	}
	return string(out)
}

// Cfgdrive runs the real binary as Run does.
func Cfgdrive(t testing.TB, dir string, args ...string) string {
	t.Helper()
	return Run(t, dir, append([]string{filepath.Join(Bin(t), "cfgdrive")}, args...)...)
}

// WriteFiles makes files under dir. One that starts with "#!" is executable.
func WriteFiles(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path, mode := filepath.Join(dir, name), os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, []byte(content), mode))
	}
}

// ReadFile returns a file's text.
func ReadFile(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return string(data)
}
