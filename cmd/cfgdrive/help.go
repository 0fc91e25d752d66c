package main

import (
	"strings"

	"github.com/urfave/cli/v2"
)

// describeFlag is a flag's line in --help. cli's own version prints a repeatable flag's names twice.
func describeFlag(flag cli.Flag) string {
	documented, ok := flag.(cli.DocGenerationFlag)
	if !ok {
		return ""
	}
	names := flag.Names()
	for i, name := range names {
		names[i] = "--"[:min(len(name), 2)] + name
	}
	head, usage := strings.Join(names, ", "), documented.GetUsage()
	if _, quoted, found := strings.Cut(usage, "`"); found && documented.TakesValue() {
		value, _, _ := strings.Cut(quoted, "`")
		head += " " + value
	}
	if text := documented.GetDefaultText(); text != "" && documented.TakesValue() {
		usage += " (default: " + text + ")"
	}
	if list, ok := flag.(cli.DocGenerationSliceFlag); ok && list.IsSliceFlag() {
		usage += " (repeatable)"
	}
	return head + "\t" + strings.ReplaceAll(usage, "`", "")
}
