package progress

import (
	"strings"
	"testing"
	"time"
)

func TestMeterDrawsOneLineAndErasesIt(t *testing.T) {
	var out strings.Builder
	m := start(&out, "checking", time.Hour)
	m.Stage("writing", 3<<20)
	m.Add(1 << 20)
	m.draw()
	m.Stop()
	m.draw()
	if got := out.String(); !strings.HasPrefix(got, eraseLine+"writing: 33% of 3.0 MiB") || !strings.HasSuffix(got, eraseLine) {
		t.Errorf("got %q", got)
	}
}

func TestMeterCountsBytesWhereTheTotalIsUnknown(t *testing.T) {
	var out strings.Builder
	m := start(&out, "packing", time.Hour)
	defer m.Stop()
	m.draw()
	m.Add(5 << 20)
	m.draw()
	if got := out.String(); got != eraseLine+"packing ..."+eraseLine+"packing: 5.0 MiB" {
		t.Errorf("got %q", got)
	}
}
