package install

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"cfgdrive/internal/firstboot/console"
)

func TestUEFIIsAskedForTheDiskOncePerBootOfIt(t *testing.T) {
	r := newRig(t, "gpt", "only")
	r.addDisk("sda", "A1", blank())
	variables := map[string]string{"Boot0000": "cd", "Boot0001": "net", "Boot000A": "", "BootOrder": "\x01\x00\x00\x00"}
	for name, value := range variables {
		r.put(map[string]string{variablesFolder + "/" + name + globalVariable: keptAndVisible + value})
	}
	firmware := Machine{Root: r.root}
	r.expect(r.boot(nil), console.InstallDone)
	// Partition 15, its first sector, its sectors and its GUID.
	const partition = "04012a00" + "0f000000" + "000c000000000000" + "0004000000000000" +
		"aaaaaaaa000000408000000000000015" + "0202"
	if entry := hex.EncodeToString(firmware.variable("Boot0002")); !strings.Contains(entry, "0000"+partition+"0404") {
		t.Errorf("the entry is %s", entry)
	}

	r.expect(r.boot(nil), console.InstallSkipped, "Take the medium out")
	if r.restarts != 0 {
		t.Error("it restarts into a disk that did not start")
	}

	booted := r.disk("sda")
	booted[2*mib+1024+52]++ // ext4's count of mounts
	r.addDisk("sda", "A1", booted)
	r.expect(r.boot(nil), console.InstallSkipped, "Restarting from it")
	order, next := firmware.variable("BootOrder"), firmware.variable("BootNext")
	if r.restarts != 1 || !bytes.Equal(order, []byte{1, 0, 0, 0, 2, 0}) || !bytes.Equal(next, []byte{2, 0}) {
		t.Errorf("%d restarts, the order %x, and next %x", r.restarts, order, next)
	}
}
