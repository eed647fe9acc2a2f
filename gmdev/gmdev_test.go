package gmdev

import (
	"bytes"
	"errors"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/gmdev/internal/nic"
	"github.com/mpjgo/mpj/gmdev/internal/udp"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

// launcher opens processes with cfg. Only process 0 has its timeout.
func launcher(cfg nic.Config) devtest.Launcher {
	return devtest.InProcess(func(p *xdev.Process) (xdev.Device, error) {
		if p.Job().Process == 0 {
			p.Job().Network.Silence = cfg.Timeout
		}
		return open(p, cfg)
	}, devtest.OnePerProcess)
}

func TestConformance(t *testing.T) {
	devtest.Run(t, launcher(nic.Config{Encryption: secure.Always}))
}

func TestConformanceInPlainPackets(t *testing.T) {
	devtest.Run(t, devtest.InProcess(Open, devtest.OnePerProcess))
}

func TestConformanceOnThePortableSocket(t *testing.T) {
	devtest.Run(t, launcher(nic.Config{Encryption: secure.Always, Listen: udp.ListenPortable}))
}

// A lossy socket drops some of the packets that it receives.
type lossy struct {
	udp.Socket
	sink udp.Sink
	drop func(packet []byte) bool
}

func losing(drop func(packet []byte) bool) func(netip.AddrPort) (udp.Socket, error) {
	return func(addr netip.AddrPort) (udp.Socket, error) {
		s, err := udp.Listen(addr)
		return &lossy{Socket: s, drop: drop}, err
	}
}

func (l *lossy) Receive(sink udp.Sink) bool {
	l.sink = sink
	return l.Socket.Receive(l)
}

func (l *lossy) Input(from netip.AddrPort, packet []byte) {
	if !l.drop(packet) {
		l.sink.Input(from, packet)
	}
}

// transfer sends data from rank 0 to rank 1, and returns how this rank's part ended.
func transfer(e *xdev.Endpoint, data []byte) error {
	r := e.NewRequest()
	if r.Peer, r.Buffer = 1-e.Rank(), xdev.Contiguous(data); e.Rank() == 0 {
		e.Send(r)
	} else {
		e.Recv(r)
	}
	return r.Wait(nil)
}

func TestMessageShowsOnlyInPlainPackets(t *testing.T) {
	marker := []byte("for the receiver's eyes only")
	for name, c := range map[string]struct {
		encryption       secure.Encryption
		plaintext, shows bool
	}{
		"within a host":             {secure.BetweenHosts, false, true},
		"as between hosts":          {secure.Always, false, false},
		"with the job in plaintext": {secure.Always, true, true},
	} {
		var shown atomic.Bool
		cfg := nic.Config{Encryption: c.encryption, Listen: losing(func(packet []byte) bool {
			if bytes.Contains(packet, marker) {
				shown.Store(true)
			}
			return false
		})}
		launch := devtest.InProcess(func(p *xdev.Process) (xdev.Device, error) {
			p.Job().Network.Plaintext = c.plaintext
			return open(p, cfg)
		}, devtest.OnePerProcess)
		check(t, launch(devtest.Settings{Ranks: 2}, func(e *xdev.Endpoint) error { return transfer(e, bytes.Repeat(marker, 10000)) }))
		if shown.Load() != c.shows {
			t.Errorf("%s: the message showed: %t", name, shown.Load())
		}
	}
}

func TestSendToSilentPeerFailsAndSaysWhy(t *testing.T) {
	// The network dies with all of the message handed to the link, and most of it yet to arrive.
	var arrived atomic.Int64
	launch := launcher(nic.Config{Timeout: 50 * time.Millisecond, Listen: losing(func(packet []byte) bool {
		return len(packet) > 1472 || arrived.Add(int64(len(packet))) > 20000
	})})
	var sendErr error
	_ = launch(devtest.Settings{Ranks: 2}, func(e *xdev.Endpoint) error {
		err := transfer(e, make([]byte, 200000))
		if e.Rank() == 0 {
			sendErr = err
			return err
		}
		return nil
	})
	if !errors.Is(sendErr, xdev.ErrProcFailed) || !strings.Contains(sendErr.Error(), "(rank 1)") || !strings.Contains(sendErr.Error(), "firewall") {
		t.Errorf("the send ended with %v", sendErr)
	}
}

func TestPeersHearOfAFailedProcess(t *testing.T) {
	err := launcher(nic.Config{})(devtest.Settings{Ranks: 2}, func(e *xdev.Endpoint) error {
		if err := transfer(e, make([]byte, 1<<20)); err != nil {
			return err
		}
		if e.Rank() == 0 {
			e.Process().Fail(errors.New("for the test"))
			return nil
		}
		return transfer(e, nil)
	})
	if !errors.Is(err, xdev.ErrProcFailed) || !strings.Contains(err.Error(), "(rank 0)") {
		t.Errorf("got %v", err)
	}
}
