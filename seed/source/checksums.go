package source

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A listedSum is one line of a checksum list. A list with a lone sum names no file.
type listedSum struct{ name, hex string }

// findChecksum picks a file's sum from a list such as SHA256SUMS. Both paths are those on the server.
func findChecksum(list, listPath, filePath string) (string, error) {
	sums := parseChecksums(list)
	// The more exactly a line names the file, the sooner it counts.
	for _, namesFile := range []func(name string) bool{
		func(name string) bool { return path.Join("/", path.Dir(listPath), name) == path.Join("/", filePath) },
		func(name string) bool { return name != "" && strings.HasSuffix(filePath, path.Join("/", name)) },
		func(name string) bool { return name == "" || path.Base(name) == path.Base(filePath) && len(sums) == 1 },
	} {
		matches := slices.DeleteFunc(slices.Clone(sums), func(sum listedSum) bool { return !namesFile(sum.name) })
		if len(matches) > 0 {
			return strongest(matches)
		}
	}
	return "", failf("its checksum list has no line for %s", path.Base(filePath)).
		Fix("name the list that has one, or give ?checksum=sha256:HEX")
}

// strongest takes the longest of a file's sums.
func strongest(sums []listedSum) (string, error) {
	best := slices.MaxFunc(sums, func(a, b listedSum) int { return cmp.Compare(len(a.hex), len(b.hex)) })
	for _, other := range sums {
		if len(other.hex) == len(best.hex) && other.hex != best.hex {
			return "", failf("its checksum list has two different sums that fit it").Fix("give ?checksum=sha256:HEX")
		}
	}
	return best.hex, nil
}

// parseChecksums reads the lines of sha256sum, of its --tag, of BSD's sha256 and of openssl dgst.
// It passes over all others, such as a PGP signature around them.
func parseChecksums(list string) (sums []listedSum) {
	for line := range strings.Lines(list) {
		line, escaped := strings.CutPrefix(strings.TrimSpace(line), `\`)
		sum := parseChecksumLine(line)
		sum.hex = strings.ToLower(sum.hex)
		if escaped {
			sum.name = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r").Replace(sum.name)
		}
		if isHex(sum.hex) && slices.Contains([]int{32, 40, 64, 128}, len(sum.hex)) {
			sums = append(sums, sum)
		}
	}
	return sums
}

func parseChecksumLine(line string) listedSum {
	method, rest, _ := strings.Cut(line, "(")
	method = strings.NewReplacer(" ", "", "SHA2-", "SHA", "-", "").Replace(strings.ToUpper(method))
	if end := strings.LastIndex(rest, ")"); end >= 0 && slices.Contains([]string{"MD5", "SHA1", "SHA256", "SHA512"}, method) {
		return listedSum{name: rest[:end], hex: strings.TrimLeft(rest[end+1:], " =")}
	}
	hex, name, _ := strings.Cut(strings.Replace(line, "\t", " ", 1), " ")
	name = strings.TrimLeft(name, " ")
	if name == "-" { // The file was piped in.
		name = ""
	}
	return listedSum{name: strings.TrimLeft(name, "*?"), hex: hex}
}
