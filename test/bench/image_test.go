//go:build bench

package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

// cloudImage is Debian 12 as a zlib qcow2, which the corpus has a script to make.
func cloudImage(b *testing.B) string {
	if os.Getenv("CFGDRIVE_CORPUS") == "" {
		b.Skip("needs CFGDRIVE_CORPUS")
	}
	image := testkit.Cache("cloud-zlib.qcow2")
	if _, err := os.Stat(image); err != nil {
		dir := b.TempDir()
		testkit.Run(b, dir, testkit.Corpus(b, "guest/make-cloud-image"), dir)
		testkit.Run(b, dir, "qemu-img", "convert", "-c", "-O", "qcow2", "cloud.qcow2", image+".part")
		testkit.Must(b, os.Rename(image+".part", image))
	}
	return image
}

// BenchmarkImage checks a drive against a cloud image. No peer does that.
func BenchmarkImage(b *testing.B) {
	image, dir := cloudImage(b), b.TempDir()
	testkit.WriteFiles(b, dir, map[string]string{
		"plan.yaml": "format: 1\nname: p\nsteps:\n- name: ssh\n  service: {name: ssh, state: started}\n",
	})
	took := race{
		work: "check --image, a zlib qcow2 of Debian 12", dir: dir,
		ours: []string{"check", "--hostname", "a", "--plan", "plan.yaml", "--image", image},
	}.run(b)
	if took >= time.Second {
		fmt.Println("check --image MISSES its target of 1 s")
	}
}
