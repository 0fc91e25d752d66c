package boot

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// relabeler finds where a base looks for its own volume by label.
type relabeler struct {
	new           string
	spellings     []string // of the old label, longest first
	givenToKernel bool     // a boot entry names the label, so the initrd need not know it
}

func newRelabeler(label string, old ...string) *relabeler {
	r := &relabeler{new: label}
	for _, name := range old {
		if name == label || name == "" {
			continue
		}
		r.spellings = append(r.spellings, name)
		for _, space := range []string{`\x20`, `\\x20`, `\ `, `\040`} {
			r.spellings = append(r.spellings, strings.NewReplacer(" ", space, "/", `\x2f`).Replace(name))
		}
	}
	slices.SortFunc(r.spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	r.spellings = slices.Compact(r.spellings)
	return r
}

// These match the part of a line that comes before a label.
var (
	kernelReference = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(label[=:]|by-label/|blkid\s+-L\s+)["']?$`)
	})
	grubSearch = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(^|[\s;{!])search([._](fs_)?label)?\s([^;]*\s)?["']?$`)
	})
	assignment = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`([\w.-]+)=(\w+:)?["']?$`)
	})
)

// contextSize is how much of a line is looked at before a label.
const contextSize = 256

// occurrences calls visit with each place in data where spelling stands as a whole word, and its line up to there.
func occurrences(data []byte, spelling string, visit func(at int, before []byte)) {
	for at := 0; ; at += len(spelling) {
		i := bytes.Index(data[at:], []byte(spelling))
		if i < 0 {
			return
		}
		at += i
		if end := at + len(spelling); end < len(data) && !strings.Contains(" \t\r\n\x00\"':;,/}", string(data[end])) {
			continue
		}
		before := data[max(at-contextSize, 0):at]
		before = before[bytes.LastIndexAny(before, "\n\x00")+1:]
		if !bytes.HasPrefix(bytes.TrimSpace(before), []byte("#")) {
			visit(at, before)
		}
	}
}

// mend gives a menu the new label. Doubt quotes a use of the old one whose meaning it cannot tell.
func (r *relabeler) mend(text string) (_, doubt string) {
	for _, spelling := range r.spellings {
		var mended strings.Builder
		done := 0
		occurrences([]byte(text), spelling, func(at int, before []byte) {
			byKernel := kernelReference().Match(before)
			r.givenToKernel = r.givenToKernel || byKernel
			if byKernel || grubSearch().Match(before) {
				mended.WriteString(text[done:at] + r.new)
				done = at + len(spelling)
			} else if match := assignment().FindSubmatch(before); match != nil && !namesNoVolume(string(match[1])) {
				doubt = string(match[0]) + spelling
			}
		})
		text = mended.String() + text[done:]
	}
	return text, doubt
}

// namesNoVolume knows the settings whose values may well equal a label such as "live" or "ubuntu".
func namesNoVolume(setting string) bool {
	endings := []string{
		"boot", "hostname", "username", "user", "default", "class", "id", "title", "theme", "dir", "path", "flavour",
	}
	endsIn := func(ending string) bool { return strings.HasSuffix(setting, ending) }
	return slices.ContainsFunc(endings, endsIn) && !endsIn("uuid")
}

// find returns the old label if data, which cannot be changed, looks for it.
func (r *relabeler) find(data []byte) (old string) {
	for _, spelling := range r.spellings {
		occurrences(data, spelling, func(_ int, before []byte) {
			searchesByLabel := grubSearch().Match(before) && bytes.Contains(before, []byte("-l"))
			if searchesByLabel || kernelReference().Match(before) || bytes.Contains(before, []byte("search.fs_label")) {
				old = spelling
			}
		})
	}
	return old
}
