package action

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Replace changes text in a file. Text that already reads as the new text is left, so a repeat changes nothing.
type Replace struct {
	Path    string  `plan:"path,required,absolute"`
	Old     string  `plan:"old"`
	Pattern string  `plan:"pattern"`
	With    *string `plan:"new"`
	Whole   bool    `plan:"whole"` // not where it is part of a longer word or address
}

// Check implements Checker.
func (r *Replace) Check() error {
	if count(r.Old != "", r.Pattern != "") != 1 {
		return errors.New("needs either `old` or `pattern`")
	}
	if r.With == nil {
		return errors.New("needs `new`, which may be \"\"")
	}
	if _, err := regexp.Compile(r.Pattern); err != nil {
		return BadField("pattern", "%v", err)
	}
	return nil
}

// Run implements Action.
func (r *Replace) Run(_ context.Context, h *Host) error {
	path := h.Path(r.Path)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	changed := r.apply(string(data))
	if changed == string(data) {
		return nil
	}
	return writeFile(path, strings.NewReader(changed), Mode{}, sameOwner)
}

func (r *Replace) apply(text string) string {
	var result strings.Builder
	with := *r.With
	copied := 0
	wanted := regexp.MustCompile("(?m)" + r.Pattern + regexp.QuoteMeta(r.Old)) // One of the two is empty.
	for _, match := range wanted.FindAllStringIndex(text, -1) {
		start, end := match[0], match[1]
		// If the new text contains the old, a match may lie inside what an earlier attempt wrote.
		reach := max(len(with)-(end-start), 0)
		around := text[max(start-reach, 0):min(end+reach, len(text))]
		replaced := reach > 0 && strings.Contains(around, with)
		if !replaced && (!r.Whole || standsAlone(text[:start], text[end:])) {
			result.WriteString(text[copied:start] + with)
			copied = end
		}
	}
	return result.String() + text[copied:]
}

// standsAlone reports whether no letter or digit adjoins, directly or across a dot.
func standsAlone(before, after string) bool {
	left, _ := utf8.DecodeLastRuneInString(strings.TrimSuffix(before, "."))
	right, _ := utf8.DecodeRuneInString(strings.TrimPrefix(after, "."))
	inWord := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	return !inWord(left) && !inWord(right)
}
