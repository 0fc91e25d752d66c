package boot

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"cfgdrive/internal/diag"
)

// maxArgs leaves half of what x86 Linux takes for the base's own arguments.
const maxArgs = 1024

// ParseKernelArgs splits at spaces outside double quotes, as the kernel does.
func ParseKernelArgs(given []string, problems *diag.List) (args []string) {
	pos := diag.Pos{File: "--kernel-arg"}
	for _, text := range given {
		words := regexp.MustCompile(`(?:"[^"]*"|[^ ])+`).FindAllString(text, -1)
		switch {
		case strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || r == '\'' || unicode.IsControl(r) }):
			problems.Errorf(pos,
				"%q holds a backslash, a single quote or a control character, which boot loaders do not pass on alike", text).
				Fix(`write it as the kernel is to see it, such as ds=nocloud;s=URL or name="two words": cfgdrive does the boot loader's quoting`)
		case strings.Count(text, `"`)%2 == 1:
			problems.Errorf(pos, "%q has a double quote that is not closed", text)
		case len(words) == 0:
			problems.Errorf(pos, "the argument is empty")
		}
		args = append(args, words...)
	}
	if length := len(strings.Join(args, " ")); length > maxArgs {
		problems.Errorf(pos, "the arguments take %d bytes, and the limit is %d", length, maxArgs)
	}
	return args
}

// dialect is the language of a boot menu.
type dialect int

const (
	grub dialect = iota
	syslinux
	loaderEntry // systemd-boot's, and GRUB's with blscfg
)

var (
	syslinuxKeyword = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)^[ \t]*(label|append|include|ui|prompt)[ \t]`)
	})
	builtInEntry = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^[ \t]*linux(efi)?[ \t]+[/($][!-~]+[ \t\n]`)
	})
)

func dialectOf(name, text string) dialect {
	switch {
	case strings.HasSuffix(path.Dir(name), "loader/entries"):
		return loaderEntry
	case syslinuxKeyword().MatchString(text) && !strings.Contains(text, "menuentry"):
		return syslinux
	}
	return grub
}

// hasBuiltInMenu recognises a GRUB that carries its own entries, and a unified kernel image.
func hasBuiltInMenu(program []byte) bool {
	if bytes.Contains(program[:min(len(program), 4096)], []byte(".linux\x00\x00")) {
		return true
	}
	const reach = 1024
	found := false
	occurrences(program, "menuentry", func(at int, _ []byte) {
		found = found || builtInEntry().Match(program[at:min(at+reach, len(program))])
	})
	return found
}

// addArgs adds args to each entry that starts Linux, and counts those.
func (d dialect) addArgs(text string, args []string) (string, int) {
	var edits []insertion
	switch d {
	case grub:
		edits = grubInsertions(text, args)
	case syslinux:
		edits = syslinuxInsertions(text, args)
	case loaderEntry:
		edits = loaderInsertions(text, args)
	}
	for _, edit := range slices.Backward(edits) {
		text = text[:edit.at] + edit.text + text[edit.at:]
	}
	return text, len(edits)
}

type insertion struct {
	at   int
	text string
}

// word is a piece of a menu, as written, and where it ends.
type word struct {
	text string
	end  int
}

// after places args at the end of a command, but before "---" or "--", which
// set apart the arguments that are not for this kernel.
func after(command []word, args []string) insertion {
	if i := slices.IndexFunc(command, func(w word) bool { return w.text == "---" || w.text == "--" }); i > 0 {
		command = command[:i]
	}
	return insertion{command[len(command)-1].end, " " + strings.Join(args, " ")}
}

// isLinux tells a kernel from the other things that menus start as one.
func isLinux(kernel string) bool {
	name := strings.ToLower(path.Base(kernel))
	switch {
	case name == "linux.c32" || strings.HasPrefix(name, "vmlinuz"):
		return true
	case name == "memdisk" || strings.HasPrefix(name, "memtest") || strings.HasPrefix(name, "mt86"):
		return false
	}
	return !slices.Contains([]string{".c32", ".com", ".cbt", ".0", ".bs", ".bss", ".lkrn"}, path.Ext(name))
}

var grubToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`#.*|[;\n{}]|\\\r?\n|(?:\$\{[^}]*\}|\\[^\r\n]|'[^']*'|"(?:\\(?s:.)|[^"\\])*"|[^\s;{}\\'"])+`)
})

// QuoteForGRUB writes arguments from ParseKernelArgs so that the kernel gets them as they are.
func QuoteForGRUB(args []string) []string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		// GRUB puts double quotes back around an argument with spaces.
		quoted[i] = strings.ReplaceAll(arg, `"`, "")
		if strings.ContainsAny(quoted[i], " ;$#&|<>{}*?[]") {
			quoted[i] = "'" + quoted[i] + "'"
		}
	}
	return quoted
}

func grubInsertions(text string, args []string) (edits []insertion) {
	quoted := QuoteForGRUB(args)
	var command []word
	text += "\n"
	for _, span := range grubToken().FindAllStringIndex(text, -1) {
		switch token := text[span[0]:span[1]]; {
		case token[0] == '#' || token == "\\\n" || token == "\\\r\n":
		case len(command) == 0 && slices.Contains([]string{"if", "then", "else", "elif", "do"}, token):
		case !strings.Contains(";\n{}", token):
			command = append(command, word{token, span[1]})
		default:
			if len(command) > 1 && isLinuxCommand(command[0].text) && isLinux(strings.Trim(command[1].text, `"'`)) {
				edits = append(edits, after(command, quoted))
			}
			command = nil
		}
	}
	return edits
}

func isLinuxCommand(name string) bool {
	return slices.Contains([]string{"linux", "linux16", "linuxefi", "linux_cmd"}, strings.Trim(name, "${}"))
}

// splitLines gives the words of each line that has any.
func splitLines(text string) (lines [][]word) {
	offset := 0
	for line := range strings.Lines(text) {
		var words []word
		end := 0
		for field := range strings.FieldsSeq(line) {
			end += strings.Index(line[end:], field) + len(field)
			words = append(words, word{field, offset + end})
		}
		offset += len(line)
		if len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines
}

// syslinuxEntry is a LABEL and its lines, or the lines before the first, whose APPEND the labels inherit.
type syslinuxEntry struct {
	labelled       bool
	kernel, append []word
}

func syslinuxEntries(text string) []syslinuxEntry {
	entries, inHelp := []syslinuxEntry{{}}, false
	for _, line := range splitLines(text) {
		switch entry, keyword := &entries[len(entries)-1], strings.ToLower(line[0].text); {
		case inHelp || keyword == "text":
			inHelp = keyword != "endtext"
		case keyword == "label":
			entries = append(entries, syslinuxEntry{labelled: true})
		case keyword == "append":
			entry.append = line
		case (keyword == "kernel" || keyword == "linux" || keyword == "com32") && len(line) > 1:
			entry.kernel = line
		}
	}
	return entries
}

func syslinuxInsertions(text string, args []string) (edits []insertion) {
	entries := syslinuxEntries(text)
	for _, entry := range entries {
		switch startsLinux := !entry.labelled || entry.kernel != nil && isLinux(entry.kernel[1].text); {
		case !startsLinux:
		case entry.append != nil:
			edits = append(edits, after(entry.append, args))
		case entry.labelled && entries[0].append == nil:
			edits = append(edits, insertion{entry.kernel[len(entry.kernel)-1].end, "\n  append " + strings.Join(args, " ")})
		}
	}
	return edits
}

func loaderInsertions(text string, args []string) []insertion {
	lines := splitLines(text)
	startsLinux := func(line []word) bool { return line[0].text == "linux" && len(line) > 1 && isLinux(line[1].text) }
	if !slices.ContainsFunc(lines, startsLinux) {
		return nil
	}
	for _, line := range slices.Backward(lines) {
		if line[0].text == "options" {
			return []insertion{after(line, args)}
		}
	}
	return []insertion{{len(strings.TrimRight(text, "\r\n")), "\noptions " + strings.Join(args, " ")}}
}
