package drive

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/secret"
	"cfgdrive/seed/cloudinit"
)

// maxDiffed is the size of the largest file whose changed lines are shown.
const maxDiffed = 4 << 20

// compareText says how a file's content changed, with a unified diff if it is text.
func compareText(before, after *Drive, at string, screen func() *secret.Screen) (detail, unified string, err error) {
	detail = fmt.Sprintf("%d -> %d bytes", before.volume.Find(at).Size, after.volume.Find(at).Size)
	var open, shown [2]string // the two texts with their secrets, and as they may be printed
	for i, d := range []*Drive{before, after} {
		if d.volume.Find(at).Size > maxDiffed {
			return detail, "", nil
		}
		data, err := d.ReadFile(at)
		if err != nil {
			return "", "", d.failure(err)
		}
		text, isText := d.text(at, data, false, nil)
		if !isText {
			return detail, "", nil
		}
		open[i] = text
		shown[i], _ = d.text(at, data, before.isPrivate(at) || after.isPrivate(at), screen())
	}
	switch {
	case open[0] == open[1]:
		return "only its packing or the drive's id differs", "", nil
	case shown[0] == shown[1]:
		return "only hidden values differ; --show-secrets shows them", "", nil
	}
	unified = unify(at, shown)
	if shown != open && countChanged(unify(at, open)) > countChanged(unified) {
		detail += ", hidden values too"
	}
	return detail, unified, nil
}

func unify(at string, texts [2]string) string {
	_, unified, _ := strings.Cut(string(diff.Diff("a/"+at, []byte(texts[0]), "b/"+at, []byte(texts[1]))), "\n")
	return unified
}

func countChanged(unified string) int {
	return strings.Count(unified, "\n+") + strings.Count(unified, "\n-")
}

// text is a file as people would read it: user-data is taken out of its MIME, base64 and gzip.
// Without a screen it has its secrets.
func (d *Drive) text(at string, data []byte, private bool, screen *secret.Screen) (text string, isText bool) {
	var parts *cloudinit.UserData
	switch paths := d.seedFiles(); at {
	case paths.UserData:
		parts = cloudinit.ReadUserData(at, data, new(diag.List))
	case sealed.EnvPath:
		return envText(describeEnv(data, screen)), true
	case paths.VendorData:
		parts = cloudinit.ReadVendorData(d.Layout, at, data, new(diag.List)).AsUserData()
	}
	switch {
	case parts != nil && len(parts.Parts()) > 0:
		return partsText(parts, screen == nil), true
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return "", false
	case screen == nil:
		return string(data), true
	}
	return screen.File(at, private, string(data)), true
}

// isPrivate reports whether a file is closed to others. That says nothing of the top level or the seed files: ours all are.
func (d *Drive) isPrivate(at string) bool {
	isSeedFile := path.Dir(at) == path.Dir(d.seedFiles().MetaData)
	return d.knowsModes() && d.volume.Find(at).Mode&0o004 == 0 && path.Dir(at) != "." && !isSeedFile
}

// screenFor knows the names that secret settings refer to, in any YAML file or script of the drives.
func screenFor(sides ...*side) *secret.Screen {
	screen := new(secret.Screen)
	learnt := map[sum]bool{}
	for _, d := range sides {
		for i := range d.volume.Entries {
			entry := &d.volume.Entries[i]
			mayRefer := slices.Contains([]string{".yml", ".yaml", ".sls", ".sh"}, path.Ext(entry.Path))
			if mayRefer && entry.Size <= maxDiffed && !learnt[d.sums[i]] {
				learnt[d.sums[i]] = true
				text, _ := d.ReadFile(entry.Path) // Diff has read each file before, and a folder teaches nothing.
				screen.Learn(string(text))
			}
		}
	}
	return screen
}

func partsText(userData *cloudinit.UserData, showSecrets bool) string {
	var text strings.Builder
	parts, env := describeParts(userData, showSecrets)
	for _, part := range parts {
		if len(parts) > 1 || part.Text == "" {
			fmt.Fprintf(&text, "[%s, %s]\n", part.Name, part.Type)
		}
		if part.Text != "" {
			text.WriteString(strings.TrimSuffix(part.Text, "\n") + "\n")
		}
	}
	return text.String() + envText(env)
}

func envText(env map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		fmt.Fprintf(&text, "[env] %s=%s\n", name, env[name])
	}
	return text.String()
}
