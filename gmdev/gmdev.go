// Package gmdev is the device for reliable messaging over UDP (docs/devices.md).
// One socket serves every peer, and a job outlives the loss of a link. Package
// gm offers the same protocol to programs that do not use MPI.
package gmdev

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mpjgo/mpj/gmdev/internal/link"
	"github.com/mpjgo/mpj/gmdev/internal/nic"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

var sizes = wire.Sizes{Head: 16 << 10, Inline: 8 << 10, Chunk: 256 << 10}

// maxCopied is the longest body that is copied, as a kernel would, so that its
// send need not wait for the peer to acknowledge it.
const maxCopied = xdev.DefaultEagerLimit

// Open starts the device and exchanges addresses. It contacts nobody yet.
func Open(p *xdev.Process) (xdev.Device, error) { return open(p, nic.Config{}) }

func open(p *xdev.Process, cfg nic.Config) (xdev.Device, error) {
	return wire.Open(p, sizes, func(w *wire.Device) (wire.Transport, error) {
		t := &transport{wire: w, failed: map[int][]*wire.Batch{}}
		if err := t.open(w.Job(), cfg); err != nil {
			return nil, fmt.Errorf("gmdev: %w", err)
		}
		return t, nil
	})
}

// A transport carries each of wire's streams in lane 0 of the link.
type transport struct {
	*nic.NIC
	wire *wire.Device
	// failed holds the batches for a peer that is down, under the NIC's lock.
	// Their Done waits for Drop or Close: any earlier, it would mean that they were sent.
	failed map[int][]*wire.Batch
}

func (t *transport) open(job *xdev.Job, cfg nic.Config) error {
	local, err := netaddr.Local(job.Network)
	if err != nil {
		return err
	}
	for _, prefix := range local {
		cfg.Addrs = append(cfg.Addrs, prefix.Addr())
	}
	cfg.Timeout, cfg.Silent, cfg.Grows = job.Network.Silence, t.silent, job.Growable
	cfg.Key = slices.Concat(job.ID[:], job.Secret)
	cfg.Encryption = cfg.Encryption.Unless(job.Network.Plaintext)
	t.NIC, err = netaddr.Bind(job.Network, func(port uint16) (*nic.NIC, error) {
		cfg.Port = port
		return nic.Open(cfg)
	})
	if err != nil {
		return err
	}
	cards := [][]byte{t.Card()}
	if job.Processes() > 1 || job.Growable {
		cards, err = job.Exchange(t.Card())
		t.wire.OnArrival(t.meet)
	}
	if err == nil {
		_, err = t.Join(cards, t, t.refill)
	}
	if err != nil {
		t.Close()
	}
	return err
}

func (t *transport) meet(process int, text []byte) {
	card, err := link.ParseCard(text)
	if err != nil {
		t.wire.Fail(process, err)
		return
	}
	t.Lock()
	defer t.Unlock()
	t.Node().Add(process, card)
}

func (t *transport) Flush(l *wire.Link) {
	if l.Pending() {
		t.Want(l.Peer())
	}
}

var copies = sync.Pool{New: func() any { return new(mpjbuf.Block) }}

// refill takes one batch, now that the link can start on it.
func (t *transport) refill(peer int) {
	b := t.wire.Peer(peer).Take()
	if b == nil {
		return
	}
	m := link.Message{Head: b.Head, Body: b.Body, Cookie: b, Urgent: true}
	if len(b.Body) <= maxCopied {
		if block, err := mpjbuf.Alloc(len(b.Head) + len(b.Body)); err == nil {
			held := copies.Get().(*mpjbuf.Block)
			*held = block
			m = link.Message{Head: append(append(block.Bytes()[:0], b.Head...), b.Body...), Cookie: held}
			b.Done()
		}
	}
	if err := t.Node().Send(peer, 0, m); err != nil {
		t.Sent(peer, m.Cookie, err)
	}
}

func (t *transport) Receive(peer int, _ uint8, data []byte) int {
	t.wire.Peer(peer).Consume(data)
	return len(data)
}

func (t *transport) Sent(peer int, cookie any, err error) {
	switch c := cookie.(type) {
	case *mpjbuf.Block:
		c.Free()
		copies.Put(c)
	case *wire.Batch:
		if err == nil {
			c.Done()
		} else {
			t.failed[peer] = append(t.failed[peer], c)
		}
	}
}

func (t *transport) Down(peer int, err error) { t.wire.Fail(peer, t.Explain(peer, err)) }

// silent reports a peer that does not answer, unless the job has no limit for that.
func (t *transport) silent(peer int, silence time.Duration) {
	if t.wire.Job().Network.Silence > 0 {
		t.wire.Silent(peer, silence, t.Explain(peer, link.ErrUnreachable))
	}
}

var _ wire.Dropper = (*transport)(nil)

func (t *transport) Drop(peer int) {
	t.Lock()
	defer t.Unlock()
	t.Node().Drop(peer, xdev.ErrProcFailed)
	t.releaseFailed(peer)
}

func (t *transport) releaseFailed(peer int) {
	for _, b := range t.failed[peer] {
		b.Done()
	}
	delete(t.failed, peer)
}

func (t *transport) Close() error {
	err := t.NIC.Close(xdev.ErrClosed)
	for peer := range t.failed {
		t.releaseFailed(peer)
	}
	return err
}
