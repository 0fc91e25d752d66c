package apt

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// fixedDate stands wherever a format demands a time, so that the same input gives the same bytes.
var fixedDate = time.Unix(946684800, 0).UTC()

// WriteIndex gives the Packages and Release files of a flat repository that holds each package under its FileName.
func WriteIndex(packages []Package) (index, release []byte) {
	var text bytes.Buffer
	byFileName := func(a, b Package) int { return strings.Compare(a.FileName(), b.FileName()) }
	for _, p := range slices.SortedFunc(slices.Values(packages), byFileName) {
		fmt.Fprintf(&text, "Package: %s\nVersion: %s\nArchitecture: %s\n", p.Name, p.Version, p.Architecture)
		fmt.Fprintf(&text, "Filename: ./%s\nSize: %d\nSHA256: %s\n", p.FileName(), p.Size, p.SHA256)
		for _, name := range keptFields {
			if value := p.Fields[name]; value != "" {
				fmt.Fprintf(&text, "%s: %s\n", name, value)
			}
		}
		text.WriteByte('\n')
	}
	const form = "Origin: cfgdrive\nLabel: cfgdrive\nDate: %s\nSHA256:\n %x %d Packages\n"
	return text.Bytes(), fmt.Appendf(nil, form, fixedDate.Format(time.RFC1123), sha256.Sum256(text.Bytes()), text.Len())
}

// WriteDeb makes a package of a control file and of plain files, which are keyed by their absolute paths.
func WriteDeb(control string, files map[string]string) ([]byte, error) {
	controlPart, err := tarGz(map[string]string{"/control": control})
	if err != nil {
		return nil, err
	}
	dataPart, err := tarGz(files)
	if err != nil {
		return nil, err
	}
	archive := []byte("!<arch>\n")
	add := func(name string, data []byte) {
		const header = "%-16s%-12d0     0     100644  %-10d`\n"
		archive = fmt.Appendf(archive, header, name, fixedDate.Unix(), len(data))
		archive = append(archive, data...)
		if len(data)%2 == 1 {
			archive = append(archive, '\n')
		}
	}
	add("debian-binary", []byte("2.0\n"))
	add("control.tar.gz", controlPart)
	add("data.tar.gz", dataPart)
	return archive, nil
}

func tarGz(files map[string]string) ([]byte, error) {
	all := maps.Clone(files)
	for name := range files {
		for dir := path.Dir(name); len(dir) > 1; dir = path.Dir(dir) {
			all[dir+"/"] = "" // dpkg makes no folder that the package does not list.
		}
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		header := tar.Header{
			Name: "." + name, Mode: 0o644, Size: int64(len(all[name])), ModTime: fixedDate, Format: tar.FormatGNU,
		}
		if strings.HasSuffix(name, "/") {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(all[name])); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	err := compressor.Close()
	return packed.Bytes(), err
}
