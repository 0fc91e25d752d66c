package apt_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"maps"
	"reflect"
	"strings"
	"testing"

	"cfgdrive/seed/source/apt"
	"cfgdrive/test/aptrepo"
	"cfgdrive/test/testkit"
)

// index makes a Packages file of lines such as "a 1; Depends: b".
func index(lines ...string) (text string) {
	for _, line := range lines {
		fields := strings.Split(line, "; ")
		name, version, _ := strings.Cut(fields[0], " ")
		text += fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: all\nFilename: f\nSHA256: %064d\n", name, version, 0)
		text += strings.Join(fields[1:], "\n") + "\n\n"
	}
	return text
}

func TestChoose(t *testing.T) {
	packages, err := apt.ReadIndex("Packages", strings.NewReader(index(
		"f-a 1.9", "f-a 1.10", "f-a 1.10~rc1", "f-arm 1; Architecture: arm64",
		"pinning 1; depends: f-a (<< 1.10~)", "either 1; Depends: absent | f-a,\n absent2", "second 1; Depends: f-a | one",
		"one 1; Provides: virtual (= 2)", "two 1; Provides: plain", "three 1; Provides: plain",
		"user 1; Pre-Depends: virtual (>= 2), plain:any; Recommends: f-a", "picky 1; Depends: plain (>= 1), f-a (>= 3)",
		"loop 1; Depends: pool", "pool 1; Depends: loop", "rival 1; Breaks: f-a (>= 1.10); Conflicts: rival",
	)))
	testkit.Must(t, err)
	for words, want := range map[string]string{
		"f-*":           "f-a=1.10",
		"^f-.$":         "f-a=1.10",
		"f-a=1.9":       "f-a=1.9",
		"f-a:amd64":     "f-a=1.10",
		"f-a=2 f-arm f": "?f-a=2 ?f-arm ?f",
		"f-a pinning":   "f-a=1.9 pinning=1",
		"either":        "either=1 f-a=1.10 !absent2",
		"second one":    "one=1 second=1",
		"virtual plain": "one=1 ?plain",
		"user two":      "one=1 two=1 user=1",
		"picky":         "picky=1 !plain (>= 1) !f-a (>= 3)",
		"loop":          "loop=1 pool=1",
		"t* two-":       "three=1",
		"rival f-a":     "f-a=1.10 rival=1 xf-a (>= 1.10)",
		"rival f-a=1.9": "f-a=1.9 rival=1",
	} {
		choice := apt.Choose(packages, strings.Fields(words), "amd64")
		var got []string
		for _, p := range choice.Packages {
			got = append(got, p.Name+"="+p.Version)
		}
		for _, word := range choice.Unmatched {
			got = append(got, "?"+word)
		}
		for _, need := range choice.Unmet {
			got = append(got, "!"+need.String())
		}
		for _, need := range choice.Conflicts {
			got = append(got, "x"+need.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", words, got, want)
		}
	}
}

func TestWhatTheNodeFinds(t *testing.T) {
	formula := apt.NewFormula("/f/")
	for at, text := range map[string]string{
		"/f/reclass/service/two-words/a-b.yml": "renamed", "/f/reclass/service/x-y/lost.yml": "", "/f/reclass/service/x_y/a.yml": "own",
		"/f/reclass/service/.hidden/a.yml": "", "/f/reclass/service/x_y/README": "", "/f/env/l/meta/init.yml": "linked",
		"/f/reclass/service/l": "->../../env/l/meta", "/f/reclass/service/x_y/b.yml": "->/f/reclass/service/x_y/a.yml",
		"/f/reclass/service/loop": "->loop", "/f/env/l/init.sls": "", "/f/env/l/a/b.sls": "", "/f/env/elsewhere": "->/opt/e",
		"/srv/salt/env/prd/site/init.sls": "", "/usr/share/doc/example.sls": "",
	} {
		header := &tar.Header{Typeflag: tar.TypeReg}
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			header = &tar.Header{Typeflag: tar.TypeSymlink, Linkname: target}
		}
		testkit.Must(t, formula.Visit(at, header, strings.NewReader(text)))
	}
	want := map[string][]byte{
		"two_words/a-b.yml": []byte("renamed"), "x_y/a.yml": []byte("own"), "x_y/b.yml": []byte("own"), "l/init.yml": []byte("linked"),
	}
	if got := formula.ServiceClasses(); !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("the classes are %q", got)
	}
	for state, held := range map[string]bool{
		"l": true, "l.init": true, "l.a.b": true, "l.a.*": true, "elsewhere.any": true, "site": true,
		"l.a": false, "b": false, "a.b": false, "example": false, "else": false,
	} {
		if apt.HoldsState(formula.States(), state) != held {
			t.Errorf("%s: want held=%v", state, held)
		}
	}
}

