package main

import (
	"io"
	"os"
	"strings"
	"text/tabwriter"
)

// printColumns lines up the cells that write parts with tabs. A row whose last cell is empty ends without spaces.
func printColumns(write func(table io.Writer)) error {
	var padded, trimmed strings.Builder
	table := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	write(table)
	_ = table.Flush() // A Builder takes every write.
	for row := range strings.Lines(padded.String()) {
		trimmed.WriteString(strings.TrimRight(row, " \n") + "\n")
	}
	_, err := os.Stdout.WriteString(trimmed.String())
	return err
}
