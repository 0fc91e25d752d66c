//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// raceSealing seals dir/payload. The peer leaves the same on its drive: the agent in the clear, and the rest encrypted.
func raceSealing(b *testing.B, work, dir, flags string, rounds int) {
	b.Helper()
	testkit.Run(b, dir, shell(`age-keygen | age-keygen -y >recipient
		mkdir -p stage; cp `+filepath.Join(testkit.Bin(b), "cfgdrive-agent")+` stage`)...)
	race{
		work: work, dir: dir, target: 2, rounds: rounds, remove: []string{"out.iso", "stage/sealed.tar.age"},
		ours: strings.Fields("build -o out.iso --seal-to recipient " + flags),
		peers: []peer{{"tar, age, genisoimage, openssl, sync", shell(`tar -C payload -c . | age -R recipient -o stage/sealed.tar.age
			genisoimage -quiet -r -J -V config-2 -o out.iso stage; openssl dgst -sha256 out.iso; sync out.iso`)}},
	}.run(b)
}

func BenchmarkSealCfg01(b *testing.B) {
	dir := b.TempDir()
	cfg01Payload(b, dir)
	const flags = `--hostname cfg01.drivetrain-ha.local --ip 192.0.2.15/24 --interface ens3 --plan cfg01
		--model payload/mcp/model --mk-pipelines payload/mcp/mk-pipelines --pipeline-library payload/mcp/pipeline-library`
	raceSealing(b, "Sealing the real cfg01 payload, packing only", dir, flags+" --no-model-check", 21)
	raceSealing(b, "The same with the model check", dir, flags+" --allow model-not-pullable", 21)
}

func BenchmarkSealLargeFiles(b *testing.B) {
	for work, count := range map[string]byte{"Sealing 1 GiB in 4 files": 4, "Sealing 1 GiB in one file": 1} {
		dir := b.TempDir()
		for i := range count {
			writeRandom(b, filepath.Join(dir, "payload", fmt.Sprint("image", i)), 1<<30/int64(count), i)
		}
		testkit.WriteFiles(b, dir, map[string]string{"plan.yaml": `steps: [{name: look, run: [ls, "{{ drive }}/tree"]}]`})
		raceSealing(b, work, dir, "--hostname bench --plan plan.yaml --add payload:tree", 3)
	}
}
