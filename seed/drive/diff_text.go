package drive

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/secret"
	"cfgdrive/seed/cloudinit"
)

// maxDiffed is the size of the largest file whose changed lines are shown.
const maxDiffed = 4 << 20

// compareText says how a file's content changed, with a unified diff if it is text.
func compareText(before, after *Drive, at string, showSecrets bool) (detail, unified string, err error) {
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
		text, isText := d.text(at, data, true)
		if !isText {
			return detail, "", nil
		}
		open[i] = text
		shown[i], _ = d.text(at, data, showSecrets)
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
func (d *Drive) text(at string, data []byte, showSecrets bool) (text string, isText bool) {
	var parts *cloudinit.UserData
	switch paths := d.seedFiles(); at {
	case paths.UserData:
		parts = cloudinit.ReadUserData(at, data, new(diag.List))
	case paths.VendorData:
		parts = cloudinit.ReadVendorData(d.Layout, at, data, new(diag.List)).AsUserData()
	}
	switch {
	case parts != nil && len(parts.Parts()) > 0:
		return partsText(parts, showSecrets), true
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return "", false
	case showSecrets:
		return string(data), true
	}
	return new(secret.Scanner).File(at, string(data)), true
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
	for _, name := range slices.Sorted(maps.Keys(env)) {
		fmt.Fprintf(&text, "[env] %s=%s\n", name, env[name])
	}
	return text.String()
}
