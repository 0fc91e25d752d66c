package source

import (
	"strings"
	"testing"

	"cfgdrive/internal/download/archive"
)

func TestAddresses(t *testing.T) {
	for written, want := range map[string]address{
		"./git@host:x":     {url: "/site/git@host:x"},
		"a:b":              {url: "/site/a:b"},
		"git::../m?ref=v1": {kind: repository, url: "/m", ref: "v1"},
		"git@host:team/m.git//a/b/?ref=v1.0+site": {kind: repository, url: "git@host:team/m.git", subdir: "a/b", ref: "v1.0+site"},
		"git::alias:m":                           {kind: repository, url: "alias:m"},
		"ssh://me@host:29418/m":                  {kind: repository, url: "ssh://me@host:29418/m"},
		"HTTPS://me:pw@host/m.git/":              {kind: repository, url: "https://host/m.git"},
		"https://host/m?ref=release%2F1":         {kind: repository, url: "https://host/m", ref: "release/1"},
		"github.com/team/m//a?ref=v1":            {kind: repository, url: "https://github.com/team/m.git", subdir: "a", ref: "v1"},
		"https://host/m.tar.gz//m-1?checksum=ab": {kind: singleFile, url: "https://host/m.tar.gz", subdir: "m-1", archive: "tar.gz"},
		"https://host/p@1/a.bin":                 {kind: singleFile, url: "https://host/p@1/a.bin"},
		"https://host/a.zip?ref=main":            {kind: singleFile, url: "https://host/a.zip", archive: "zip"},
		"https://host/a.zip#sha":                 {kind: singleFile, url: "https://host/a.zip", archive: "zip"},
		"http::https://host/raw?ref=main":        {kind: singleFile, url: "https://host/raw"},
	} {
		got, err := parse(Request{Address: written, Dir: "/site", Use: Files})
		got = (address{kind: got.kind, url: got.url, subdir: got.subdir, ref: got.ref, archive: got.archive})
		if err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", written, got, err, want)
		}
	}
	got, _ := parse(Request{Address: "https://host/team/model", Use: Checkout})
	equal(t, got.kind, repository)
}

func TestBadAddresses(t *testing.T) {
	for written, want := range map[string]string{
		"s3::https://host/bucket":            "cannot fetch this kind",
		"ftp://me:s3cr3t@host/a.tar":         "cannot fetch this kind",
		"https://me:s3cr3t/x@host/m.git":     "%2F",
		"https://me:s3cr3t?x@host/m.git":     "%3F",
		"https://me:1?s3cr3t@host/m.git":     "%3F",
		"https://me:#s3cr3t@host/m.git":      "%23",
		"https://me:s3cr3t//x@host/m.git":    "%2F",
		"https://me:s3cr3t%@host/m.git":      "%25",
		"ssh://git@host:team/m.git":          "a port is a number",
		"https://me:1/x#s3cr3t@host/m.git":   "%23",
		"git::--upload-pack=x":               "not an address",
		"git::https://host/m?ref=--x":        "ref must name",
		"git::https://host/m?ref=":           "ref must name",
		"git::https://host/m?rev=v1":         `no option "rev"`,
		"git::https://host/m?depth=all":      "depth",
		"git::https://host/m#v1":             "?ref=",
		"git::https://host/m//../x":          "inside the source",
		"git::https://host/m//sub":           "whole repository",
		"https://host/m?archive=rar":         "unknown archive format",
		"https://host/m.gz":                  "a folder is needed",
		"http::https://host/folder/?token=1": "names no file",
	} {
		_, err := parse(Request{Address: written, Use: Mirror})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: got %v, want %q", written, err, want)
		}
	}
}

func TestSplitAdd(t *testing.T) {
	for _, source := range []string{
		"./images", "git@host:team/m.git", "git@host:tools", "me@host:m.git?ref=v1", "git::alias:m", "git::./m",
		"git::ssh://git@host:22/m.git//a?ref=v1", "https://me:pw@host:8443/a.tgz", "http://[2001:db8::1]:80/a", "https://me:p/w@host/a",
		"https://host/a?checksum=sha256:abcd", "https://host/a?checksum=file:https://me:pw@host:8443/SUMS",
		"file:///srv/a", "icon@2x.png", "https://host/a?token=x&expires=10:30:00Z&archive=zip",
	} {
		for _, dest := range []string{"", "extra/a", "8080/x", "/abs"} {
			gotSource, gotDest := SplitAdd(strings.TrimSuffix(source+":"+dest, ":"))
			equal(t, gotSource+" to "+gotDest, source+" to "+dest)
		}
	}
}

func TestRedact(t *testing.T) {
	for written, want := range map[string]string{
		"git::https://me:p%40w@host/m.git?ref=v1":                  "git::https://host/m.git?ref=v1",
		"https://TOKEN@host/m@1":                                   "https://host/m@1",
		"https://me@corp:pw@host/m":                                "https://host/m",
		"ssh://git:pw@host/m":                                      "ssh://git@host/m",
		"git@host:m.git?sshkey=AAAA&ref=v1":                        "git@host:m.git?ref=v1",
		"https://host/a?X-Amz-Signature=1&private_token=2":         "https://host/a",
		"https://host/a?code=abc":                                  "https://host/a?code=~" + digest("abc")[:8],
		"https://host/a?checksum=file:https://me:pw@host/S?sig=1a": "https://host/a?checksum=file:https://host/S",
		"./a?b=c": "./a?b=c",
	} {
		equal(t, Redact(written), want)
	}
}

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{
		"git::https://me:pw@host/m.git//a?ref=v1:x", "git@host:m",
		"https://h/a.tgz?checksum=file:http://h/S", "gitlab.com/a",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		if source, dest := SplitAdd(written); source != written && source+":"+dest != written {
			t.Errorf("split into %q and %q", source, dest)
		}
		a, err := parse(Request{Address: written, Dir: "/site", Use: Files})
		if err != nil || a.kind == local {
			return
		}
		if fileName(a.name) == "" || !archive.IsInside(a.subdir) || strings.HasPrefix(a.url, "-") || a.onDrive() == "" {
			t.Errorf("accepted as %+v", a)
		}
	})
}
