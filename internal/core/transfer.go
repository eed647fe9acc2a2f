package core

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/transport/p2p"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// Status describes a message. Count is in elements.
type Status struct{ Source, Tag, Count int }

var (
	emptyStatus = Status{AnySource, AnyTag, 0}
	nullStatus  = Status{ProcNull, AnyTag, 0}
)

func statusOf(env *xdev.Envelope, size int) Status {
	unit := env.Type.Size()
	if unit&(unit-1) != 0 {
		return Status{int(env.Source), env.Tag, size / unit}
	}
	return Status{int(env.Source), env.Tag, size >> bits.TrailingZeros(uint(unit))} // a division would take a tenth of the call
}

// A Mode is how a transfer behaves: one of the ways to send, or a receive.
type Mode uint8

// The modes. Collective is no transfer's, but a Request or an Operation may have it.
const (
	Standard Mode = iota
	Synchronous
	Buffered
	Receiving
	Collective
)

// A Transfer is one side of a point-to-point call. Every such call is checked by
// check and started by begin.
type Transfer struct {
	Call
	Mode   Mode
	Type   mpjbuf.Type
	Buffer xdev.Buffer
	Grow   func(size int) []byte // in place of Buffer
	Err    error                 // why the face could not describe the buffer
}

// usual reports whether t passes check, has one peer and tag, and has no observer.
func (c *Comm) usual(t *Transfer) bool {
	return c != nil && c.comm != nil && uint(t.Peer) < uint(c.peers.Size()) && t.Tag >= 0 && t.Err == nil && c.watch == nil && !c.freed.Load()
}

func (c *Comm) check(t *Transfer) error {
	if err := c.checkPeer(t.Peer, t.Tag, t.Mode == Receiving); err != nil {
		return err
	}
	return t.Err
}

func (c *Comm) checkPeer(peer, tag int, wildcards bool) error {
	if err := c.Usable(); err != nil {
		return err
	}
	if uint(peer) >= uint(c.peers.Size()) && peer != ProcNull && (!wildcards || peer != AnySource) {
		return c.BadRank(peer)
	}
	if tag < 0 && (!wildcards || tag != AnyTag) {
		return fmt.Errorf("%w: a tag is 0 or more, and only a receive takes AnyTag", ErrTag)
	}
	return nil
}

// jobRank returns the rank in the job of a peer, which may be AnySource.
func (c *Comm) jobRank(peer int) int {
	if peer == AnySource {
		return AnySource
	}
	return c.peers.Rank(peer)
}

// begin starts t. It returns no request if t has already ended, with the cause
// returned. more says that the caller will not wait for t at once.
func (c *Comm) begin(t *Transfer, more bool) (*xdev.Request, error) {
	if t.Peer == ProcNull {
		return nil, nil
	}
	if c.ctx != nil && c.ctx.Err() != nil {
		return nil, xdev.ErrCancelled
	}
	e, peer := c.endpoint, c.jobRank(t.Peer)
	switch t.Mode {
	case Receiving:
		r := p2p.NewRequest(e, peer, xdev.Envelope{Context: c.context, Tag: t.Tag, Type: t.Type, Source: int32(t.Peer)}, &t.Buffer, p2p.Options{More: more})
		r.Grow = t.Grow
		e.Recv(r)
		return r, nil
	case Buffered:
		return nil, c.owner.buffered.send(e, peer, xdev.Envelope{Context: c.context, Tag: t.Tag, Type: t.Type, Source: int32(c.rank)}, &t.Buffer)
	default:
		return p2p.Send(e, peer, xdev.Envelope{Context: c.context, Tag: t.Tag, Type: t.Type, Source: int32(c.rank)}, &t.Buffer,
			p2p.Options{Sync: t.Mode == Synchronous, More: more}), nil
	}
}

// statusAfter returns the Status of a transfer whose request is done, or nil.
func statusAfter(m Mode, peer int, r *xdev.Request) Status {
	if m == Receiving && r != nil {
		if env, size := r.Received(); r.Err() == nil {
			return statusOf(env, size)
		} else if env.Type != 0 {
			return statusOf(env, 0)
		}
	}
	if m == Receiving && peer == ProcNull {
		return nullStatus
	}
	return emptyStatus
}

// conclude returns the result of a blocking transfer, and releases its request.
func (c *Comm) conclude(t *Transfer, r *xdev.Request, err error) (Status, error) {
	status := statusAfter(t.Mode, t.Peer, r)
	if r != nil {
		r.Release()
	}
	if err != nil {
		err = c.FailCall(t.Call, err)
	}
	return status, err
}

// Do is a whole blocking call.
func (c *Comm) Do(t *Transfer) (Status, error) {
	if !c.usual(t) {
		if err := c.check(t); err != nil {
			return emptyStatus, c.FailCall(t.Call, err)
		}
		if c.watch != nil {
			return c.watchedDo(t)
		}
	}
	r, err := c.begin(t, false)
	if r != nil {
		err = r.Wait(c.cancel)
	} else if err == nil && t.Mode != Receiving {
		return emptyStatus, nil
	}
	return c.conclude(t, r, err)
}

