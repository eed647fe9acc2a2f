package niodev

import (
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/mpjbuf"
)

const (
	// sealedReadSize is the memory for one read of an encrypted socket: readSize to decrypt into, and the rest for records.
	sealedReadSize = 128 << 10
	// sealSize is how much of a payload is encrypted for one write. The receiver decrypts that while the next is encrypted.
	// With its headers it fits the largest packet that the kernel hands to an interface.
	sealSize = 63 << 10
)

// encrypt makes s carry conn's records. Nobody else can use s yet.
func (s *socket) encrypt(conn *secure.Conn) error {
	conn.Detach()
	s.tls = conn
	// The handshake's last read may have taken frames along, of which epoll knows nothing.
	return s.open(nil, make([]byte, readSize))
}

// open decrypts what came from the socket, and gives it to the link.
func (s *socket) open(sealed, buf []byte) error {
	s.tls.Feed(sealed)
	if err := read(s.tls, s.link, buf); err != secure.ErrDrained { //nolint:errorlint // it comes bare, on every read
		return err
	}
	return nil
}

// seal encrypts the next of the batch, whose rest is head and body, unless the last is still to be sent.
func (s *socket) seal(head, body []byte) (err error) {
	if len(s.sealed) > 0 {
		return nil
	}
	body = body[:min(len(body), sealSize)]
	if s.written == 0 { // the first part is the longest
		if s.room, err = mpjbuf.Alloc(secure.SealedSize(len(head) + len(body))); err != nil {
			return err
		}
	}
	s.written += len(head) + len(body)
	s.sealed, err = s.tls.Seal(s.room.Bytes(), head, body)
	return err
}
