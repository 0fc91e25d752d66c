package seed

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"cfgdrive/internal/textfile"
	"cfgdrive/seed/output"
	"cfgdrive/seed/tree"
)

const checksumsName = "SHA256SUMS"

// checksumsPath is in the nearest folder that holds all the outputs.
// A build of some drives joins the list that a build of all has left.
func (j *Job) checksumsPath() string {
	ofAll := checksumsAbove(j.all)
	if _, err := os.Stat(ofAll); err == nil {
		return ofAll
	}
	return checksumsAbove(j.Drives)
}

func checksumsAbove(drives []*Drive) string {
	var folder string
	for _, d := range drives {
		own := output.Resolve(filepath.Dir(d.Output))
		folder = cmp.Or(folder, own)
		for !tree.Holds(folder, own) {
			folder = filepath.Dir(folder)
		}
	}
	return filepath.Join(folder, checksumsName)
}

// saveChecksums lists the drives just built. The spec's other drives keep their lines while their files exist.
func (j *Job) saveChecksums(results []Result) error {
	path := j.checksumsPath()
	sums := readChecksums(path)
	for _, result := range results {
		sums[listedName(path, result.Path)] = result.SHA256
	}
	var list strings.Builder
	for _, d := range j.all {
		name := listedName(path, d.Output)
		if _, err := os.Stat(d.Output); err != nil || sums[name] == "" {
			continue
		}
		if strings.Contains(name, `\`) { // sha256sum marks a line whose name is escaped.
			list.WriteByte('\\')
		}
		list.WriteString(sums[name] + "  " + name + "\n")
		delete(sums, name)
	}
	return output.File(path, func(file *output.Pending) error {
		_, err := file.WriteString(list.String())
		return err
	})
}

// listedName is a drive's path as the list spells it.
func listedName(list, drive string) string {
	drive = filepath.Join(output.Resolve(filepath.Dir(drive)), filepath.Base(drive))
	name, _ := filepath.Rel(filepath.Dir(list), drive) // Both are absolute, so it cannot fail.
	return strings.ReplaceAll(strings.ReplaceAll(name, `\`, `\\`), "\n", `\n`)
}

// readChecksums gives the sums by listedName. A list that cannot be read has none.
func readChecksums(path string) map[string]string {
	sums := map[string]string{}
	text, _ := textfile.Read(path)
	for line := range strings.Lines(string(text)) {
		sum, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		sums[name] = strings.TrimPrefix(sum, `\`)
	}
	return sums
}

// listsOnlyDrives tells a list that an earlier build wrote from one of the user's own.
func listsOnlyDrives(path string) bool {
	for name := range readChecksums(path) {
		listed := filepath.Join(filepath.Dir(path), name)
		if _, err := os.Stat(listed); name == "" || err == nil && !isDrive(listed) {
			return false
		}
	}
	return true
}
