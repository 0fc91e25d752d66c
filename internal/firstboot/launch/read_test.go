package launch

import (
	"bytes"
	"path"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// The files in testdata/format1 are user-data that the first release wrote, without and with a script of the user's.
func TestFindsTheEnvOnDrivesOfFormat1(t *testing.T) {
	for _, name := range []string{"testdata/format1/alone", "testdata/format1/mime"} {
		userData := []byte(testkit.ReadFile(t, name))
		env, found := FindEnv(userData, strings.TrimSpace(testkit.ReadFile(t, name+".id")))
		if !found || env.Path != "/etc/it's here" || string(env.Text) != "export WORD='released'\n" {
			t.Errorf("%s: found %t, %q at %q", name, found, env.Text, env.Path)
		}
		if _, found := FindEnv(userData, "another"); found {
			t.Errorf("%s passes for another drive's", name)
		}
	}
}

func FuzzFindEnv(f *testing.F) {
	f.Add("/etc/it's", []byte("A='END_OF_FILE\n'\n"))
	f.Add("/env", []byte{})
	f.Add("/env", []byte(testkit.ReadFile(f, "testdata/format1/mime")))
	f.Fuzz(func(t *testing.T, envPath string, text []byte) {
		FindEnv(text, "id")
		if !path.IsAbs(envPath) || strings.Contains(envPath, "\n") {
			return
		}
		env, found := FindEnv(Boothook("id", envPath, text, true), "id")
		if !found || env.Path != envPath || !bytes.Equal(env.Text, text) {
			t.Errorf("found %t, %q at %q", found, env.Text, env.Path)
		}
	})
}