func TestParseKey(t *testing.T) {
	first, second := aptrepo.NewSigner(t), aptrepo.NewSigner(t)
	signed := []byte(second.Files(t, aptrepo.Repository{Flat: true})["InRelease"])
	var binary, private bytes.Buffer
	testkit.Must(t, second.Serialize(&binary))
	testkit.Must(t, second.SerializePrivate(&private, nil))
	armored, both := second.Key(t), first.Key(t)+second.Key(t)
	for given, packed := range map[string]string{
		armored: armored, binary.String(): binary.String(), both: both,
		"\ufeff" + strings.ReplaceAll(armored, "\n", "\r\n"): armored,
	} {
		key, err := apt.ParseKey([]byte(given))
		testkit.Must(t, err)
		if _, err := key.VerifyInline(signed); err != nil || string(key.File) != packed {
			t.Errorf("%.50q is packed as %.50q, and verifies with %v", given, key.File, err)
		}
	}
	for given, want := range map[string]string{
		"": "not an OpenPGP public key", "<html>": "not an OpenPGP public key", armored[:len(armored)-40]: "damaged",
		private.String(): "private key", binary.String() + private.String(): "private key",
		armored + "-----BEGIN PGP PRIVATE KEY BLOCK-----": "private key", "\x00\x00\x00\x20\x01\x01\x00\x02KBXf": "key stores",
	} {
		if _, err := apt.ParseKey([]byte(given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %s", given, err, want)
		}
	}
}

func readDeb(data string) (apt.Package, error) {
	return apt.ReadDeb(strings.NewReader(data), func(string, *tar.Header, io.Reader) error { return nil })
}

func TestADamagedPackageIsRefused(t *testing.T) {
	deb := aptrepo.Package{Name: "a", Version: "1"}.Deb(t)
	_, err := readDeb(deb)
	testkit.Must(t, err)
	damaged := []string{deb[:len(deb)-8] + "12345678", strings.Replace(deb, "4         `", "-60       `", 1)}
	for length := range len(deb) - 1 { // The last byte may be padding.
		damaged = append(damaged, deb[:length])
	}
	for _, p := range []aptrepo.Package{
		{Name: "../a", Version: "1"}, {Name: "a", Version: "1/2"}, {Name: "a"}, {Name: "a", Version: "1", Fields: "Depends: b (>= 1"},
	} {
		damaged = append(damaged, p.Deb(t))
	}
	for _, data := range damaged {
		if _, err := readDeb(data); err == nil {
			t.Errorf("%q passes", data)
		}
	}
}

func FuzzDeb(f *testing.F) {
	f.Add(aptrepo.Package{Name: "a", Version: "1", Files: map[string]string{"reclass/service/a/b.yml": "c"}}.Deb(f))
	f.Fuzz(func(t *testing.T, data string) {
		formula := apt.NewFormula("/usr/share/salt-formulas")
		p, err := apt.ReadDeb(strings.NewReader(data), formula.Visit)
		if err == nil && strings.ContainsAny(p.FileName(), "/\n ") {
			t.Errorf("its name is %q", p.FileName())
		}
		for name := range formula.ServiceClasses() {
			if strings.Contains("/"+name, "/../") {
				t.Errorf("a class is at %q", name)
			}
		}
	})
}

// FuzzIndex holds what is chosen from any index to be written as it was read.
func FuzzIndex(f *testing.F) {
	f.Add(index("a 1; Depends: b (<< 2) | c:any [amd64]; Description: x\n y", "b 1; Provides: c (= 1)", "b 2; Breaks: a"), "a* b=1")
	f.Fuzz(func(t *testing.T, text, words string) {
		packages, _ := apt.ReadIndex("Packages", strings.NewReader(text))
		for _, p := range apt.Choose(packages, strings.Fields(words), "amd64").Packages {
			written, _ := apt.WriteIndex([]apt.Package{p})
			again, err := apt.ReadIndex("Packages", bytes.NewReader(written))
			p.File = "./" + p.FileName()
			if err != nil || !reflect.DeepEqual(again, []apt.Package{p}) {
				t.Errorf("%+v became %+v, %v", p, again, err)
			}
		}
	})
}

func FuzzKey(f *testing.F) {
	f.Add(aptrepo.NewSigner(f).Key(f))
	f.Fuzz(func(t *testing.T, text string) {
		key, err := apt.ParseKey([]byte(text))
		if err != nil {
			return
		}
		if _, err := apt.ParseKey(key.File); err != nil {
			t.Errorf("what is packed is no key: %v", err)
		}
	})
}
