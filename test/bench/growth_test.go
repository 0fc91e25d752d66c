//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// raceGrowth times a command on the file that write makes of some items, and of ten times as many.
func raceGrowth(b *testing.B, work string, count int, command string, write func(count int) string) {
	b.Helper()
	dir := b.TempDir()
	var times []float64
	for _, items := range []int{count, 10 * count} {
		testkit.WriteFiles(b, dir, map[string]string{
			"input.yaml": write(items),
			"plan.yaml":  `steps: [{name: name, file: {path: /etc/name, content: "{{ inventory_hostname }}"}}]`,
		})
		one := race{work: fmt.Sprint(items, " ", work), dir: dir, ours: strings.Fields(command), rounds: 3, remove: []string{"out"}}
		times = append(times, one.run(b).Seconds())
	}
	fmt.Printf("| Ten times the %s | %.1f times the time | | at most 12 |\n", work, times[1]/times[0])
}

func BenchmarkGrowth(b *testing.B) {
	raceGrowth(b, "drives with a plan that names the inventory, checked", 50, "check input.yaml", func(count int) string {
		var spec strings.Builder
		spec.WriteString("plan: plan.yaml\ninterface: ens3\ndrives:\n")
		for i := range count {
			fmt.Fprintf(&spec, "- {hostname: node%d, groups: web, ip: 198.18.%d.%d/16}\n", i, 1+i/250, 1+i%250)
		}
		return spec.String()
	})
	raceGrowth(b, "metadata keys in Heat", 2000, "import heat input.yaml --subnet 198.18.0.0/16 -o out", func(count int) string {
		var template strings.Builder
		template.WriteString("heat_template_version: 2016-10-14\nresources:\n  node:\n    type: OS::Nova::Server\n")
		template.WriteString("    properties:\n      metadata:\n")
		for i := range count {
			fmt.Fprintf(&template, "        key%d: value%d\n", i, i)
		}
		return template.String()
	})
}
