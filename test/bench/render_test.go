//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

const backendsTemplate = `{% macro server(name, host) %}
  server {{ name.split('.')[0] | upper }} {{ host.ip }}:{{ host.port | default(80) }}{{ ' backup' if host.weight is even else '' }}
{% endmacro %}
{% for rack, hosts in hosts | groupby('rack') %}
backend {{ rack }} # {{ hosts | map(attribute='weight') | sum }}
{% for host in hosts | sort(attribute='name') if host.weight > 1 %}
{{ server(host.name, host) }}  # {{ '%03d of %d' % (loop.index, loop.length) }} {{ host.tags | tojson }}
{% endfor %}
{% endfor %}
`

const jinja2Render = `import json, sys, jinja2
env = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
sys.stdout.write(env.from_string(open("t.j2").read()).render(json.load(open("context.json"))))`

func BenchmarkRender(b *testing.B) {
	for _, count := range []int{10, 20_000} {
		hosts := make([]string, count)
		for i := range hosts {
			hosts[i] = fmt.Sprintf(`{"name": "n%d.lab.example", "ip": "10.0.%d.%d", "rack": "r%d", "weight": %d, "tags": ["a", "b"]}`,
				i*7919%count, i>>8, i&255, i%40, i%9)
		}
		dir := b.TempDir()
		testkit.WriteFiles(b, dir, map[string]string{"t.j2": backendsTemplate, "context.json": `{"hosts": [` + strings.Join(hosts, ",\n") + "]}"})
		ours := []string{"render", "t.j2", "--context", "context.json"}
		theirs := []string{filepath.Join(testkit.Cache("jinja-referee-1"), "bin/python"), "-c", jinja2Render}
		if testkit.Cfgdrive(b, dir, ours...) != testkit.Run(b, dir, theirs...) {
			b.Fatal("Jinja2 gives other text")
		}
		race{work: fmt.Sprintf("render a template over %d hosts", count), dir: dir, ours: ours, target: 2, peers: []peer{{"Jinja2", theirs}}}.run(b)
	}
}
