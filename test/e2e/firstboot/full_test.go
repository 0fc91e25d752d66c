//go:build e2e && full

package firstboot

import (
	"encoding/json"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestConfig2ISO(t *testing.T) { bootstrap(t, "", "config-2", "iso") }
func TestNoCloudFAT(t *testing.T) { bootstrap(t, "", "nocloud", "vfat") }

func TestOldestAndNewestCloudInit(t *testing.T) {
	t.Parallel()
	for suite, layout := range map[string]string{"bullseye": "config-2", "trixie": "nocloud"} {
		other := map[string]string{"config-2": "nocloud", "nocloud": "config-2"}[layout]
		t.Run(suite+"/"+layout, func(t *testing.T) { bootstrap(t, suite, layout, "iso") })
		t.Run(suite+"/power cut with "+other, func(t *testing.T) { powerCut(t, suite, other) })
		t.Run(suite+"/lost drive with "+other, func(t *testing.T) { relaunch(t, suite, other, true) })
		t.Run(suite+"/failure", func(t *testing.T) { failure(t, suite) })
	}
}

func TestANewDriveAfterALostOne(t *testing.T) { relaunch(t, "", "config-2", true) }

// The attached drive has no model: the plan fetches the whole one from `cfgdrive serve`.
func TestDriveFromServe(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	serve := exec.CommandContext(t.Context(), filepath.Join(testkit.Bin(t), "cfgdrive"), "serve", "--json", n.build(t))
	printed, err := serve.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, serve.Start())
	var offered struct {
		Drives []struct {
			SeedURL  string `json:"seed_url"`
			ImageURL string `json:"image_url"`
		}
	}
	testkit.Must(t, json.NewDecoder(printed).Decode(&offered))
	address, err := url.Parse(offered.Drives[0].ImageURL)
	testkit.Must(t, err)
	port, err := strconv.Atoi(address.Port())
	testkit.Must(t, err)
	address.Host = "192.0.2.100:80"

	withoutContent, _, _ := strings.Cut(nodeSpec, "model: model")
	testkit.WriteFiles(t, n.dir, map[string]string{"small.yaml": withoutContent})
	testkit.Cfgdrive(t, n.dir, "build", "small.yaml", "-o", "small.img", "--format", "vfat",
		"--env", "CFG_BOOTSTRAP_DRIVE_URL="+address.String())
	boot := n.boot(t)
	boot.NICs[1].Reach = map[string]int{address.Host: port}
	boot.Drives = []guest.Drive{{Path: filepath.Join(n.dir, "small.img"), Disk: true}}
	boot.Check = unlessFailed + "await_boot 2\n" + finishedFacts
	got := guest.Run(t, boot)
	n.wantFinished(t, got)
	got.Want(t, "states", strings.Join(states, "\n"))
}
