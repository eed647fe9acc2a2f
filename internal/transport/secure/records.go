package secure

import (
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
)

// ErrDrained is what Read returns, after Detach, when it has used all that was fed.
// crypto/tls can go on after an error that is temporary.
var ErrDrained net.Error = drained{}

type drained struct{}

func (drained) Error() string   { return "no whole record has come" }
func (drained) Timeout() bool   { return false }
func (drained) Temporary() bool { return true }

const (
	recordHeader = 5 // a type, a version and a length
	recordData   = 16 << 10
	// recordOverhead is the header, the inner type and the tag.
	recordOverhead = recordHeader + 1 + 16
)

// records is what crypto/tls reads and writes: a socket or, once detached, its owner's buffers.
type records struct {
	net.Conn
	detached bool

	// Only the reader uses these.
	fed     []byte
	readErr error // of the last Read
	header  [recordHeader]byte
	have    int    // bytes in header
	left    int    // bytes of the record still to come
	total   uint64 // bytes read

	unfinished atomic.Uint64 // total, or zero between records

	mu     sync.Mutex // guards sealed, since a reader writes alerts
	sealed []byte     // nil outside Seal
}

func (r *records) Read(p []byte) (n int, err error) {
	switch {
	case !r.detached:
		n, err = r.Conn.Read(p)
	case len(r.fed) == 0:
		r.fed, err = nil, ErrDrained
	default:
		n = copy(p, r.fed)
		r.fed = r.fed[n:]
	}
	r.readErr = err
	r.follow(p[:n])
	return n, err
}

// follow keeps track of where records end.
func (r *records) follow(p []byte) {
	r.total += uint64(len(p))
	for len(p) > 0 {
		if r.left > 0 {
			n := min(r.left, len(p))
			r.left, p = r.left-n, p[n:]
			continue
		}
		n := copy(r.header[r.have:], p)
		if r.have, p = r.have+n, p[n:]; r.have == recordHeader {
			r.have, r.left = 0, int(binary.BigEndian.Uint16(r.header[3:]))
		}
	}
	if r.left+r.have > 0 {
		r.unfinished.Store(r.total)
	} else if r.unfinished.Load() != 0 {
		r.unfinished.Store(0)
	}
}

func (r *records) Write(p []byte) (int, error) {
	if !r.detached {
		return r.Conn.Write(p)
	}
	r.mu.Lock()
	if r.sealed != nil {
		r.sealed = append(r.sealed, p...)
	}
	r.mu.Unlock()
	return len(p), nil
}

func (r *records) swap(sealed []byte) []byte {
	r.mu.Lock()
	sealed, r.sealed = r.sealed, sealed
	r.mu.Unlock()
	return sealed
}

// Unfinished returns zero unless a part of a record has come, and then a number that changes when more does.
// A record's length is checked only with the whole record, so one that was changed can keep it unfinished for ever.
func (c *Conn) Unfinished() uint64 {
	if c.records == nil {
		return 0
	}
	return c.records.unfinished.Load()
}

// Detach ends an encrypted connection's use of its socket, so that the caller can poll that. It then
// calls Seal in place of Write, and Feed before Read. Read may have records in hand already.
func (c *Conn) Detach() { c.records.detached = true }

// Feed gives Read the next bytes from the socket. They must stay unchanged until Read has returned ErrDrained.
func (c *Conn) Feed(sealed []byte) { c.records.fed = sealed }

// SealedSize returns the most that Seal makes of two parts with n bytes in all.
func SealedSize(n int) int { return n + (n/recordData+2)*recordOverhead }

// Seal encrypts a and then b into room, and returns what is to be sent.
func (c *Conn) Seal(room, a, b []byte) (sealed []byte, err error) {
	c.records.swap(room[:0])
	for _, part := range [...][]byte{a, b} {
		if len(part) > 0 && err == nil {
			_, err = c.stream.Write(part)
		}
	}
	return c.records.swap(nil), err
}
