package secure

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
)

// The handshake has three messages. Each is one write, so packet sockets carry it too.
//
//	caller:   greeting, MAC
//	listener: greeting, MAC; or a head that refuses
//	          TLS starts here, if the greetings call for it
//	caller:   MAC
//
// A MAC covers its sender's role and the greetings so far. The listener sends nothing
// that depends on the secret before it has checked the caller's first MAC, so a
// stranger gets nothing to guess the secret from. That MAC could be a recording, which the last cannot.
const (
	roleCaller   = 'h'
	roleListener = 'c'
	roleProof    = 'p'
)

const (
	magic   = "MPJ"
	version = 1 // of the handshake
)

// A head begins both greetings, and is all of a refusal.
type head struct {
	Magic    [len(magic)]byte
	Version  byte
	Protocol Protocol
	Refused  bool
}

type greeting[Intro any] struct {
	Head      head
	Plaintext bool
	Machine   netaddr.MachineID           // zero unless this end would leave the connection plain within a host
	Key       [ed25519.PublicKeySize]byte // the listener's, for TLS
	Nonce     [16]byte
	Intro     Intro
}

func (p Party[Intro]) head() head {
	return head{Magic: [len(magic)]byte([]byte(magic)), Version: version, Protocol: p.Protocol}
}

func (p Party[Intro]) greeting(conn net.Conn) *greeting[Intro] {
	g := &greeting[Intro]{Head: p.head(), Plaintext: p.Encryption == Never, Intro: p.Intro}
	rand.Read(g.Nonce[:])
	// The address alone could lead to a tunnel, and the machine alone be a clone of this one.
	if p.Encryption == BetweenHosts && hostOf(conn.LocalAddr()) == hostOf(conn.RemoteAddr()) {
		g.Machine = netaddr.Machine()
	}
	return g
}

func hostOf(addr net.Addr) string {
	host, _, _ := net.SplitHostPort(addr.String())
	return host
}

// encrypts reports whether TLS follows g and the other end's greeting.
func (g *greeting[Intro]) encrypts(other *greeting[Intro]) bool {
	oneHost := g.Machine == other.Machine && g.Machine != netaddr.MachineID{}
	return !g.Plaintext && !other.Plaintext && !oneHost
}

// disagreement returns an error if just one of the two ends has encryption off.
func (g *greeting[Intro]) disagreement(other *greeting[Intro]) error {
	switch {
	case g.Plaintext == other.Plaintext:
		return nil
	case g.Plaintext:
		return fmt.Errorf("%w: it is off here, and on there", ErrEncryption)
	}
	return fmt.Errorf("%w: it is on here, and off there", ErrEncryption)
}

// A transcript is the greetings so far, and the secret that signs them.
type transcript struct{ secret, greetings []byte }

func (t *transcript) mac(role byte) []byte {
	h := hmac.New(sha256.New, t.secret)
	h.Write([]byte{role})
	h.Write(t.greetings)
	return h.Sum(nil)
}

// verify checks a MAC. With no secret anybody could have made it.
func (t *transcript) verify(role byte, mac []byte) error {
	if len(t.secret) == 0 || !hmac.Equal(mac, t.mac(role)) {
		return ErrSecret
	}
	return nil
}

func (g *greeting[Intro]) send(conn net.Conn, t *transcript, role byte) error {
	data, err := binary.Append(nil, binary.LittleEndian, g)
	if err != nil {
		return err
	}
	t.greetings = append(t.greetings, data...)
	_, err = conn.Write(append(data, t.mac(role)...))
	return err
}

// receive reads the other end's greeting into t, and returns it with its MAC, unchecked.
func (p Party[Intro]) receive(conn net.Conn, t *transcript) (g *greeting[Intro], mac []byte, err error) {
	g = new(greeting[Intro])
	size := binary.Size(g)
	data := make([]byte, size+sha256.Size)
	n, err := io.ReadAtLeast(conn, data, binary.Size(g.Head))
	if err != nil {
		return nil, nil, err
	}
	_, _ = binary.Decode(data, binary.LittleEndian, &g.Head) // data is long enough
	switch {
	case !bytes.HasPrefix(data, []byte(magic)) || g.Head.Version == version && g.Head.Protocol.Name != p.Protocol.Name:
		return nil, nil, ErrStranger
	case g.Head.Version != version || g.Head.Protocol != p.Protocol:
		return nil, nil, ErrVersion
	case g.Head.Refused:
		return nil, nil, ErrSecret
	}
	if _, err = io.ReadFull(conn, data[n:]); err == nil {
		_, err = binary.Decode(data, binary.LittleEndian, g)
	}
	t.greetings = slices.Concat(t.greetings, data[:size])
	return g, data[size:], err
}

// A Call is a connection whose listener has proved itself, and whose caller has not yet.
// So a caller can try several addresses, and commit to one.
type Call struct {
	socket net.Conn
	proof  []byte
	key    ed25519.PublicKey // nil without TLS
}

// Greet begins a handshake as the caller, and returns the listener's intro.
// No step of a handshake has a time limit, or closes socket.
func (p Party[Intro]) Greet(socket net.Conn, secret []byte) (_ *Call, listener Intro, err error) {
	own, t := p.greeting(socket), &transcript{secret: secret}
	if err := own.send(socket, t, roleCaller); err != nil {
		return nil, listener, err
	}
	other, mac, err := p.receive(socket, t)
	if err == nil {
		err = t.verify(roleListener, mac)
	}
	if err != nil {
		return nil, listener, err
	}
	c := &Call{socket: socket, proof: t.mac(roleProof)}
	if err := own.disagreement(other); err != nil {
		_, _ = c.Commit() // so that the listener can tell it from a recording, and say why too
		return nil, listener, err
	}
	if own.encrypts(other) {
		c.key = other.Key[:]
	}
	return c, other.Intro, nil
}

// Commit ends the caller's handshake.
func (c *Call) Commit() (*Conn, error) {
	conn := plain(c.socket)
	if c.key != nil {
		conn = client(c.socket, c.key)
	}
	if _, err := conn.Write(c.proof); err != nil {
		return nil, err
	}
	return conn, nil
}

// Answer is the listener's handshake, and returns the caller's intro. secretOf returns the secret
// that the caller must know, or nil to refuse it. The intro is true if the error is nil or has ErrEncryption.
func (p Party[Intro]) Answer(socket net.Conn, secretOf func(caller Intro) []byte) (_ *Conn, caller Intro, err error) {
	t := new(transcript)
	other, mac, err := p.receive(socket, t)
	if err == nil {
		t.secret = secretOf(other.Intro)
		err = t.verify(roleCaller, mac)
	}
	if errors.Is(err, ErrSecret) || errors.Is(err, ErrVersion) {
		refusal := p.head()
		refusal.Refused = true
		_ = binary.Write(socket, binary.LittleEndian, refusal) // a courtesy, so that the caller can name the cause
	}
	if err != nil {
		return nil, caller, err
	}
	own, conn := p.greeting(socket), plain(socket)
	if own.encrypts(other) {
		if conn, err = server(socket, &own.Key); err != nil {
			return nil, caller, err
		}
	}
	if err = own.send(socket, t, roleListener); err == nil {
		_, err = io.ReadFull(conn, mac)
	}
	if err == nil {
		err = t.verify(roleProof, mac)
	}
	if err != nil {
		return nil, caller, err
	}
	if err := own.disagreement(other); err != nil {
		return nil, other.Intro, err
	}
	return conn, other.Intro, nil
}
