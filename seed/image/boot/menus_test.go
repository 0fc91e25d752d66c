package boot

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
	"cfgdrive/test/trees"
)

// In each menu, @ marks where the argument belongs.
func TestArgumentsGoWhereTheKernelSeesThem(t *testing.T) {
	for _, c := range []struct{ name, menu string }{
		{"grub.cfg", "menuentry \"Try\" {\n\tlinux\t/casper/vmlinuz@  --- quiet\n\tinitrd /casper/initrd\n}\n"},
		{"grub.cfg", "menuentry 'a { b' { linuxefi ($root)/vmlinuz ro@; initrdefi /i }\r\n"},
		{"grub.cfg",
			"linux /vmlinuz iso=${iso_path} \\\n  x=\"a;b # c\"@ # comment\n# linux /old\nlinux16 /memtest86+.bin"},
		{"grub.cfg",
			"if [ x ]; then $linux /vmlinuz@; else linux /b@\r\nfi\necho linux /c\nmenuentry x --class linux --class os {\n}"},
		{"preseed.cfg", "d-i base-installer/kernel/image string linux-generic\n"},
		{"isolinux.cfg",
			"LABEL live\n  KERNEL /vmlinuz\n  APPEND initrd=/i@ -- quiet\r\nlabel hdt\n  com32 hdt.c32\n  append modules=x\nlabel hd\n  localboot 0x80\n"},
		{"txt.cfg",
			"append ro@\nlabel a\n  linux /vmlinuz-6.1.0\nlabel b\n  text help\n  append this\n  endtext\n  kernel memdisk\n  append floppy\n"},
		{"loader/entries/a.conf", "title A\nlinux /vmlinuz\noptions a\noptions b@\n"},
		{"loader/entries/shell.conf", "title Shell\nefi /shell.efi\n"},
	} {
		menu := strings.ReplaceAll(c.menu, "@", "")
		got, count := dialectOf(c.name, menu).addArgs(menu, []string{"new"})
		if want := strings.ReplaceAll(c.menu, "@", " new"); got != want || count != strings.Count(c.menu, "@") {
			t.Errorf("%d entries in\n%s\nwant\n%s", count, got, want)
		}
	}
}

func TestEntriesWithoutArguments(t *testing.T) {
	got, _ := syslinux.addArgs("label a\n  kernel /vmlinuz\n  initrd /i\n", []string{"new"})
	if got != "label a\n  kernel /vmlinuz\n  append new\n  initrd /i\n" {
		t.Error(got)
	}
	if got, _ := loaderEntry.addArgs("linux /vmlinuz\n", []string{"new"}); got != "linux /vmlinuz\noptions new\n" {
		t.Error(got)
	}
}

func TestArgumentsStayText(t *testing.T) {
	var problems diag.List
	args := ParseKernelArgs([]string{"a  ds=nocloud;s=/x/", `b="c d" $e #f`}, &problems)
	got, _ := grub.addArgs("linux /v", args)
	if got != `linux /v a 'ds=nocloud;s=/x/' 'b=c d' '$e' '#f'` || len(problems) > 0 {
		t.Error(got, problems)
	}
	for _, bad := range []string{"a\nlinux /evil", `a\;b`, "it's", `a="b`, " ", strings.Repeat("a", 2000)} {
		ParseKernelArgs([]string{bad}, &problems)
		if !problems.Failed() {
			t.Errorf("%q passed", bad)
		}
		problems = nil
	}
}

func TestOldLabelIsMended(t *testing.T) {
	for menu, want := range map[string]string{
		`linux /v root=live:CDLABEL=My\x20Live rd.live.image`:        `linux /v root=live:CDLABEL=cidata rd.live.image`,
		`append inst.ks=hd:LABEL=My\x20Live:/ks.cfg`:                 `append inst.ks=hd:LABEL=cidata:/ks.cfg`,
		`linux /v live-media=/dev/disk/by-label/My\\x20Live`:         `linux /v live-media=/dev/disk/by-label/cidata`,
		`search --no-floppy --set=root -l 'My Live'`:                 `search --no-floppy --set=root -l 'cidata'`,
		"search.fs_label \"My Live\" root\r\n":                       "search.fs_label \"cidata\" root\r\n",
		`set isolabel="My Live"`:                                     `set isolabel="cidata"`,
		"menuentry 'My Live' {\nmenu label My Live\n# LABEL=My Live": "",
		`root=LABEL=My\x20Live2 search --file /My Live/x`:            "",
	} {
		if got, doubt := newRelabeler("cidata", "My Live").mend(menu); got != cmp.Or(want, menu) || doubt != "" {
			t.Errorf("%s became %s, doubt %q", menu, got, doubt)
		}
	}
	got, doubt := newRelabeler("cidata", "live").mend("linux /live/v boot=live from=live")
	if doubt != "from=live" || strings.Contains(got, "cidata") {
		t.Errorf("%s, doubt %q", got, doubt)
	}
}

func TestLabelInsideAnInitrd(t *testing.T) {
	member := func(text string) string {
		header := fmt.Sprintf("070701%048d%08x%032d%08x%08d", 0, len(text), 0, 2, 0)
		padding := strings.Repeat("\x00", -len(text)&3)
		return header + "a\x00" + text + padding
	}
	packers := map[string]func(io.Writer) (io.WriteCloser, error){
		"gzip": func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
		"xz":   func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) },
		"zstd": func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) },
	}
	for name, packer := range packers {
		for text, want := range map[string]string{"mount /dev/disk/by-label/LIVE /iso\n": "LIVE", "echo LIVE LABEL=LIVELY\n": ""} {
			initrd := bytes.NewBufferString(member("microcode") + strings.Repeat("\x00", 300))
			packed, err := packer(initrd)
			testkit.Must(t, err)
			_, err = io.WriteString(packed, member(strings.Repeat("x", 65400)+"\n"+text+string(trees.Noise(1, 400))))
			testkit.Must(t, err)
			testkit.Must(t, packed.Close())
			if got := newRelabeler("cidata", "LIVE").findInInitrd(bufio.NewReader(initrd)); got != want {
				t.Errorf("%s with %q: found %q", name, text, got)
			}
		}
	}
}

func FuzzMenus(f *testing.F) {
	f.Add("menuentry a { linux /v \\\n 'x' \"y --- }\nlabel LIVE\nkernel\nappend LABEL=LIVE\n")
	f.Fuzz(func(t *testing.T, menu string) {
		for _, kind := range []dialect{grub, syslinux, loaderEntry} {
			got, count := kind.addArgs(menu, []string{"\x01"})
			if strings.Count(got, "\x01") != strings.Count(menu, "\x01")+count {
				t.Errorf("%d entries in %q", count, got)
			}
		}
		if got, _ := newRelabeler("DEAD", "LIVE").mend(menu); len(got) != len(menu) {
			t.Errorf("became %q", got)
		}
	})
}
