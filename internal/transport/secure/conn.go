package secure

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"math/big"
	"net"
	"sync"
	"sync/atomic"
)

// A Conn is a connection that has passed the handshake.
type Conn struct {
	// Socket is what the handshake was given.
	Socket net.Conn

	stream  io.ReadWriter // Socket, or TLS over records
	records *records      // nil if the connection is plain
	altered atomic.Bool
}

func plain(socket net.Conn) *Conn { return &Conn{Socket: socket, stream: socket} }

func encrypted(socket net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *Conn {
	config.MinVersion = tls.VersionTLS13
	config.SessionTicketsDisabled, config.DynamicRecordSizingDisabled = true, true
	r := &records{Conn: socket}
	return &Conn{Socket: socket, stream: side(r, config), records: r}
}

// client accepts only the server that holds key, which its greeting vouched for.
func client(socket net.Conn, key ed25519.PublicKey) *Conn {
	return encrypted(socket, tls.Client, &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection replaces the check of names and authorities
		VerifyConnection: func(s tls.ConnectionState) error {
			if len(s.PeerCertificates) == 0 || !key.Equal(s.PeerCertificates[0].PublicKey) {
				return ErrAltered
			}
			return nil
		},
	})
}

// server puts its public key in key. The client needs none, since it sends its proof inside TLS.
func server(socket net.Conn, key *[ed25519.PublicKeySize]byte) (*Conn, error) {
	own, err := identity()
	if err != nil {
		return nil, err
	}
	copy(key[:], own.public)
	return encrypted(socket, tls.Server, &tls.Config{Certificates: []tls.Certificate{own.Certificate}}), nil
}

type certificate struct {
	tls.Certificate
	public ed25519.PublicKey
}

// identity returns this process's key for TLS, which is random and signs itself.
var identity = sync.OnceValues(func() (certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return certificate{}, err
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return certificate{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, public}, err
})

// IsEncrypted reports whether c uses TLS.
func (c *Conn) IsEncrypted() bool { return c.records != nil }

// Read fails with ErrAltered on a record that was changed, or on the other end's alert that it got one.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.stream.Read(p)
	if err != nil && c.records != nil && c.records.readErr == nil {
		c.altered.Store(true)
		err = fmt.Errorf("%w (%w)", ErrAltered, err)
	}
	return n, err
}

// WasAltered reports whether Read has failed with ErrAltered.
func (c *Conn) WasAltered() bool { return c.altered.Load() }

func (c *Conn) Write(p []byte) (int, error) { return c.stream.Write(p) }

// Close closes the socket. It sends no alert, which could block.
func (c *Conn) Close() error { return c.Socket.Close() }

// Over returns a stream as a socket for a handshake whose Encryption is Always or Never. Those use no address or deadline.
func Over(stream io.ReadWriteCloser) net.Conn {
	type unused struct{ net.Conn }
	return struct {
		io.ReadWriteCloser
		unused
	}{ReadWriteCloser: stream}
}
