package udp

// This file hands the kernel pointers into a socket's own arrays. They are on
// the heap, which does not move, and no call outlasts the socket or blocks.

import (
	"encoding/binary"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	sendBatch    = 32
	receiveBatch = 8
	// The limits of one segmented send: the oldest kernels' count, and the
	// largest UDP payload over IPv4.
	maxSegments  = 64
	maxSegmented = 65535 - 28
)

type mmsghdr struct {
	unix.Msghdr
	size uint32
}

// A slot is what one mmsghdr points to.
type slot struct {
	name    sockaddr
	iov     unix.Iovec
	control struct {
		unix.Cmsghdr
		value [8]byte
	}
}

func (s *slot) attach(h *mmsghdr) {
	h.Name, h.Iov, h.Control = &s.name[0], &s.iov, (*byte)(unsafe.Pointer(&s.control))
	h.SetIovlen(1)
}

// A sockaddr is a struct sockaddr_in or sockaddr_in6.
type sockaddr [unix.SizeofSockaddrInet6]byte

func (a *sockaddr) set(family int, to netip.AddrPort) (size uint32) {
	binary.NativeEndian.PutUint16(a[:], uint16(family))
	binary.BigEndian.PutUint16(a[2:], to.Port())
	if family == unix.AF_INET {
		*(*[4]byte)(a[4:]) = to.Addr().As4()
		return unix.SizeofSockaddrInet4
	}
	*(*[16]byte)(a[8:]) = to.Addr().As16()
	return unix.SizeofSockaddrInet6
}

func (a *sockaddr) get() netip.AddrPort {
	port := binary.BigEndian.Uint16(a[2:])
	if binary.NativeEndian.Uint16(a[:]) == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a[4:])), port)
	}
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(a[8:])).Unmap(), port)
}

// A train is packets to one address, end to end in the sender's buffer, all of
// one size but the last. The kernel takes it as one and cuts it up late or never.
type train struct {
	to          netip.AddrPort
	start, end  int
	size, count int
}

type sender struct {
	family     int
	segmenting bool
	refusal    error
	out        []byte
	trains     []train
	outHeaders [sendBatch]mmsghdr
	outSlots   [sendBatch]slot
}

func (s *sender) init(family int) {
	s.family, s.out, s.trains = family, make([]byte, maxDatagram), make([]train, 0, sendBatch)
	for i := range s.outSlots {
		slot := &s.outSlots[i]
		slot.attach(&s.outHeaders[i])
		slot.control.Level, slot.control.Type = unix.IPPROTO_UDP, unix.UDP_SEGMENT
		slot.control.SetLen(unix.CmsgLen(2))
	}
}

func (s *socket) Packet(to netip.AddrPort, size int) []byte {
	if s.family == unix.AF_INET && !to.Addr().Is4() {
		s.Flush()
		return s.out[:size] // in no train, so it is lost
	}
	at := 0
	if n := len(s.trains); n > 0 {
		t := &s.trains[n-1]
		switch at = t.end; {
		case at+size > maxSegmented || n == sendBatch:
			s.Flush()
			at = 0
		case s.segmenting && size <= t.size && t.count < maxSegments && t.end-t.start == t.size*t.count && t.to == to:
			t.end += size
			t.count++
			return s.out[at:t.end]
		}
	}
	s.trains = append(s.trains, train{to: to, start: at, end: at + size, size: size, count: 1})
	return s.out[at : at+size]
}

func (s *socket) Flush() {
	if len(s.trains) == 0 {
		return
	}
	if t := &s.trains[0]; len(s.trains) == 1 && t.count == 1 {
		s.sendOne(t.to, s.out[:t.end])
	} else {
		s.sendTrains()
	}
	s.trains = s.trains[:0]
}

func (s *socket) sendOne(to netip.AddrPort, packet []byte) {
	name := &s.outSlots[0].name
	size := name.set(s.family, to)
	_, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s.fd), uintptr(unsafe.Pointer(&packet[0])), uintptr(len(packet)),
		0, uintptr(unsafe.Pointer(name)), uintptr(size))
	s.note(errno)
}

func (s *socket) sendTrains() {
	for i := range s.trains {
		t, h, slot := &s.trains[i], &s.outHeaders[i], &s.outSlots[i]
		h.Namelen = slot.name.set(s.family, t.to)
		slot.iov.Base = &s.out[t.start]
		slot.iov.SetLen(t.end - t.start)
		h.SetControllen(0)
		if t.count > 1 {
			binary.NativeEndian.PutUint16(slot.control.value[:], uint16(t.size))
			h.SetControllen(unix.CmsgSpace(2))
		}
	}
	for i := 0; i < len(s.trains); {
		sent, _, errno := unix.RawSyscall6(unix.SYS_SENDMMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&s.outHeaders[i])),
			uintptr(len(s.trains)-i), 0, 0, 0)
		if errno == 0 {
			i += int(sent)
			continue
		}
		s.note(errno)
		if errno == unix.EIO && s.trains[i].count > 1 {
			s.segmenting = false // the interface cannot compute the segments' checksums
		}
		i++
	}
}

// note keeps an error for Refusal, unless it is routine: a full buffer, or a probe of the MTU.
func (s *sender) note(errno unix.Errno) {
	if errno != 0 && errno != unix.EAGAIN && errno != unix.ENOBUFS && errno != unix.EMSGSIZE {
		s.refusal = os.NewSyscallError("send", errno)
	}
}

type receiver struct {
	// flowing is set while every look finds packets. Otherwise only one is
	// asked for: looking for a second would delay the first.
	flowing   bool
	in        []byte
	inHeaders [receiveBatch]mmsghdr
	inSlots   [receiveBatch]slot
}

func (r *receiver) init() {
	r.in = make([]byte, receiveBatch*maxDatagram)
	for i := range r.inSlots {
		slot := &r.inSlots[i]
		slot.attach(&r.inHeaders[i])
		slot.iov.Base = &r.in[i*maxDatagram]
		slot.iov.SetLen(maxDatagram)
		r.inHeaders[i].reset()
	}
}

func (h *mmsghdr) reset() {
	h.Namelen = unix.SizeofSockaddrInet6
	h.SetControllen(unix.CmsgSpace(4))
}

func (s *socket) Receive(sink Sink) bool {
	want := 1
	if s.flowing {
		want = receiveBatch
	}
	got, _, errno := unix.RawSyscall6(unix.SYS_RECVMMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&s.inHeaders[0])), uintptr(want), 0, 0, 0)
	if s.flowing = errno == 0; !s.flowing {
		return false
	}
	for i := range int(got) {
		h, slot := &s.inHeaders[i], &s.inSlots[i]
		data := s.in[i*maxDatagram:][:h.size]
		size := len(data)
		if h.Controllen > 0 && slot.control.Level == unix.IPPROTO_UDP && slot.control.Type == unix.UDP_GRO {
			size = max(1, int(binary.NativeEndian.Uint32(slot.control.value[:])))
		}
		h.reset()
		from := slot.name.get()
		for ; len(data) > size; data = data[size:] {
			sink.Input(from, data[:size])
		}
		sink.Input(from, data)
	}
	return true
}
