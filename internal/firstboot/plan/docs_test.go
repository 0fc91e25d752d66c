package plan

import (
	"regexp"
	"strings"
	"testing"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/test/testkit"
)

func TestTheManualHasASoundExampleOfEachAction(t *testing.T) {
	page := testkit.ReadFile(t, testkit.Root(), "docs/plans.md")
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1) {
		_, problems := forecastOf("steps:\n"+example[1], Known{Env: envOf(t, "MODULES=loop")})
		wantFindings(t, example[1], problems, "")
	}
	for _, kind := range action.Kinds() {
		if !strings.Contains(page, "### "+kind.Name+"\n\n```yaml") {
			t.Errorf("%s has no heading and example", kind.Name)
		}
	}
}
