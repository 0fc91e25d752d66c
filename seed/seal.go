package seed

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"

	"filippo.io/age"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// sealing is how a drive's tree is divided. The checks see the whole tree, and only packing sees this.
type sealing struct {
	*sealed.Sealer
	hidden *tree.Entry // what is encrypted
	open   *tree.Entry // the rest, without the parts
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
		if sealed.IsRecipient(given.Text) || sealed.IsPrivate(given.Text) {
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

// layOut gives the tree that goes into the image. Its parts can be read once, and only until ctx ends.
func (s *sealing) layOut(ctx context.Context) (*tree.Entry, error) {
	// Enough parts for every core, none so small that its key costs more than its bytes, and none too large for FAT.
	const wanted, smallest, largest = 64, 1 << 20, 1 << 30
	_, total := s.hidden.Totals()
	limit := min(max(total/wanted, smallest), largest)
	parts := []*partStream{}
	for at, entry := range s.hidden.All() {
		if at == sealed.EnvPath {
			continue
		}
		listed := outline(at, entry)
		room := sealed.Room(listed)
		if len(parts) == 0 || parts[len(parts)-1].room+room > limit {
			parts = append(parts, &partStream{ctx: ctx, sealer: s.Sealer})
		}
		last := parts[len(parts)-1]
		last.listed = append(last.listed, listed)
		last.entries = append(last.entries, entry)
		last.room += room
	}
	root, err := s.open.With(sealed.IndexPath, tree.NewLateFile(0o644))
	for i, part := range parts {
		if err == nil {
			root, err = root.With(sealed.PartPath(i+1), tree.NewFileFrom(0o644, part, s.Size(part.room)))
		}
	}
	return root, err
}

// index needs the sums of the hidden files.
func (s *sealing) index(id string, sources []manifest.Source, env []byte) ([]byte, error) {
	contents := manifest.Manifest{ID: id, Sources: sources}
	contents.Entries, _ = listEntries(s.hidden)
	return s.Index(&contents, env)
}

// A partStream makes a part as it is read. One goroutine reads, hashes and encrypts
// the files, while the reader's hashes and writes the result.
type partStream struct {
	ctx     context.Context
	sealer  *sealed.Sealer
	listed  []manifest.Entry
	entries []*tree.Entry
	room    int64

	start  sync.Once
	pipe   *io.PipeReader
	offset int64
}

// ReadAt takes only the bytes that come next, since the same key is never used twice.
func (p *partStream) ReadAt(data []byte, offset int64) (int, error) {
	if offset != p.offset {
		return 0, errors.New("a sealed part can be read only once")
	}
	p.start.Do(p.run)
	n, err := io.ReadFull(p.pipe, data)
	p.offset += int64(n)
	if p.offset == p.sealer.Size(p.room) {
		if extra, _ := io.Copy(io.Discard, p.pipe); extra > 0 {
			return 0, errors.New("a sealed part is longer than was planned")
		}
	}
	return n, err
}

func (p *partStream) run() {
	reader, writer := io.Pipe()
	p.pipe = reader
	stop := context.AfterFunc(p.ctx, func() { writer.CloseWithError(p.ctx.Err()) })
	go func() {
		defer stop()
		writer.CloseWithError(p.write(writer))
	}()
}

// partBuffers are handed from part to part.
type partBuffers struct {
	files tree.Copier
	ahead *bufio.Writer // lets the two goroutines work at once
}

var spareBuffers = sync.Pool{New: func() any { return &partBuffers{ahead: bufio.NewWriterSize(nil, 512<<10)} }}

func (p *partStream) write(w io.Writer) error {
	buffers := spareBuffers.Get().(*partBuffers)
	defer spareBuffers.Put(buffers)
	defer buffers.files.Close()
	buffers.ahead.Reset(w)
	content := func(w io.Writer, i int) error { return buffers.files.Copy(w, p.entries[i]) }
	if err := p.sealer.Write(buffers.ahead, p.listed, content); err != nil {
		return err
	}
	return buffers.ahead.Flush()
}