func (c *Comm) watchedDo(t *Transfer) (Status, error) {
	visits := c.watch.enter(c, t.Call)
	defer visits.leave()
	f := visits.startTransfer(c, t, true)
	r, err := c.begin(t, false)
	if r != nil {
		err = r.Wait(c.cancel)
	}
	status, err := c.conclude(t, r, err)
	f.finish(status, err)
	return status, err
}

// Initiate is a whole non-blocking call.
func (c *Comm) Initiate(t *Transfer) *Request {
	if !c.usual(t) {
		if err := c.check(t); err != nil {
			return c.failedRequest(&t.Call, t.Mode, err)
		}
		if c.watch != nil {
			s := new(requestState).init(c, &t.Call, t.Mode)
			s.launch(t)
			return s.request()
		}
	}
	r, err := c.begin(t, true)
	if t.Grow != nil {
		s := new(requestState).init(c, &t.Call, t.Mode)
		s.track(r, err)
		return s.request()
	}
	return c.follow(&t.Call, t.Mode, r, err, len(t.Buffer.Data), false)
}

// follow returns the Request of an unwatched operation that has begun, with buffers of size bytes.
// It has no active request if it has ended already, with the given cause.
func (c *Comm) follow(k *Call, m Mode, active *xdev.Request, cause error, size int, offloaded bool) *Request {
	p := &c.owner.requests
	if active == nil && cause == nil && m != Receiving {
		return p.request(unreportedResult, 0)
	}
	s := p.newState().init(c, k, m)
	s.offloaded = offloaded
	s.track(active, cause)
	return p.request(s, size)
}

// launch makes r follow t, which it starts. The caller holds r's lock, or the only reference.
func (r *requestState) launch(t *Transfer) {
	c := r.comm
	if c.watch != nil {
		defer r.observe(&Operation{Comm: c, Transfer: *t}).leave()
	}
	r.track(c.begin(t, true))
}

// Exchange sends and receives at once. inPlace says how the buffers lie to each
// other, and is asked only if both are used.
func (c *Comm) Exchange(out, in *Transfer, inPlace func(send, recv xdev.Buffer) (bool, error)) (status Status, err error) {
	if err := c.check(out); err != nil {
		return emptyStatus, c.FailCall(out.Call, err)
	}
	var replace bool
	if err = c.check(in); err == nil && out.Peer != ProcNull && in.Peer != ProcNull && raw.Meet(out.Buffer.Data, in.Buffer.Data) {
		replace, err = inPlace(out.Buffer, in.Buffer)
	}
	if err != nil {
		return emptyStatus, c.FailCall(in.Call, err)
	}
	if replace {
		out.Buffer = Snapshot(out.Buffer)
	}
	var sendErr, recvErr error
	if c.watch != nil {
		visits := c.watch.enter(c, out.Call)
		received, sent := visits.startTransfer(c, in, true), visits.startTransfer(c, out, true)
		defer func() {
			sent.finish(emptyStatus, sendErr)
			received.finish(status, recvErr)
			visits.leave()
		}()
	}
	status, sendErr, recvErr = c.exchange(out, in)
	if sendErr == nil && recvErr == nil {
		return status, nil
	}
	if sendErr != nil && errors.Is(recvErr, xdev.ErrCancelled) {
		return status, errors.Join(sendErr)
	}
	return status, errors.Join(sendErr, recvErr)
}

func (c *Comm) exchange(out, in *Transfer) (status Status, sendErr, recvErr error) {
	receive, recvErr := c.begin(in, false)
	sent, sendErr := c.begin(out, false)
	if sent != nil && receive != nil {
		xdev.WaitAny([]*xdev.Request{sent, receive}, c.cancel) // so that a deadlock report shows both
	}
	if sent != nil {
		sendErr = sent.Wait(c.cancel)
	}
	if receive != nil {
		if sendErr != nil {
			receive.Cancel()
		}
		recvErr = receive.Wait(c.cancel)
	}
	_, sendErr = c.conclude(out, sent, sendErr)
	status, recvErr = c.conclude(in, receive, recvErr)
	return status, sendErr, recvErr
}

// Signal sends a peer an empty message of bytes, and does not wait for it. It goes past
// the observers, to which it would be a leaked request. Only a failure of the job stops it.
func (c *Comm) Signal(peer, tag int) {
	typ, _ := mpjbuf.TypeOf[byte]()
	_, _ = c.begin(&Transfer{Call: Call{Peer: peer, Tag: tag}, Type: typ}, false)
}

// Snapshot returns a contiguous copy of b.
func Snapshot(b xdev.Buffer) xdev.Buffer {
	c := xdev.Contiguous(make([]byte, b.Len))
	xdev.Copy(c, b)
	return c
}
