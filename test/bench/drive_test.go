//go:build bench

package bench

import (
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// raceReaders times extract and verify on a drive of dir/tree. Our extract checks every
// hash, so it also runs beside peers that do less, with bareTarget as the aim.
func raceReaders(b *testing.B, dir, what string, bareTarget float64, rounds int) {
	b.Helper()
	testkit.Cfgdrive(b, dir, packTree...)
	testkit.Run(b, dir, shell("find tree -type f -exec sha256sum {} + >sums; xorriso -md5 on -outdev sums.iso -map tree /tree")...)
	extract, verify := []string{"extract", "out.iso", "out"}, []string{"verify", "out.iso"}
	checking := peer{"bsdtar, sha256sum -c", shell("mkdir out; cd out; bsdtar -xf ../out.iso; sha256sum --quiet -c ../sums")}
	for _, r := range []race{
		{work: "extract, " + what, ours: extract, target: 2, peers: []peer{
			checking, {"xorriso with MD5", strings.Fields("xorriso -md5 on -osirrox on -indev sums.iso -extract / out")},
		}},
		{work: "The same beside peers that check no hash", ours: extract, target: bareTarget, peers: []peer{
			{"bsdtar", shell("mkdir out; exec bsdtar -xf out.iso -C out")},
			{"xorriso", strings.Fields("xorriso -osirrox on -indev out.iso -extract / out")},
		}},
		{work: "verify, " + what, ours: verify, target: 2, peers: []peer{
			checking, {"xorriso with MD5", strings.Fields("xorriso -md5 on -indev sums.iso -check_md5_r FAILURE /")},
		}},
		{work: "The same beside one hash of all the data, which names no file", ours: verify, peers: []peer{
			{"bsdtar into sha256sum", shell("bsdtar -xOf out.iso | sha256sum")},
		}},
	} {
		r.dir = dir
		r.rounds = rounds
		r.remove = []string{"out"}
		r.run(b)
	}
}

func BenchmarkReadCfg01(b *testing.B) {
	dir := b.TempDir()
	cfg01Payload(b, dir)
	testkit.Run(b, dir, "mv", "payload", "tree")
	raceReaders(b, dir, "real cfg01 payload", 2, 11)
}

func BenchmarkReadSmallFiles(b *testing.B) {
	dir := b.TempDir()
	smallFiles(b, dir, 20_000, 100)
	raceReaders(b, dir, "20,000 small files", 2, 5)
}

func BenchmarkReadLargeFiles(b *testing.B) {
	dir := b.TempDir()
	largeFiles(b, dir, 256<<20)
	raceReaders(b, dir, "256 MiB in 4 files", 0, 5)
}
