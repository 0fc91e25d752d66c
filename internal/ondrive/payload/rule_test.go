package payload

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

var disks = []Disk{
	{[]string{"/dev/sda", "/dev/disk/by-path/pci-0000:00:17.0-ata-1"}, 480e9, "Samsung SSD 860", "S3Z9NB0K", "naa.5002538e"},
	{[]string{"/dev/sdb"}, 400e9, "Samsung SSD 860", "S3Z9", ""},
	{[]string{"/dev/nvme0n1"}, 2 << 40, "PM983 [A/B]", "", "eui.0025"},
	{[]string{"/dev/vda", "/dev/disk/by-path/pci-0000:00:05.0"}, 8 << 30, "", "", ""},
}

func TestRuleMatches(t *testing.T) {
	for text, want := range map[string]string{
		"serial=S3Z9": "[1]", "serial=s3z9*": "[0 1]", "serial=S3": "[]", "serial=*": "[0 1]", " Serial = S3Z9 ": "[1]",
		"wwn=0x5002538E": "[0]", "wwn=eui.0025": "[2]", "model=Samsung_SSD_860": "[0 1]", "model=PM983 [A/B]": "[2]",
		"path=/dev/sdb": "[1]", "path=sdb": "[1]", "path=/dev/disk/by-path/pci-*-ata-1": "[0]",
		"size>=400G": "[0 2]", "size>=400GB": "[0 1 2]", "size >= 1.5 TiB": "[2]", "model=Samsung*,size>=400G": "[0]",
		"only": "[]", "only,serial=S3Z9": "[]",
	} {
		rule, err := ParseRule(text)
		testkit.Must(t, err)
		if got := fmt.Sprint(rule.Match(disks)); got != want {
			t.Errorf("%s matches %s, want %s", text, got, want)
		}
	}
}

func TestRuleMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"": "not a term", "only,": "not a term", "size=4G": "not a term", "size>4G": "not a term", "only=no": "not a term",
		"/dev/sda": "write path=/dev/sda", "serial=": "no value", "serial": "no value", "size>=400": "not a size",
		"size>=G": "not a size", "size>=99999999T": "not a size", "serial=a,serial=b": "twice",
		"path=/dev/disk/by-id/ata-X": "use serial=",
	} {
		if _, err := ParseRule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRuleForTakesTheMostLastingName(t *testing.T) {
	twins := append(slices.Clone(disks), Disk{Paths: []string{"/dev/sdc"}, Serial: "S3Z9"})
	for i, want := range []string{
		"serial=S3Z9NB0K", "path=/dev/sdb", "wwn=eui.0025", "path=/dev/disk/by-path/pci-0000:00:05.0", "path=/dev/sdc",
	} {
		if got := RuleFor(twins, i); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFormatSize(t *testing.T) {
	for size, want := range map[int64]string{480103981056: "447.1G", 8 << 30: "8G", 1<<30 - 1: "1023.9M", 4e12: "3.6T"} {
		if got := FormatSize(size); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzRule(f *testing.F) {
	for _, text := range []string{"serial=S3*,size>=1.5T", "only", "wwn=0x 0x0", "model=a [b,wwn=0x1,path=/dev/sd?", `a\,b`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := ParseRule(text); err == nil && len(rule.Match([]Disk{rule.Example(1)})) != 1 {
			t.Errorf("%q does not match %+v", text, rule.Example(1))
		}
		// Whatever a disk calls itself, the rule that is offered for it picks it.
		all := append(slices.Clone(disks), Disk{Paths: []string{"/dev/sdz"}, Serial: text})
		rule, err := ParseRule(RuleFor(all, len(disks)))
		if err != nil || !slices.Equal(rule.Match(all), []int{len(disks)}) {
			t.Errorf("%q: %v", RuleFor(all, len(disks)), err)
		}
	})
}
