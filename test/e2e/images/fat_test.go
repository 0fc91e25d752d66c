//go:build e2e

package images

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"cfgdrive/seed/image/fat"
	"cfgdrive/seed/tree"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

func writeFAT(t *testing.T, root *tree.Entry, label string) string {
	t.Helper()
	return trees.Image(t, func(image io.WriterAt) (int64, error) {
		return fat.Write(t.Context(), image, root, fat.Options{Label: label, Epoch: tree.DefaultEpoch})
	})
}

// soundFAT also wants the number of bits that fsck finds in the table.
func soundFAT(t *testing.T, root *tree.Entry, bits int) {
	t.Helper()
	image := writeFAT(t, root, "config-2")
	// fsck exits with 1 if it would change anything.
	report := testkit.Run(t, "", "fsck.vfat", "-nvV", image)
	if !strings.Contains(report, fmt.Sprintf("%d bit entries", bits)) {
		t.Fatalf("not FAT%d:\n%s", bits, report)
	}
	trees.Same(t, unpack(t, image, `mcopy -s -i "$0" ::/ .`).Bare(), trees.List(t, root).Bare())
	trees.Same(t, unpack(t, image, `7zz x "$0"`).Bare(), trees.List(t, root).Bare())
}

// mtools cuts paths short at 1,000 bytes or so, and knows no character past U+FFFF.
var mtoolsRules = trees.Rules{Letters: "abAB01._- ~;+é日", NameBytes: 200, LinkBytes: 50, Depth: 20, FoldedCase: true}

func TestFATReaders(t *testing.T) {
	for seed := range uint64(seeds) {
		soundFAT(t, trees.Random(seed, mtoolsRules), 12)
	}
}

func TestEveryWidthOfFAT(t *testing.T) {
	for size, bits := range map[int]int{2_040_000: 12, 2_060_000: 16, 33_400_000: 16, 33_600_000: 16} {
		soundFAT(t, trees.Of(t, map[string]string{"folder/large": string(trees.Noise(1, size)), "last": "text"}), bits)
	}
	// Only a very wide root or 256 MiB of data take FAT32.
	root := trees.Random(1, mtoolsRules)
	for i := range 1000 {
		root, _ = root.With(fmt.Sprintf("%0220d", i), tree.NewFile(0o644, fmt.Append(nil, i)))
	}
	soundFAT(t, root, 32)
}
