package tree

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cfgdrive/seed/tree/rawfile"
	"cfgdrive/test/testkit"
)

func TestAScanKeepsSmallFilesWhileItHasRoom(t *testing.T) {
	dir := t.TempDir()
	files := map[string]string{"small": "#!/bin/sh", "empty": "", "large": strings.Repeat("x", largestKept+1)}
	testkit.WriteFiles(t, dir, files)
	folder, err := rawfile.OpenFolder(dir)
	testkit.Must(t, err)
	defer folder.Close()
	now, later := time.Now(), time.Now().Add(time.Minute)
	for _, c := range []struct {
		name  string
		began time.Time
		room  int64
		kept  bool
	}{
		{"small", later, 1, true}, {"empty", later, 1, true}, {"small", now, 1, true}, {"empty", now, 1, true},
		{"large", later, 1, false}, {"large", now, 1, false}, {"small", later, 0, false},
	} {
		s := scanner{ScanOptions: ScanOptions{Keep: c.room}, began: c.began}
		entry := &Entry{Name: c.name}
		testkit.Must(t, s.learn(folder, dir, entry))
		data, err := entry.Bytes()
		testkit.Must(t, err)
		scanned := scan(t, filepath.Join(dir, c.name), ScanOptions{})
		if _, kept := entry.Kept(); kept != c.kept || string(data) != files[c.name] || entry.Mode != scanned.Mode {
			t.Errorf("%+v: kept is %v, with mode %v and %d bytes", c, kept, entry.Mode, len(data))
		}
	}
}
