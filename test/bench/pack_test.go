//go:build bench

package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

func isoPeers(tree string) []peer {
	options := []string{"-quiet", "-r", "-J", "-V", "config-2", "-o", "out.iso", tree}
	return []peer{
		{"genisoimage", append([]string{"genisoimage"}, options...)},
		{"xorriso", append([]string{"xorriso", "-as", "mkisofs"}, options...)},
	}
}

func writeRandom(b *testing.B, path string, size int64, seed byte) {
	b.Helper()
	testkit.Must(b, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	testkit.Must(b, err)
	defer file.Close()
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{seed}), size)
	testkit.Must(b, err)
}

// cfg01Payload lays out the corpus's real model and two 3 MB git mirrors as dir/payload/mcp.
func cfg01Payload(b *testing.B, dir string) {
	b.Helper()
	testkit.Run(b, dir, testkit.Corpus(b, "reclass/mcp/assemble"), "payload/mcp/model")
	for i, name := range []string{"mk-pipelines", "pipeline-library"} {
		writeRandom(b, filepath.Join(dir, name, "history"), 3_000_000, byte(i))
		testkit.Run(b, dir, shell(fmt.Sprintf(`git -C %[1]s init -q; git -C %[1]s add .
			git -C %[1]s -c user.name=bench -c user.email=bench@example.org commit -qm history
			git clone -q --mirror --no-local %[1]s payload/mcp/%[1]s`, name))...)
	}
}

func BenchmarkPackCfg01(b *testing.B) {
	dir := b.TempDir()
	cfg01Payload(b, dir)
	ours := strings.Fields(`build -o out.iso --hostname cfg01.drivetrain-ha.local --ip 192.0.2.15/24 --interface ens3
		--model payload/mcp/model --mk-pipelines payload/mcp/mk-pipelines --pipeline-library payload/mcp/pipeline-library`)
	packing := race{
		work: "Real cfg01 payload, packing only", dir: dir, ours: ours, peers: isoPeers("payload"),
		target: 4, rounds: 21, remove: []string{"out.iso"},
	}
	packing.run(b)

	testkit.Run(b, dir, "cp", filepath.Join(testkit.Bin(b), "cfgdrive-agent"), "payload")
	packing.work = "The same with the agent and the model check"
	packing.ours = append(ours, "--plan", "cfg01", "--allow", "model-not-pullable") // The payload has no .git.
	packing.target = 3
	packing.run(b)
}

func smallFiles(b *testing.B, dir string, count, perFolder int) {
	b.Helper()
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	files := map[string]string{}
	for i := range count {
		data := make([]byte, 100+random.IntN(3000))
		_, _ = source.Read(data)
		files[fmt.Sprintf("tree/folder-%d/%x-file.yml", i/perFolder, random.Uint64())] = string(data)
	}
	testkit.WriteFiles(b, dir, files)
}

// largeFiles makes four files that have the size together.
func largeFiles(b *testing.B, dir string, size int64) {
	b.Helper()
	for i := range byte(4) {
		writeRandom(b, filepath.Join(dir, "tree", fmt.Sprint("image", i)), size/4, i)
	}
}

var packTree = strings.Fields("build -o out.iso --hostname bench --add tree:tree")

func BenchmarkPackSmallFiles(b *testing.B) {
	for _, c := range []struct {
		work             string
		count, perFolder int
		target           float64
	}{
		{"5,000 small files", 5_000, 100, 0},
		{"50,000 small files", 50_000, 100, 4},
		{"50,000 small files in one folder", 50_000, 50_000, 4},
	} {
		dir := b.TempDir()
		smallFiles(b, dir, c.count, c.perFolder)
		race{work: c.work, dir: dir, ours: packTree, peers: isoPeers("tree"), target: c.target, rounds: 5, remove: []string{"out.iso"}}.run(b)
	}
}

func BenchmarkPackLargeFiles(b *testing.B) {
	for work, size := range map[string]int64{"100 MiB in 4 files": 100 << 20, "1 GiB in 4 files": 1 << 30} {
		dir := b.TempDir()
		largeFiles(b, dir, size)
		race{work: work, dir: dir, ours: packTree, target: 2, rounds: 5, remove: []string{"out.iso"}, peers: []peer{
			{"genisoimage, openssl, sync", shell("genisoimage -quiet -r -J -o out.iso tree; openssl dgst -sha256 out.iso; sync out.iso")},
		}}.run(b)
	}
}

func BenchmarkPackFleet(b *testing.B) {
	for _, count := range []int{50, 500} {
		dir := b.TempDir()
		spec := "layout: nocloud\nuser-data: user-data\ninterface: ens3\noutput: out/\ndrives:\n"
		for i := range count {
			spec += fmt.Sprintf("- {hostname: node%d, ip: 198.18.%d.%d/16}\n", i, 1+i/250, 1+i%250)
		}
		testkit.WriteFiles(b, dir, map[string]string{"drive.yaml": spec, "user-data": "#cloud-config\npackages: [git]\nruncmd: [date]\n"})
		loop := fmt.Sprintf(`mkdir out; for i in $(seq %d); do cloud-localds -H node$i out/node$i.iso user-data; done`, count)
		race{
			work: fmt.Sprint(count, " per-node drives"), dir: dir, ours: []string{"build", "drive.yaml"},
			peers: []peer{{"a loop of cloud-localds", shell(loop)}}, target: 20, rounds: 3, remove: []string{"out"},
		}.run(b)
	}
}
