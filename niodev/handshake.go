package niodev

import (
	"errors"
	"fmt"
	"net"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/xdev"
)

// An intro is what the dialer says in the handshake. The listener's is empty.
type intro struct {
	From uint32
	To   xdev.ProcessID
}

// After the handshake, the listener sends one of these.
const (
	verdictUse   = 1
	verdictYield = 2 // both dialed, and the other connection is the one to use
)

var errStranger = errors.New("something else answered there: another process, job or version")

func (t *transport) party(own intro) secure.Party[intro] {
	return secure.Party[intro]{
		Protocol:   secure.Protocol{Name: 'T', Version: wire.Version},
		Encryption: t.encryption.Unless(t.job.Network.Plaintext),
		Intro:      own,
	}
}

// greet checks that the other end of socket is the given process of the job.
func (t *transport) greet(socket net.Conn, process int) (*secure.Call, error) {
	call, _, err := t.party(intro{uint32(t.job.Process), t.job.ProcessID(process)}).Greet(socket, t.job.Secret)
	if err != nil && !errors.Is(err, secure.ErrEncryption) {
		err = fmt.Errorf("%w (%w)", errStranger, err)
	}
	return call, err
}

// answer returns the index of the process that dialed.
func (t *transport) answer(socket net.Conn) (*secure.Conn, int, error) {
	conn, dialer, err := t.party(intro{}).Answer(socket, func(dialer intro) []byte {
		if dialer.From >= uint32(t.table.Processes()) || int(dialer.From) == t.job.Process || dialer.To != t.job.ProcessID(t.job.Process) {
			return nil
		}
		return t.job.Secret
	})
	return conn, int(dialer.From), err
}
