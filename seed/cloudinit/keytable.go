package cloudinit

import (
	"strings"
	"sync"

	"cfgdrive/assets/cloudconfig"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/guest"
)

// A rule is what the key table says of one place in a cloud-config.
type rule struct {
	path             string // as the table writes it: users[].name
	kinds            []pyyaml.Kind
	anyKind          bool
	closed, required bool
	words            []string
	since            guest.Version    // the release that brought the key, if a guest may be older
	keys             map[string]*rule // with "*" for any key, and "[]" for a list's items
	names            []string

	lines   []string // of the table, for a top-level key
	reading sync.Once
}

// keyTable is the rule for a whole cloud-config.
var keyTable = sync.OnceValue(func() *rule {
	root := &rule{closed: true, anyKind: true}
	for _, table := range []string{cloudconfig.Keys, cloudconfig.Beyond, cloudconfig.Arrivals} {
		for line := range strings.Lines(table) {
			if line[0] != '#' {
				name := line[:strings.IndexAny(line, ".[ ")]
				top := root.child(name, name)
				top.lines = append(top.lines, line)
			}
		}
	}
	return root
})

// key gives the rule for a key of r's, or nil. A top-level key's lines are read only now, as a file uses few of them.
func (r *rule) key(name string) *rule {
	found := r.keys[name]
	if found != nil && r.path == "" {
		found.reading.Do(func() {
			for _, line := range found.lines {
				path, fields, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
				found.at(path).read(fields)
			}
		})
	}
	return found
}

// read takes what a line of the table says after its path.
func (r *rule) read(fields string) {
	kinds := map[string]pyyaml.Kind{
		"text": pyyaml.String, "bool": pyyaml.Bool, "int": pyyaml.Int, "number": pyyaml.Float,
		"list": pyyaml.List, "map": pyyaml.Map, "null": pyyaml.Null,
	}
	fields, words, _ := strings.Cut(fields, " =")
	if words != "" {
		r.words = strings.Split(words, ",")
	}
	for field := range strings.FieldsFuncSeq(fields, func(c rune) bool { return c == ' ' || c == ',' }) {
		if kind, ok := kinds[field]; ok {
			r.kinds = append(r.kinds, kind)
		}
		if release, ok := strings.CutPrefix(field, "since:"); ok {
			r.since = guest.Version(release)
		}
		r.anyKind = r.anyKind || field == "any"
		r.closed = r.closed || field == "closed"
		r.required = r.required || field == "required"
	}
}

// at finds the rule for a path at or below r's, and makes it if it is missing.
func (r *rule) at(path string) *rule {
	if path == r.path {
		return r
	}
	if list, ok := strings.CutSuffix(path, "[]"); ok {
		return r.at(list).child("[]", path)
	}
	dot := strings.LastIndexByte(path, '.')
	return r.at(path[:dot]).child(path[dot+1:], path)
}

func (r *rule) child(key, path string) *rule {
	if found := r.keys[key]; found != nil {
		return found
	}
	if r.keys == nil {
		r.keys = map[string]*rule{}
	}
	if key != "[]" && key != "*" {
		r.names = append(r.names, key)
	}
	r.keys[key] = &rule{path: path}
	return r.keys[key]
}
