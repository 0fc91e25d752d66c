package payload

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"cfgdrive/internal/diag"
)

// Disk is what a Rule can ask about a disk.
type Disk struct {
	Paths              []string // /dev/sda first, then any name in /dev/disk/by-path
	Size               int64
	Model, Serial, WWN string
}

// Rule chooses the disk to install on. It is terms joined by commas, all of which must hold:
//
//	serial=S3Z9NB0K  wwn=0x5002538e  model=Samsung*  path=/dev/sda  size>=400G  only
//
// A value is the whole name, in any letter case, in which * and ? stand for any text and any one letter.
type Rule struct {
	terms   []term
	atLeast int64
	only    bool // the machine has no other disk
}

type term struct{ key, pattern string }

const ruleForms = "the terms are serial=, wwn=, model=, path=, size>= and only, joined by commas"

// ParseRule reads a rule. Its error is a *diag.Problem without a place.
func ParseRule(text string) (Rule, error) {
	var rule Rule
	for part := range strings.SplitSeq(text, ",") {
		if err := rule.add(strings.TrimSpace(part)); err != nil {
			return Rule{}, err
		}
	}
	return rule, nil
}

func (r *Rule) add(part string) error {
	key, value, _ := strings.Cut(part, "=")
	key = strings.ToLower(strings.ReplaceAll(key, " ", ""))
	pattern := normal(key, value)
	switch {
	case strings.EqualFold(part, "only"):
		r.only = true
	case key == "size>":
		size, ok := parseSize(value)
		if !ok {
			return diag.Errorf(diag.Pos{}, "%q in the disk rule is not a size", value).
				Fix("write it as 400G or 1.5T, in powers of 1024, or as 400GB, in powers of 1000")
		}
		r.atLeast = max(r.atLeast, size)
	case strings.HasPrefix(part, "/dev/"):
		return diag.Errorf(diag.Pos{}, "%q in the disk rule has no key", part).Fix("write path=%s", part)
	case !slices.Contains([]string{"serial", "wwn", "model", "path"}, key):
		return diag.Errorf(diag.Pos{}, "%q is not a term of a disk rule", part).Fix(ruleForms)
	case pattern == "":
		return diag.Errorf(diag.Pos{}, "%s in the disk rule has no value", key).Fix("write %s=VALUE", key)
	case slices.ContainsFunc(r.terms, func(t term) bool { return t.key == key }):
		return diag.Errorf(diag.Pos{}, "the disk rule has %s twice", key).Fix("keep one: a disk must match every term")
	case key == "path" && strings.HasPrefix(pattern, "disk:"):
		return diag.Errorf(diag.Pos{}, "the installer does not know the name %s", value).
			Fix("use serial= or wwn=, or a path such as /dev/sda or /dev/disk/by-path/pci-0000:00:17.0-ata-1")
	default:
		r.terms = append(r.terms, term{key, pattern})
	}
	return nil
}

// normal removes the ways in which lsblk, udev, sysfs and BMCs differ in writing one name.
func normal(key, value string) string {
	words := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool {
		return r == '_' || unicode.IsSpace(r) || unicode.IsControl(r)
	})
	value = strings.Join(words, "_")
	prefixes := map[string][]string{"wwn": {"wwn-", "0x", "naa.", "eui."}, "path": {"/dev/", "disk/by-path/"}}
	for before := ""; before != value; {
		before = value
		for _, prefix := range prefixes[key] {
			value = strings.TrimLeft(strings.TrimPrefix(value, prefix), "_")
		}
	}
	// These mean something to path.Match, and nothing in a rule.
	return strings.NewReplacer("/", ":", `\`, ":", "[", "(", "]", ")").Replace(value)
}

func parseSize(text string) (int64, bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	size := number * map[string]float64{
		"M": 1 << 20, "MIB": 1 << 20, "MB": 1e6, "G": 1 << 30, "GIB": 1 << 30, "GB": 1e9,
		"T": 1 << 40, "TIB": 1 << 40, "TB": 1e12,
	}[strings.TrimSpace(unit)]
	return int64(size), err == nil && size >= 1 && size < 1<<62
}

// Match gives the indexes of the disks that the rule holds for.
func (r Rule) Match(disks []Disk) (matches []int) {
	if r.only && len(disks) > 1 {
		return nil
	}
	for i, disk := range disks {
		fails := func(t term) bool { return !t.holds(disk) }
		if disk.Size >= r.atLeast && !slices.ContainsFunc(r.terms, fails) {
			matches = append(matches, i)
		}
	}
	return matches
}

func (t term) holds(disk Disk) bool {
	names := map[string][]string{"serial": {disk.Serial}, "wwn": {disk.WWN}, "model": {disk.Model}, "path": disk.Paths}
	return slices.ContainsFunc(names[t.key], func(name string) bool {
		name = normal(t.key, name)
		matches, _ := path.Match(t.pattern, name) // normal has left nothing that could be malformed.
		return matches && name != ""
	})
}

// Example gives a disk of at least this size that the rule holds for. It has only the names that the rule asks about.
func (r Rule) Example(size int64) Disk {
	disk := Disk{Size: max(size, r.atLeast)}
	for _, t := range r.terms {
		name := strings.NewReplacer("*", "1", "?", "1").Replace(t.pattern)
		switch t.key {
		case "serial":
			disk.Serial = name
		case "wwn":
			disk.WWN = name
		case "model":
			disk.Model = name
		case "path":
			disk.Paths = []string{name}
		}
	}
	return disk
}

// RuleFor gives a rule that picks disks[i] alone, by the most lasting name that it has.
func RuleFor(disks []Disk, i int) string {
	rules := []string{"serial=" + disks[i].Serial, "wwn=" + disks[i].WWN}
	for _, name := range slices.Backward(disks[i].Paths) {
		rules = append(rules, "path="+name)
	}
	for _, text := range rules {
		text = strings.Join(strings.Fields(strings.ReplaceAll(text, ",", "?")), "_")
		rule, err := ParseRule(text)
		if err == nil && slices.Equal(rule.Match(disks), []int{i}) {
			return text
		}
	}
	return ""
}

// FormatSize writes a size as a rule does. It rounds down, so that size>= with it matches.
func FormatSize(size int64) string {
	shift, unit := 20, "M"
	switch {
	case size >= 1<<40:
		shift, unit = 40, "T"
	case size >= 1<<30:
		shift, unit = 30, "G"
	}
	tenths := (size >> (shift - 10)) * 10 >> 10
	return strings.TrimSuffix(fmt.Sprintf("%d.%d", tenths/10, tenths%10), ".0") + unit
}
