//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

const groupTemplate = `heat_template_version: 2016-10-14
resources:
  nodes:
    type: OS::Heat::ResourceGroup
    properties:
      count: %d
      resource_def:
        type: OS::Nova::Server
        properties: {name: "node%%index%%", user_data_format: RAW, user_data: "#!/bin/sh\necho %%index%%\n"}
`

// BenchmarkOtherCommands covers the commands that neither build nor unpack a drive.
func BenchmarkOtherCommands(b *testing.B) {
	dir := b.TempDir()
	cfg01Payload(b, dir)
	smallFiles(b, dir, 20_000, 100)
	testkit.Cfgdrive(b, dir, "init", "cfg01", "example")
	testkit.WriteFiles(b, dir, map[string]string{"5.yaml": fmt.Sprintf(groupTemplate, 5), "500.yaml": fmt.Sprintf(groupTemplate, 500)})
	races := []race{
		{work: "init", ours: strings.Fields("init cfg01 out")},
		{work: "plan, the example", ours: strings.Fields("plan example/drive.yaml")},
		{work: "plan, real model", ours: strings.Fields("plan --plan cfg01 --hostname cfg01.drivetrain-ha.local --model payload/mcp/model --allow model-not-pullable")},
		{work: "import heat, 5 servers", ours: strings.Fields("import heat 5.yaml --subnet 198.18.0.0/16 -o out")},
		{work: "import heat, 500 servers", ours: strings.Fields("import heat 500.yaml --subnet 198.18.0.0/16 -o out")},
		{
			work:  "lock, a 3 MB repository into an empty cache",
			ours:  []string{"lock", "--cache", "out", "--mk-pipelines", "git::file://" + dir + "/mk-pipelines"},
			peers: []peer{{"git clone --mirror", strings.Fields("git clone -q --mirror --no-local mk-pipelines out")}}, target: 0.5,
		},
	}
	for _, c := range [][2]string{{"payload", "cfg01 payload"}, {"tree", "20,000 small files"}} {
		old, changed := c[0]+"-a.iso", c[0]+"-b.iso"
		testkit.Cfgdrive(b, dir, "build", "--hostname", "a", "--add", c[0], "-o", old)
		testkit.Cfgdrive(b, dir, "build", "--hostname", "b", "--add", c[0], "-o", changed)
		unpackAndDiff := fmt.Sprintf("mkdir -p out/a out/b; bsdtar -xf %s -C out/a; bsdtar -xf %s -C out/b; ! diff -r out/a out/b", old, changed)
		races = append(races,
			race{work: "inspect, " + c[1], ours: []string{"inspect", old}, peers: []peer{{"bsdtar -tv", []string{"bsdtar", "-tvf", old}}}, target: 1},
			race{work: "diff, " + c[1], ours: []string{"diff", old, changed}, peers: []peer{{"bsdtar twice, diff -r", shell(unpackAndDiff)}}},
		)
	}
	for _, r := range races {
		r.dir = dir
		r.rounds = 5
		r.remove = []string{"out", "drive.lock"}
		r.run(b)
	}
}
