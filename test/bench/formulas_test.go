//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// BenchmarkPackCfg01WithFormulas makes a package of each of the corpus's formulas: its service classes, and 60 kB for the rest.
func BenchmarkPackCfg01WithFormulas(b *testing.B) {
	dir := b.TempDir()
	cfg01Payload(b, dir)
	testkit.Run(b, dir, "cp", filepath.Join(testkit.Bin(b), "cfgdrive-agent"), "payload")
	testkit.Cfgdrive(b, dir, "init", "cfg01", "example")
	testkit.Run(b, dir, shell(fmt.Sprintf(`rm -rf payload/mcp/model/classes/service; mkdir payload/debs
		for classes in %q/*/; do
			name=$(basename "$classes") top=p/usr/share/salt-formulas
			rm -rf p; mkdir -p p/DEBIAN $top/reclass/service $top/env/$name
			for deb in example/debs/salt-formula-${name}_*; do [ ! -f $deb ] || dpkg-deb -x $deb p; done
			cp -R --no-preserve=mode "$classes" $top/reclass/service
			head -c 60000 /dev/urandom >$top/env/$name/files
			printf 'Package: salt-formula-%%s\nVersion: 1\nArchitecture: all\nMaintainer: b <b@lab.example>\nDescription: b\n' \
				"$(echo $name | tr _ -)" >p/DEBIAN/control
			dpkg-deb -Zxz -b p payload/debs
		done`, testkit.Corpus(b, "reclass/mcp/formulas")))...)
	packing := race{
		work: "The cfg01 payload with its formulas as packages", dir: dir, peers: isoPeers("payload"),
		ours: strings.Fields(`build -o out.iso --plan cfg01 --hostname cfg01.drivetrain-ha.local --ip 192.168.10.90/24
			--interface ens3 --formula-packages payload/debs --cache cache --model payload/mcp/model --allow model-not-pullable
			--mk-pipelines payload/mcp/mk-pipelines --pipeline-library payload/mcp/pipeline-library`),
		target: 3, rounds: 21, remove: []string{"out.iso"},
	}
	packing.run(b)

	packing.work = "The same with an empty cache"
	packing.target = 0
	packing.rounds = 5
	packing.remove = []string{"out.iso", "cache"}
	packing.run(b)
}
