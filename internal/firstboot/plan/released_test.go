package plan

import (
	"testing"

	"cfgdrive/test/testkit"
)

// Users keep edited copies of the built-in plans of the first release.
func TestReleasedPlansOpen(t *testing.T) {
	for _, c := range []struct{ plan, env, want string }{
		{"mirror", "", ""},
		{"cfg01", "MCP_SALT_REPO_URL=https://mirror.test", ""},
		{"cfg01", "MCP_SALT_REPO_URL=https://mirror.test\nFORMULAS=a,b", "error bad-package-list"},
		{"cfg01", "", "error"}, // Its default key comes over plain HTTP.
	} {
		text := testkit.ReadFile(t, "testdata/released", c.plan+".yaml")
		forecast, problems := forecastOf(text, Known{Env: envOf(t, c.env), Drive: fullDrive()})
		wantFindings(t, c.plan+" "+c.env, problems, c.want)
		if len(forecast.Steps) == 0 {
			t.Errorf("%s did not open", c.plan)
		}
	}
}
