package seed

import (
	"io"
	"sync"

	"filippo.io/age"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/secret"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// sealing is how a drive's tree is divided. The checks see the whole tree, and only packing sees this.
type sealing struct {
	*sealed.Sealer
	hidden *tree.Entry // what is encrypted
	open   *tree.Entry // the rest, without the parts
	packed *tree.Entry // open with the parts, which can be read once
	key    []byte      // see driveKey
}

// readSealer gives nil for a drive that is not to be sealed, or cannot be.
func (j *Job) readSealer(d *Drive) *sealed.Sealer {
	if !d.Has(spec.SealTo) {
		return nil
	}
	var recipients []age.Recipient
	parseFile := func(name string, raw []byte, problems *diag.List) []age.Recipient {
		return sealed.ParseRecipients(diag.Pos{File: name}, raw, problems)
	}
	for _, given := range d.Settings[spec.SealTo] {
		if sealed.IsRecipient(given.Text) || secret.MayBeKey(given.Text) {
			recipients = append(recipients, sealed.ParseRecipients(given.Pos, []byte(given.Text), &d.problems)...)
		} else {
			recipients = append(recipients, j.recipients.file(&j.inputs, given, &d.problems, parseFile)...)
		}
	}
	at := d.Get(spec.SealTo).Pos
	if !d.Has(spec.Plan) {
		d.problems.Errorf(at, "sealing needs a plan, as only the agent opens what is sealed").
			Fix("add `plan`, or write `seal-to: null` for this drive")
	}
	if len(recipients) == 0 || d.Plan == nil {
		return nil
	}
	sealer, err := sealed.NewSealer(recipients, j.epoch)
	d.problems.Add(at, err)
	return sealer
}

// divide parts the folder dir into the entries that marks also has, and the others. A folder may be in both.
func divide(dir, marks *tree.Entry) (marked, others *tree.Entry) {
	marked = &tree.Entry{Name: dir.Name, Mode: dir.Mode}
	others = &tree.Entry{Name: dir.Name, Mode: dir.Mode}
	for _, child := range dir.Children {
		switch mark := marks.Lookup(child.Name); {
		case mark == nil:
			others.Children = append(others.Children, child)
		case mark == child || !child.IsDir():
			marked.Children = append(marked.Children, child)
		default:
			in, out := divide(child, mark)
			marked.Children = append(marked.Children, in)
			if len(out.Children) > 0 {
				others.Children = append(others.Children, out)
			}
		}
	}
	return marked, others
}

// layOut divides root, of which forTheAgent is to be hidden, and makes the tree that goes into the image.
func (s *sealing) layOut(root, forTheAgent *tree.Entry) (err error) {
	s.hidden, s.open = divide(root, forTheAgent)
	// Enough parts for every core, none so small that its key costs more than its bytes, and none too large for FAT.
	const wanted, smallest, largest = 64, 2 << 20, 1 << 30
	_, total := s.hidden.Totals()
	limit := min(max(total/wanted, smallest), largest)
	var parts []*sealedPart
	for at, entry := range s.hidden.All() {
		if at == sealed.EnvPath || isImplied(entry) {
			continue
		}
		room := sealed.Room(outline(at, entry))
		if len(parts) == 0 || parts[len(parts)-1].room+room > limit {
			parts = append(parts, &sealedPart{sealer: s.Sealer})
		}
		parts[len(parts)-1].add(at, entry, room)
	}
	s.packed, err = s.open.With(sealed.IndexPath, tree.NewLateFile(0o644))
	for i, part := range parts {
		if err == nil {
			s.packed, err = s.packed.With(sealed.PartPath(i+1), tree.NewGeneratedFile(0o644, s.Size(part.room), part.write))
		}
	}
	return err
}

// isImplied picks the folders that tar makes by itself for what is in them. The index lists them all the same.
func isImplied(entry *tree.Entry) bool { return len(entry.Children) > 0 && entry.Mode.Perm() == 0o755 }

// index needs the sums of the hidden files.
func (s *sealing) index(id string, sources []manifest.Source, env []byte) ([]byte, error) {
	contents := manifest.Manifest{ID: id, Sources: sources}
	contents.Entries, _ = listEntries(s.hidden)
	return s.Index(&contents, env)
}

// A sealedPart is the entries that go into one encrypted archive.
type sealedPart struct {
	sealer  *sealed.Sealer
	paths   []string
	entries []*tree.Entry
	room    int64
}

func (p *sealedPart) add(at string, entry *tree.Entry, room int64) {
	p.paths = append(p.paths, at)
	p.entries = append(p.entries, entry)
	p.room += room
}

var spareCopiers = sync.Pool{New: func() any { return new(tree.Copier) }}

// write reads, hashes and encrypts the files.
func (p *sealedPart) write(w io.Writer) error {
	files := spareCopiers.Get().(*tree.Copier)
	defer spareCopiers.Put(files)
	defer files.Close()
	listed := make([]manifest.Entry, len(p.entries))
	for i, entry := range p.entries {
		listed[i] = outline(p.paths[i], entry)
	}
	return p.sealer.Write(w, listed, func(w io.Writer, i int) error { return files.Copy(w, p.entries[i]) })
}
