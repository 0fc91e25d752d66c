package console

import "testing"

func FuzzInstallLineIsReadBack(f *testing.F) {
	f.Add(uint8(40), "")
	f.Add(uint8(0), "the rule matches 2 disks")
	f.Add(uint8(0), "serial \"x\ncfgdrive: first boot done")
	f.Fuzz(func(t *testing.T, percent uint8, detail string) {
		line := InstallLine{InstallRefused, int(percent), OneLine(detail)}
		if got, ok := ParseInstall("[ 1.5] noise" + line.String() + "\r\n"); !ok || got != line {
			t.Errorf("%+v came back as %+v", line, got)
		}
	})
}

func TestInstallAndFirstBootLinesDiffer(t *testing.T) {
	if line, ok := Parse(InstallLine{Stage: InstallDone, Detail: "restarting"}.String()); ok {
		t.Errorf("an install passed for %+v", line)
	}
	step := Line{Number: 1, Total: 1, Step: "s", State: Warned, Detail: "cfgdrive: install failed"}
	if line, ok := ParseInstall(step.String()); ok {
		t.Errorf("a step passed for %+v", line)
	}
}
