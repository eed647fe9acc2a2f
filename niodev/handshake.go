package niodev

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/xdev"
)

// The handshake is four messages of fixed size (docs/wire-protocol.md): hello,
// challenge, proof and verdict. Each side's proof covers the other's nonce.
const (
	magic         = "MPJT"
	nonceSize     = 16
	helloBody     = len(magic) + 4 + 4 + 16 + nonceSize // version, dialer's index, listener's UUID
	helloSize     = helloBody + sha256.Size
	challengeSize = nonceSize + sha256.Size

	verdictUse   = 1
	verdictYield = 2 // both dialed, and the other connection is the one to use
)

var errStranger = errors.New("something else answered there: another process, job or version")

// A greeting is a handshake that is half done.
type greeting struct {
	secret     []byte
	transcript []byte
}

func (g *greeting) mac(role byte) []byte {
	h := hmac.New(sha256.New, g.secret)
	h.Write([]byte{role})
	h.Write(g.transcript)
	return h.Sum(nil)
}

func nonce() []byte {
	b := make([]byte, nonceSize)
	rand.Read(b)
	return b
}

func helloPrefix(job *xdev.Job, from, to int) []byte {
	b := binary.LittleEndian.AppendUint32([]byte(magic), wire.Version)
	b = binary.LittleEndian.AppendUint32(b, uint32(from))
	id := job.ProcessID(to)
	return append(b, id[:]...)
}

// greet checks that the other end of conn is the given process of the job.
func greet(conn io.ReadWriter, job *xdev.Job, process int) (*greeting, error) {
	g := &greeting{job.Secret, append(helloPrefix(job, job.Process, process), nonce()...)}
	if _, err := conn.Write(append(g.transcript[:helloBody:helloBody], g.mac('h')...)); err != nil {
		return nil, err
	}
	var challenge [challengeSize]byte
	if _, err := io.ReadFull(conn, challenge[:]); err != nil {
		return nil, fmt.Errorf("%w (%w)", errStranger, err)
	}
	g.transcript = append(g.transcript, challenge[:nonceSize]...)
	if !hmac.Equal(challenge[nonceSize:], g.mac('c')) {
		return nil, errStranger
	}
	return g, nil
}

// commit proves the dialer, and reports whether the listener will use conn.
func (g *greeting) commit(conn io.ReadWriter) (use bool, err error) {
	if _, err := conn.Write(g.mac('p')); err != nil {
		return false, err
	}
	var verdict [1]byte
	_, err = io.ReadFull(conn, verdict[:])
	return verdict[0] == verdictUse, err
}

// answer is the listener's side, up to the verdict. It returns the index of the
// process that dialed. A stranger is sent nothing.
func answer(conn io.ReadWriter, job *xdev.Job) (process int, err error) {
	var hello [helloSize]byte
	if _, err := io.ReadFull(conn, hello[:]); err != nil {
		return 0, err
	}
	from := binary.LittleEndian.Uint32(hello[len(magic)+4:])
	g := &greeting{job.Secret, hello[:helloBody:helloBody]}
	if from >= uint32(job.Processes()) || int(from) == job.Process ||
		!hmac.Equal(hello[:helloBody-nonceSize], helloPrefix(job, int(from), job.Process)) ||
		!hmac.Equal(hello[helloBody:], g.mac('h')) {
		return 0, errStranger
	}
	challenge := nonce()
	g.transcript = append(g.transcript, challenge...)
	if _, err := conn.Write(append(challenge, g.mac('c')...)); err != nil {
		return 0, err
	}
	var proof [sha256.Size]byte
	if _, err := io.ReadFull(conn, proof[:]); err != nil {
		return 0, err
	}
	if !hmac.Equal(proof[:], g.mac('p')) {
		return 0, errStranger
	}
	return int(from), nil
}
