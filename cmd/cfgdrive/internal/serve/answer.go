package serve

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// A Piece is a run of an image's bytes that went to a client.
type Piece struct {
	Offset, Size int64
	Ranged       bool // the client asked for a part, not for the whole
}

const (
	pieceSize  = 4 << 20   // the most that is sent before the lender hears of it
	bufferSize = 256 << 10 // a body that fits is read and written in one go
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// answer never logs the requested path, since even a mistyped one holds most of the secret.
func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	reply := &countedReply{ResponseWriter: w}
	what := "(unknown path)"
	switch offer, name := s.find(r); {
	case offer == nil || offer.files[name] == nil:
		http.NotFound(reply, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(reply, "only GET and HEAD", http.StatusMethodNotAllowed)
	default:
		offer.send(reply, r, name)
		what = offer.describe(name)
	}
	span := strings.TrimPrefix(w.Header().Get("Content-Range"), "bytes ")
	line := fmt.Sprintf("%s %s %s %d %d bytes %s", r.RemoteAddr, r.Method, what, reply.status, reply.count, span)
	s.log.Println(strings.TrimSpace(line))
}

func (o *Offer) send(reply *countedReply, r *http.Request, name string) {
	var modified time.Time
	if name == o.imageName {
		modified = o.info.ModTime()
		reply.Header().Set("Etag", o.etag)
		reply.image = o
	}
	reply.Header().Set("Content-Type", "application/octet-stream")
	reply.Header().Set("Cache-Control", "no-store")
	http.ServeContent(reply, r, "", modified, io.NewSectionReader(o.files[name], 0, o.files[name].Size()))
}

// describe names one of the offer's files for the log.
func (o *Offer) describe(name string) string {
	what := o.Path
	if name != o.imageName {
		what += "/" + name
	}
	if o.isStale() {
		what += " (as it was at the start; restart to serve the new one)"
	}
	return what
}

type countedReply struct {
	http.ResponseWriter
	image  *Offer // if that is what is being sent
	status int
	count  int64
}

func (c *countedReply) WriteHeader(status int) {
	c.status = status
	c.ResponseWriter.WriteHeader(status)
}

func (c *countedReply) Write(data []byte) (int, error) {
	n, err := c.ResponseWriter.Write(data)
	c.count += int64(n)
	return n, err
}

// ReadFrom is how ServeContent sends a body: as a limit on the reader that it was given, but for several ranges.
func (c *countedReply) ReadFrom(body io.Reader) (int64, error) {
	rest, _ := body.(*io.LimitedReader)
	if rest == nil || c.image == nil {
		return c.copy(body)
	}
	section, ok := rest.R.(*io.SectionReader)
	if !ok {
		c.tell(0, 0)
		return c.copy(body)
	}
	start, _ := section.Seek(0, io.SeekCurrent) // It cannot fail.
	send := func(size int64) (int64, error) { return c.copy(io.LimitReader(section, size)) }
	if rest.N > bufferSize {
		// net/http has the kernel send a file, which takes 30% less CPU time for a whole image.
		if file := c.image.reopenAt(start); file != nil {
			defer file.Close()
			send = func(size int64) (int64, error) {
				n, err := io.CopyN(c.ResponseWriter, file, size)
				c.count += n
				return n, err
			}
		}
	}
	for c.count < rest.N {
		offset := start + c.count
		n, err := send(min(rest.N-c.count, pieceSize))
		c.tell(offset, n)
		if n == 0 || err != nil {
			return c.count, err
		}
	}
	return c.count, nil
}

func (c *countedReply) copy(body io.Reader) (int64, error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c}, body, buffer[:])
}

func (c *countedReply) tell(offset, size int64) {
	if c.image.sent != nil {
		c.image.sent(Piece{Offset: offset, Size: size, Ranged: c.status == http.StatusPartialContent})
	}
}
