package apt

import (
	"archive/tar"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/textfile"
)

// maxClasses limits the YAML that is kept of one package.
const maxClasses = 64 << 20

// Formula is what Salt and reclass will find of some packages, once they are installed.
type Formula struct {
	root   string            // FORMULAS_PATH
	files  map[string][]byte // the YAML files, by absolute path
	links  map[string]string // to absolute paths
	states []string
	kept   int64
}

// NewFormula makes an empty one, for packages that install below root.
func NewFormula(root string) *Formula {
	return &Formula{root: path.Clean(root), files: map[string][]byte{}, links: map[string]string{}}
}

// Visit takes in one entry of a package.
func (f *Formula) Visit(at string, header *tar.Header, content io.Reader) (err error) {
	served, isServed := strings.CutPrefix(at, f.root+"/env/")
	switch ending := path.Ext(at); {
	case ending == ".sls" && isServed:
		f.states = append(f.states, served)
	case ending == ".sls" && strings.HasPrefix(at, "/srv/"):
		f.states = append(f.states, at)
	case header.Typeflag == tar.TypeSymlink:
		f.links[at] = path.Join(path.Dir(at), header.Linkname)
		if path.IsAbs(header.Linkname) {
			f.links[at] = path.Clean(header.Linkname)
		}
		if isServed {
			f.states = append(f.states, served+"/")
		}
	case ending != ".yml" && ending != ".yaml" || header.Typeflag == tar.TypeDir:
	case header.Typeflag == tar.TypeLink:
		f.links[at] = path.Join("/", header.Linkname)
	case header.Size > textfile.MaxSize || f.kept+header.Size > maxClasses:
		return fmt.Errorf("its YAML files are over the limit of %d MiB each, or %d MiB in all", textfile.MaxSize>>20, maxClasses>>20)
	default:
		f.kept += header.Size
		f.files[at], err = io.ReadAll(content)
	}
	return err
}

// States lists the state files, in the form that HoldsState takes: by their paths in Salt's
// file root, or by absolute ones if they lie elsewhere. A link in that root ends in a slash.
func (f *Formula) States() []string { return f.states }

// HoldsState reports whether one of the files is, or may be, a state such as linux.system.
func HoldsState(files []string, state string) bool {
	stem := strings.ReplaceAll(state, ".", "/")
	return slices.ContainsFunc(files, func(file string) bool {
		if strings.HasSuffix(file, "/") {
			return strings.HasPrefix(stem+"/", file)
		}
		name := strings.TrimSuffix(file, ".sls")
		for _, name := range []string{name, strings.TrimSuffix(name, "/init")} {
			if globMatches(stem, name) || path.IsAbs(name) && strings.HasSuffix(name, "/"+stem) {
				return true
			}
		}
		return false
	})
}

// Join adds what another package installs.
func (f *Formula) Join(other *Formula) {
	maps.Copy(f.files, other.files)
	maps.Copy(f.links, other.links)
}

// ServiceClasses gives the files that first boot makes appear in the model's classes/service, by their paths there.
func (f *Formula) ServiceClasses() map[string][]byte {
	found := map[string][]byte{}
	budget := maxLinks
	f.collect(f.root+"/reclass/service", "", found, nil, &budget)
	taken := map[string]bool{}
	for name := range found {
		top, _, _ := strings.Cut(name, "/")
		taken[top] = true
	}
	classes := map[string][]byte{}
	for name, text := range found {
		top, _, _ := strings.Cut(name, "/")
		linked := strings.ReplaceAll(top, "-", "_")
		if !strings.HasPrefix(top, ".") && (linked == top || !taken[linked]) {
			classes[linked+name[len(top):]] = text
		}
	}
	return classes
}

// maxLinks stops a walk that links have multiplied.
const maxLinks = 1000

// collect puts what is at or below from into found, under the name as. Through lists the links that led here.
func (f *Formula) collect(from, as string, found map[string][]byte, through []string, budget *int) {
	below := func(at, top string) (rest string, inside bool) {
		rest, inside = strings.CutPrefix(at, top)
		return rest, inside && (rest == "" || rest[0] == '/')
	}
	for at, text := range f.files {
		if rest, inside := below(at, from); inside {
			found[strings.TrimPrefix(as+rest, "/")] = text
		}
	}
	for _, link := range slices.Sorted(maps.Keys(f.links)) {
		inner, isInner := below(link, from)
		outer, isOuter := below(from, link)
		if *budget == 0 || !isInner && !isOuter || slices.Contains(through, link) {
			continue
		}
		*budget--
		if isInner {
			f.collect(f.links[link], as+inner, found, append(through, link), budget)
		} else {
			f.collect(f.links[link]+outer, as, found, append(through, link), budget)
		}
	}
}
