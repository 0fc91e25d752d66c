package cloudinit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/guest"
)

// VendorData is a checked vendor-data file.
type VendorData struct {
	files  []*UserData
	json   []byte // if it came as vendor_data.json
	config *pyyaml.Node
	digest [sha256.Size]byte
}

// LoadVendorData checks a user's file: anything that user-data can be, or OpenStack's vendor_data.json.
func LoadVendorData(name string, raw []byte, problems *diag.List) *VendorData {
	return LoadVendorDataFor(nil, name, raw, problems)
}

// LoadVendorDataFor is LoadVendorData for g, which may be nil.
func LoadVendorDataFor(g *guest.Guest, name string, raw []byte, problems *diag.List) *VendorData {
	if orUnknown(g).Windows {
		problems.Warnf(diag.Pos{File: name}, "cloudbase-init reads no vendor-data").Under("vendor-data-ignored").
			Fix("give it as user-data")
	}
	text := textfile.Clean(raw)
	if start := bytes.TrimSpace(text); len(start) > 0 && bytes.ContainsAny(start[:1], `{["`) {
		return vendorJSON(loader{mend: true, guest: g}, name, text, problems)
	}
	return newVendorData(nil, LoadUserDataFor(g, name, raw, problems))
}

// ReadVendorData checks the vendor-data of a finished drive.
func ReadVendorData(laidOut layout.Layout, name string, raw []byte, problems *diag.List) *VendorData {
	if laidOut == layout.NoCloud {
		return newVendorData(nil, ReadUserData(name, raw, problems))
	}
	return vendorJSON(loader{}, name, raw, problems)
}

func newVendorData(json []byte, files ...*UserData) *VendorData {
	v := &VendorData{files: files, json: json, digest: sha256.Sum256(json)}
	if json == nil && len(files) > 0 {
		v.digest = files[0].digest
	}
	v.config = applyAll(pyyaml.NewMap(), v.parts(), new(diag.List))
	return v
}

func (v *VendorData) parts() (parts []*part) {
	for _, file := range v.files {
		parts = append(parts, file.parts...)
	}
	return parts
}

// vendorJSON reads each text with a copy of fresh.
func vendorJSON(fresh loader, name string, text []byte, problems *diag.List) *VendorData {
	doc, err := pyyaml.ParseJSON(name, text)
	if problems.Add(diag.Pos{File: name}, err) {
		return newVendorData(text)
	}
	checkSyntax(doc, problems)
	value := doc.Root
	if value.Kind == pyyaml.Map {
		value = value.Get("cloud-init")
		if value == nil {
			checkVendorMap(doc.Root, problems)
			return newVendorData(text)
		}
	}
	texts := value.Items
	if value.Kind != pyyaml.List && !value.IsNull() {
		texts = []*pyyaml.Node{value}
	}
	if len(texts) > MaxParts {
		problems.Errorf(value.Pos, "past the limit of %d parts", MaxParts)
		texts = nil
	}
	var files []*UserData
	for i, n := range texts {
		if n.Kind != pyyaml.String {
			problems.Errorf(n.Pos, "cloud-init drops vendor-data that is %s", n.Kind).
				Fix(`give text, as in {"cloud-init": "#cloud-config\n..."}, or a plain cloud-config file`)
			continue
		}
		l := fresh
		file := l.load(fmt.Sprintf("%s (text %d)", name, i+1), []byte(n.Text), problems)
		if l.mend && !bytes.Equal(bytes.TrimSuffix(file.packed, []byte("\n")),
			bytes.TrimSuffix([]byte(n.Text), []byte("\n"))) {
			n.Text = string(file.packed)
			text = nil
		}
		files = append(files, file)
	}
	if text == nil { // A text was mended.
		text = marshalJSON(doc.Root)
	}
	return newVendorData(text, files...)
}

func checkVendorMap(root *pyyaml.Node, problems *diag.List) {
	if len(root.Pairs) == 0 {
		return
	}
	problem := problems.Warnf(root.Pos, `cloud-init ignores vendor-data that has no "cloud-init" key`).
		Under("vendor-data-ignored").Fix(`write {"cloud-init": "#cloud-config\n..."}, or give a plain cloud-config file`)
	if slices.ContainsFunc(root.Pairs, func(pair pyyaml.Pair) bool {
		return keyTable().key(pair.Key.Text) != nil && pair.Key.Text != "version" ||
			diag.Nearest(pair.Key.Text, []string{"cloud-init"}) != ""
	}) {
		problem.Severity = diag.Error
	}
}

// PackVendorData gives the layout's vendor-data file, or nil if there is none.
func (s *Seed) PackVendorData() ([]byte, error) {
	v := cmp.Or(s.VendorData, &VendorData{})
	parts := v.parts()
	var text []byte
	switch {
	case s.RouteHook != nil && len(parts) == 0:
		text = s.RouteHook
	case s.RouteHook != nil:
		text = writeMIME(slices.Insert(parts, 0, &part{kind: boothook, filename: "cfgdrive-routes", body: s.RouteHook}))
	case len(v.files) == 0 || v.json != nil && s.Layout != layout.NoCloud:
		return v.json, nil
	case len(v.files) > 1 || s.Layout != layout.NoCloud && isGzip(v.files[0].packed):
		text = writeMIME(parts)
	default:
		text = v.files[0].packed
	}
	if s.Layout == layout.NoCloud {
		return text, nil
	}
	out := pyyaml.NewMap()
	if v.json != nil { // Its other keys are for other readers.
		doc, err := pyyaml.ParseJSON("vendor-data", v.json)
		if err != nil {
			return nil, err
		}
		out.Pairs = doc.Root.Pairs
	}
	return marshalJSON(out.Set("cloud-init", pyyaml.NewString(string(text)))), nil
}
