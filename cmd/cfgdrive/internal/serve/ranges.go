package serve

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// A BMC reads an image as thousands of small ranges, one after another on one connection. For each request net/http
// starts a goroutine to watch the connection, and writes the reply in two pieces. So once a client has shown that it
// knows an image's URL, its connection is served by the loop here, which is 1.4 times as fast for ranges of 64 KiB.

func isRangeInASeries(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Range") != "" && allowsAnother(r)
}

func allowsAnother(r *http.Request) bool {
	return r.ProtoAtLeast(1, 1) && !r.Close && r.ContentLength == 0
}

// takeOver answers r and the requests that follow it, until the connection or ctx ends.
func (s *Server) takeOver(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		s.answer(w, r)
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	limited := &io.LimitedReader{R: buffered}
	requests := bufio.NewReader(limited)
	client := r.RemoteAddr
	reply := &directReply{conn: conn, header: http.Header{}}
	for err == nil {
		r.RemoteAddr = client
		reply.begin(r)
		s.answer(reply, r)
		if reply.flush() != nil || reply.isLast || reply.missing != 0 {
			return
		}
		limited.N = http.DefaultMaxHeaderBytes
		err = conn.SetReadDeadline(time.Now().Add(idleTime))
		if err == nil {
			r, err = http.ReadRequest(requests)
		}
	}
}

// directReply is a ResponseWriter that sends the header with the first of the body.
// A reply that names no length, as errors do not, ends its connection.
type directReply struct {
	conn    net.Conn
	header  http.Header
	pending bytes.Buffer
	missing int64 // of the body
	isHead  bool
	isLast  bool
}

func (d *directReply) begin(r *http.Request) {
	clear(d.header)
	d.isHead = r.Method == http.MethodHead
	d.isLast = !allowsAnother(r)
}

func (d *directReply) Header() http.Header { return d.header }

func (d *directReply) WriteHeader(status int) {
	length, err := strconv.ParseInt(d.header.Get("Content-Length"), 10, 64)
	if !d.isHead {
		d.missing = length
	}
	if err != nil || d.isLast {
		d.isLast = true
		d.header.Set("Connection", "close")
	}
	d.header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	fmt.Fprintf(&d.pending, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = d.header.Write(&d.pending) // A buffer cannot fail.
	d.pending.WriteString("\r\n")
}

func (d *directReply) Write(data []byte) (int, error) {
	if d.isHead {
		return len(data), nil
	}
	pieces := net.Buffers{d.pending.Bytes(), data}
	_, err := pieces.WriteTo(d.conn)
	d.pending.Reset()
	if err != nil {
		return 0, err
	}
	d.missing -= int64(len(data))
	return len(data), nil
}

// ReadFrom lets the kernel send a file.
func (d *directReply) ReadFrom(body io.Reader) (int64, error) {
	if err := d.flush(); err != nil {
		return 0, err
	}
	n, err := io.Copy(d.conn, body)
	d.missing -= n
	return n, err
}

func (d *directReply) flush() error {
	_, err := d.pending.WriteTo(d.conn)
	return err
}
