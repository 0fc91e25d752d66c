// Package wire is the Ethernet switch that joins the guests of one run.
//
// Each card keeps a router of its own, which is QEMU's user network. That takes every
// packet it sees for its own to send on, so it must see only what is meant for it:
//
//	card <-> switch <-> the other guests' cards
//	           ^
//	           v
//	         router -> the outside
//
// The cables are socket pairs that QEMU inherits. They have no name, so nobody else can plug in.
package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
)

// Card is what the switch must know of a guest's NIC.
type Card struct {
	Guest     string // no frame passes between two cards of one guest, which may be bridged
	MAC       net.HardwareAddr
	Addresses []netip.Addr
	// If these are set, DNS queries to Gateway are handed to the router as queries to Resolver.
	Gateway, Resolver netip.Addr
}

// Switch is ready as its zero value.
type Switch struct {
	lock    sync.Mutex
	ports   []*port
	learned map[mac]*port
	running sync.WaitGroup
}

type port struct {
	Card
	card, router *cable
	routerMACs   map[mac]bool
}

// Plug gives the far ends of two cables, for QEMU's `-netdev socket`. The caller closes them.
func (s *Switch) Plug(card Card) (toCard, toRouter *os.File, err error) {
	p := &port{Card: card, routerMACs: map[mac]bool{}}
	p.card, toCard, err = newCable()
	if err != nil {
		return nil, nil, err
	}
	p.router, toRouter, err = newCable()
	if err != nil {
		return nil, nil, errors.Join(err, p.card.conn.Close(), toCard.Close())
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.ports = append(s.ports, p)
	s.running.Go(func() { s.serve(p.card, func(f frame) { s.fromCard(p, f) }) })
	s.running.Go(func() { s.serve(p.router, p.fromRouter) })
	return toCard, toRouter, nil
}

// Close pulls every cable.
func (s *Switch) Close() {
	for _, p := range s.ports {
		p.card.conn.Close()
		p.router.conn.Close()
	}
	s.running.Wait()
}

func (s *Switch) serve(c *cable, handle func(frame)) {
	ended := make(chan struct{})
	defer close(ended)
	s.running.Go(func() { c.write(ended) })
	for reader := bufio.NewReaderSize(c.conn, longestFrame); ; {
		f, err := readFrame(reader)
		if err != nil {
			return
		}
		if len(f) >= headerSize {
			s.lock.Lock()
			handle(f)
			s.lock.Unlock()
		}
	}
}

func (p *port) fromRouter(f frame) {
	p.routerMACs[f.source()] = true
	f.redirectDNS(sourceEnd, p.Resolver, p.Gateway)
	p.card.send(f)
}

func (s *Switch) fromCard(from *port, f frame) {
	const mostMACs = 4096
	if s.learned == nil || len(s.learned) > mostMACs {
		s.learned = map[mac]*port{}
	}
	s.learned[f.source()] = from
	if from.routerMACs[f.destination()] {
		s.route(from, f)
		return
	}
	if f.seeksRouter() {
		from.router.send(f)
	}
	known := s.learned[f.destination()]
	for _, to := range s.ports {
		if to.Guest != from.Guest && (known == nil || known == to || f.isForGroup()) {
			to.card.send(f)
		}
	}
}

// route keeps a packet for a guest on another subnet inside the lab, since a real host may have that address too.
func (s *Switch) route(from *port, f frame) {
	address := f.destinationAddress()
	if i := slices.IndexFunc(s.ports, func(p *port) bool { return slices.Contains(p.Addresses, address) }); i >= 0 {
		f.readdress(s.ports[i].MAC)
		s.ports[i].card.send(f)
		return
	}
	f.redirectDNS(destinationEnd, from.Gateway, from.Resolver)
	from.router.send(f)
}

// A cable carries frames as QEMU's stream sockets do, each after its length.
type cable struct {
	conn  net.Conn
	queue chan frame
}

const longestFrame = 68 << 10 // as in QEMU

func newCable() (c *cable, far *os.File, err error) {
	near, far, err := SocketPair()
	if err != nil {
		return nil, nil, err
	}
	defer near.Close()
	conn, err := net.FileConn(near)
	if err != nil {
		return nil, nil, errors.Join(err, far.Close())
	}
	return &cable{conn: conn, queue: make(chan frame, 1024)}, far, nil
}

// SocketPair gives two joined stream sockets, which a child gets only if it is handed one.
func SocketPair() (near, far *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	return os.NewFile(uintptr(pair[0]), "near"), os.NewFile(uintptr(pair[1]), "far"), nil
}

// send drops a frame that has no room, as any switch does, so that a stalled guest holds up no other.
func (c *cable) send(f frame) {
	select {
	case c.queue <- f:
	default:
	}
}

func (c *cable) write(ended <-chan struct{}) {
	for {
		select {
		case f := <-c.queue:
			if writeFrame(c.conn, f) != nil {
				return
			}
		case <-ended:
			return
		}
	}
}

func writeFrame(w io.Writer, f frame) error {
	parts := net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(f))), f}
	_, err := parts.WriteTo(w)
	return err
}

func readFrame(r io.Reader) (frame, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > longestFrame {
		return nil, errors.New("a frame is too long")
	}
	f := make(frame, size)
	_, err := io.ReadFull(r, f)
	return f, err
}
