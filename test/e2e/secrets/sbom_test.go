//go:build e2e

package secrets_test

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// validate holds a file to CycloneDX's schema, and then one that is wrong, to see that the check can fail.
const validate = `
import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
text, validator = open(sys.argv[1]).read(), JsonStrictValidator(SchemaVersion.V1_6)
assert validator.validate_str(text.replace("SHA-256", "SHA-257"))
sys.exit(validator.validate_str(text))`

func TestSBOMIsValidCycloneDX(t *testing.T) {
	dir := t.TempDir()
	testkit.Cfgdrive(t, dir, "init", "cfg01")
	testkit.WriteFiles(t, dir, map[string]string{"upstream/a": "a"})
	commit := testkit.Run(t, filepath.Join(dir, "upstream"), "sh", "-ec",
		"git init -q; git add a; git -c user.name=t -c user.email=t@lab.example commit -qm a; git rev-parse HEAD")
	testkit.Cfgdrive(t, dir, "build", "drive.yaml", "--cache", "cache", "--add", "git::file://"+dir+"/upstream:more", "-o", "d.iso")
	bom := testkit.Cfgdrive(t, dir, "inspect", "--sbom", "d.iso")
	testkit.WriteFiles(t, dir, map[string]string{"bom.json": bom})
	testkit.Run(t, dir, testkit.Cache("cyclonedx-1", "bin", "python"), "-c", validate, "bom.json")

	version := strings.TrimPrefix(testkit.Cfgdrive(t, dir, "--version"), "cfgdrive version ")
	wanted := []string{commit, version, "pkg:deb/ubuntu/salt-formula-linux@", "pkg:golang/gopkg.in/yaml.v3@"}
	for line := range strings.Lines(testkit.Run(t, dir, "go", "version", "-m", filepath.Join(testkit.Bin(t), "cfgdrive-agent"))) {
		if fields := strings.Fields(line); fields[0] == "dep" {
			wanted = append(wanted, "pkg:golang/"+fields[1]+"@")
		}
	}
	for _, want := range wanted {
		if !strings.Contains(bom, strings.TrimSpace(want)) {
			t.Errorf("%s is not listed", want)
		}
	}
}
