//go:build linux

package guest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"cfgdrive/test/testkit"
)

// A glyph is a character of the VGA font, with a byte for each row.
type glyph [16]byte

// screen reads text off QEMU's picture, so it sees what someone at the machine would, in text mode or a framebuffer.
type screen struct {
	monitor *os.File
	replies *json.Decoder
	picture string
	fonts   [][]byte
}

// attachScreen gives a QEMU that has not yet started a monitor to take pictures through.
func attachScreen(t testing.TB, qemu *exec.Cmd) *screen {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	testkit.Must(t, err)
	ours, theirs := os.NewFile(uintptr(pair[0]), "monitor"), os.NewFile(uintptr(pair[1]), "monitor")
	t.Cleanup(func() {
		ours.Close()
		theirs.Close()
	})
	qemu.ExtraFiles = []*os.File{theirs}
	qemu.Args = append(qemu.Args, "-chardev", "socket,id=monitor,fd=3", "-mon", "chardev=monitor,mode=control")

	// Text mode has the video BIOS's font. A framebuffer has Linux's, which QEMU holds too.
	fonts := [][]byte{fontIn(t, "/usr/share/seabios/vgabios-stdvga.bin"), fontIn(t, qemu.Path)}
	return &screen{ours, json.NewDecoder(ours), filepath.Join(qemu.Dir, "screen.png"), fonts}
}

// fontIn finds a program's font by its second character, a smiling face.
func fontIn(t testing.TB, path string) []byte {
	program := []byte(testkit.ReadFile(t, path))
	face := bytes.Index(program, []byte("\x00\x00\x7e\x81\xa5\x81\x81\xbd\x99\x81\x81\x7e\x00\x00\x00\x00"))
	if face < 0 {
		t.Fatalf("%s has no font that we know", path)
	}
	return program[face-len(glyph{}):]
}

// ScreenShows reports whether the screen had this text, wherever its lines broke.
func (r Result) ScreenShows(text string) bool {
	unbroken := strings.NewReplacer(" ", "", "\n", "")
	return strings.Contains(unbroken.Replace(r.Screen), unbroken.Replace(text))
}

// await gives the screen's text once it holds want, or what stood there when the wait ended.
func (s *screen) await(ctx context.Context, want string) (text string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	context.AfterFunc(ctx, func() { s.monitor.Close() })
	err := s.ask(`{"execute": "qmp_capabilities"}`)
	for err == nil {
		var picture image.Image
		picture, err = s.photograph()
		if err != nil {
			break
		}
		text = s.read(picture)
		if (Result{Screen: text}).ScreenShows(want) {
			return text
		}
		time.Sleep(time.Second)
	}
	return fmt.Sprintf("%s(%v)", text, err)
}

func (s *screen) ask(command string) error {
	_, err := s.monitor.WriteString(command)
	for err == nil {
		var reply struct{ Return, Error json.RawMessage }
		err = s.replies.Decode(&reply)
		if reply.Error != nil {
			return errors.New(string(reply.Error))
		}
		if reply.Return != nil {
			break
		}
	}
	return err
}

func (s *screen) photograph() (image.Image, error) {
	err := s.ask(`{"execute": "screendump", "arguments": {"filename": "screen.png", "format": "png"}}`)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(s.picture)
	if err != nil {
		return nil, err
	}
	return png.Decode(bytes.NewReader(data))
}

func (s *screen) read(picture image.Image) string {
	size := picture.Bounds().Size()
	cellWidth := 8
	if size.X == 720 { // Text mode puts a column between characters.
		cellWidth = 9
	}
	var text strings.Builder
	for y := 0; y+len(glyph{}) <= size.Y; y += len(glyph{}) {
		var line []byte
		for x := 0; x+cellWidth <= size.X; x += cellWidth {
			line = append(line, s.character(glyphAt(picture, x, y)))
		}
		text.WriteString(strings.TrimRight(string(line), " ") + "\n")
	}
	return strings.TrimRight(text.String(), "\n") + "\n"
}

// glyphAt takes the cell's corner, which no letter touches, for the background.
func glyphAt(picture image.Image, left, top int) (g glyph) {
	background := picture.At(left, top)
	for y := range g {
		for x := range 8 {
			if picture.At(left+x, top+y) != background {
				g[y] |= 0x80 >> x
			}
		}
	}
	return g
}

// character gives a question mark for what is not ASCII.
func (s *screen) character(g glyph) byte {
	for _, font := range s.fonts {
		for c := byte(' '); c <= '~'; c++ {
			if g == glyph(font[int(c)*len(g):]) {
				return c
			}
		}
	}
	return '?'
}
