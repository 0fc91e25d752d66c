package serve

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A Piece is a run of an image's bytes that went to a client.
type Piece struct {
	Offset, Size int64
	Ranged       bool // the client asked for a part, not for the whole
}

// pieceSize is the most that is sent before the lender hears of it.
const pieceSize = 4 << 20

// answer never logs the requested path, since even a mistyped one holds most of the secret.
func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	folder, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	reply := &countedReply{ResponseWriter: w}
	what := "(unknown path)"
	switch offer := s.find(folder); {
	case offer == nil || offer.files[name] == nil:
		http.NotFound(reply, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(reply, "only GET and HEAD", http.StatusMethodNotAllowed)
	default:
		what = offer.send(reply, r, name)
	}
	line := fmt.Sprintf("%s %s %s %d %d bytes %s", r.RemoteAddr, r.Method, what, reply.status, reply.count, reply.span())
	s.log.Println(strings.TrimSpace(line))
}

// send answers with one of the offer's files, and names it for the log.
func (o *Offer) send(reply *countedReply, r *http.Request, name string) (what string) {
	what = o.Path
	if name != o.imageName {
		what += "/" + name
	}
	size := o.files[name].Size()
	var content io.ReadSeeker = io.NewSectionReader(o.files[name], 0, size)
	var modified time.Time
	if o.image != nil {
		modified = o.info.ModTime()
		reply.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, modified.UnixNano(), size))
		file := o.reopen()
		defer file.Close()
		switch {
		case file == nil:
			what += " (as it was at the start; restart to serve the new one)"
		case name == o.imageName:
			content = file // net/http has the kernel send a file.
		}
	}
	reply.sent = o.sent
	reply.Header().Set("Content-Type", "application/octet-stream")
	reply.Header().Set("Cache-Control", "no-store")
	http.ServeContent(reply, r, "", modified, content)
	return what
}

type countedReply struct {
	http.ResponseWriter
	status int
	count  int64
	sent   func(Piece)
}

func (c *countedReply) span() string {
	return strings.TrimPrefix(c.Header().Get("Content-Range"), "bytes ")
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

// ReadFrom is how ServeContent sends a body. It passes the file on in the one wrapping that net/http sees through.
func (c *countedReply) ReadFrom(body io.Reader) (total int64, err error) {
	rest, ok := body.(*io.LimitedReader)
	if !ok {
		return io.Copy(struct{ io.Writer }{c}, body)
	}
	for rest.N > 0 && err == nil {
		var n int64
		n, err = io.CopyN(c.ResponseWriter, rest.R, min(rest.N, pieceSize))
		c.tell(n)
		rest.N -= n
		total += n
	}
	return total, err
}

// tell counts the next size bytes of a body.
func (c *countedReply) tell(size int64) {
	if c.sent != nil {
		piece := Piece{Ranged: c.status == http.StatusPartialContent}
		first, _, _ := strings.Cut(c.span(), "-")
		// A reply with several ranges names none in its header, and counts as a read of nothing.
		if start, err := strconv.ParseInt(first, 10, 64); err == nil || !piece.Ranged {
			piece.Offset = start + c.count
			piece.Size = size
		}
		c.sent(piece)
	}
	c.count += size
}
