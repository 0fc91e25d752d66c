//go:build conformance

package templates

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// The corpus holds two real kubelet templates, with contexts and what Jinja2 makes of each.
func TestKubeletTemplates(t *testing.T) {
	dir := testkit.Corpus(t, "templates")
	for dialect, template := range map[string]string{"salt": "kubelet-salt.jinja", "ansible": "kubelet-ansible.j2"} {
		contexts, _ := filepath.Glob(filepath.Join(dir, "cases", dialect+"-*.json"))
		if len(contexts) == 0 {
			t.Fatalf("the corpus has no %s cases", dialect)
		}
		for _, context := range contexts {
			want := testkit.ReadFile(t, strings.TrimSuffix(context, ".json")+".out")
			if dialect == "ansible" {
				want = strings.ReplaceAll(want, "--v=None", "--v=") // Unlike bare Jinja2, Ansible prints nothing for null.
			}
			for _, named := range []string{dialect, ""} {
				if got := testkit.Cfgdrive(t, dir, "render", template, "--context", context, "--dialect", named); got != want {
					t.Errorf("%s with dialect %q gives:\n%s\nwant:\n%s", context, named, got, want)
				}
			}
		}
	}
}
