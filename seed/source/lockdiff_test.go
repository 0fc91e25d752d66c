package source

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"cfgdrive/internal/diag"
	"cfgdrive/test/testkit"
)

func TestLockShowsOldAndNewPins(t *testing.T) {
	mirror := func(next string) Pin {
		return Pin{Address: "m", Use: Mirror, Commit: "1", Branch: "main", Refs: files{heads + "main": "1", heads + "next": next}}
	}
	relock := Relock{
		Previous: []Pin{{Address: "gone", SHA256: "9"}, {Address: "moved", Commit: "1"}, {Address: "same", Commit: "1"}, mirror("2")},
		Pins:     []Pin{{Address: "added", Commit: "3"}, {Address: "moved", Commit: "2"}, {Address: "same", Commit: "1"}, mirror("3")},
	}
	equal(t, strings.Join(relock.Lines(), "\n"), `added at 3, new
moved at 2, was 1
same at 1
m at 1
  refs/heads/next: 2 -> 3
gone dropped, was sha256:9`)
}

func TestASecretOptionLeavesNoDigest(t *testing.T) {
	s := serve(t)
	testkit.WriteFiles(t, s.Dir, files{"a.txt": "a"})
	request := Request{Address: s.URL + "/a.txt?pass=hunter2&id=7&key=hunter2", Use: Files}
	want := s.URL + "/a.txt?pass=~&id=~" + digest("7")[:8] + "&key=~"
	options := lock(t, newCache(t), request)
	text := testkit.ReadFile(t, options.LockFile)
	if !strings.Contains(text, `"`+want+`"`) || !strings.Contains(text, `"format": 1`) {
		t.Errorf("the lock is %s", text)
	}
	request.Address = strings.ReplaceAll(request.Address, "hunter2", "changed")
	equal(t, fetchAll(t, options, request)[0].Source.Address, want)
	refused(t, options, Files, strings.Replace(request.Address, "id=7", "id=8", 1), "is stale")

	// An earlier release wrote the digest. It still decides, and goes no further.
	sum := digest("changed")[:8]
	testkit.WriteFiles(t, "/", files{options.LockFile: strings.Replace(text, "pass=~", "pass=~"+sum, 1)})
	equal(t, fetchAll(t, options, request)[0].Source.Address, want)
	refused(t, options, Files, strings.Replace(request.Address, "changed", "again", 1), "is stale")
	relock := Lock(t.Context(), []Request{request}, options, new(diag.List))
	equal(t, relock.Previous[0].String(), relock.Pins[0].String())
	equal(t, testkit.ReadFile(t, options.LockFile), text)
}

func TestASecretOptionThatNamesAnotherFile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.URL.Query().Get("key"))
	}))
	defer server.Close()
	request := Request{Address: server.URL + "/get?key=v1", Use: Files}
	options := lock(t, newCache(t), request)
	changed := Request{Address: server.URL + "/get?key=v2", Use: Files}
	refused(t, options, Files, changed.Address, "its checksum is now")

	// Offline, the pin has to be believed, but only for that run.
	offline := options
	offline.Offline = true
	fetchAll(t, offline, changed)
	refused(t, options, Files, changed.Address, "its checksum is now")

	server.Close()
	equal(t, testkit.ReadFile(t, fetchAll(t, options, request)[0].Path), "v1")
}
