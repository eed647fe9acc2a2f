package core

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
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

// A Transfer is one side of a point-to-point call. The usual ones need none: see usual.go.
type Transfer struct {
	Call
	Mode     Mode
	Type     datatype.Type
	Buffer   xdev.Buffer
	Datatype *datatype.Layout      // as the program gave it; Buffer has none if it is dense
	Grow     func(size int) []byte // in place of Buffer
	Adopt    func(payload []byte)  // in place of Grow, for a payload that is handed over
	Given    bool                  // the caller gives Buffer up, which is not empty
	Err      error                 // why package mpi could not describe the buffer
}

// usual reports whether t passes check, has one peer and tag, and has no observer.
func (c *Comm) usual(t *Transfer) bool {
	return c.exists() && uint64(t.Peer) < c.usualPeers.Load() && t.Tag >= 0 && t.Err == nil
}

func (c *Comm) check(t *Transfer) error {
	if err := c.checkPeer(t.Peer, t.Tag, t.Mode == Receiving); err != nil {
		return err
	}
	c.NoteDatatype(t.Datatype)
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

// endsEarly reports whether t needs no transfer of its own, and then how it has ended.
func (c *Comm) endsEarly(t *Transfer) (bool, error) {
	switch {
	case t.Peer == ProcNull:
		return true, nil
	case c.cancelled():
		return true, xdev.ErrCancelled
	case t.Mode == Buffered:
		var env xdev.Envelope
		return true, c.owner.buffered.send(c.endpoint, c.jobRank(t.Peer), c.envelope(&env, t), &t.Buffer)
	}
	return false, nil
}

// envelope sets the empty env to that of t, and returns it.
func (c *Comm) envelope(env *xdev.Envelope, t *Transfer) *xdev.Envelope {
	if env.Context, env.Tag, env.Type, env.Source = c.context, t.Tag, t.Type, int32(c.rank); t.Mode == Receiving {
		env.Source = int32(t.Peer)
	}
	return env
}

// begin starts t. It returns no request if t has already ended, with the cause
// returned. more says that the caller will not wait for t at once.
func (c *Comm) begin(t *Transfer, more bool) (*xdev.Request, error) {
	if ended, err := c.endsEarly(t); ended {
		return nil, err
	}
	c.endpoint.Lock()
	r := c.beginLocked(t, more)
	c.endpoint.Unlock()
	return r, nil
}

// beginLocked is begin for a transfer that does not end early.
func (c *Comm) beginLocked(t *Transfer, more bool) *xdev.Request {
	var env xdev.Envelope
	if t.Mode != Receiving {
		return p2p.SendLocked(c.endpoint, c.jobRank(t.Peer), c.envelope(&env, t), &t.Buffer, c.optionsOf(t, more))
	}
	r := p2p.NewRequestLocked(c.endpoint, c.jobRank(t.Peer), c.envelope(&env, t), &t.Buffer, p2p.Options{More: more})
	r.Grow, r.Adopt = t.Grow, t.Adopt
	c.endpoint.RecvLocked(r)
	return r
}

func (c *Comm) optionsOf(t *Transfer, more bool) p2p.Options {
	return p2p.Options{Sync: t.Mode == Synchronous, More: more, Given: t.Given && c.HandsOverTo(t.Peer)}
}

// HandsOverTo reports whether a peer, which may be invalid, gets a buffer that is Given with no copy.
func (c *Comm) HandsOverTo(peer int) bool {
	return c.Usable() == nil && uint(peer) < uint(c.peers.Size()) && !c.owner.CopiesGifts && c.endpoint.Process().Endpoint(c.peers.Rank(peer)) != nil
}

// complete starts t and waits for it. It returns a cause.
func (c *Comm) complete(t *Transfer) (status Status, err error) {
	if ended, err := c.endsEarly(t); ended {
		return statusAfter(t.Mode, t.Peer, nil), err
	}
	var env xdev.Envelope
	c.endpoint.Lock()
	if t.Mode == Receiving && t.Buffer.Layout == nil && t.Grow == nil && t.Peer >= 0 && t.Tag >= 0 {
		if size := c.endpoint.TakeLocked(c.peers.Rank(t.Peer), c.envelope(&env, t), t.Buffer.Data, xdev.Patient); size >= 0 {
			c.endpoint.Unlock()
			return statusOf(&env, size), nil
		}
	}
	if t.Mode == Synchronous && t.Buffer.Layout == nil && c.endpoint.TrySyncLocked(c.peers.Rank(t.Peer), c.envelope(&env, t), t.Buffer.Data) {
		c.endpoint.Unlock()
		return emptyStatus, nil
	}
	return c.awaitAndUnlock(t.Mode, c.beginLocked(t, false))
}

// awaitAndUnlock returns the result of a transfer that has begun, which may be nil, and releases it.
func (c *Comm) awaitAndUnlock(m Mode, r *xdev.Request) (status Status, err error) {
	if status = emptyStatus; r != nil {
		if !r.Done() {
			r.WaitLocked(c.cancel)
		}
		status, err = statusAfter(m, r.Peer, r), r.Err()
		r.ReleaseLocked()
	}
	c.endpoint.Unlock()
	return status, err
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

// Do is a whole blocking call.
func (c *Comm) Do(t *Transfer) (Status, error) {
	if !c.usual(t) {
		if err := c.check(t); err != nil {
			return emptyStatus, c.FailCall(t.Call, err)
		}
		if c.observed {
			return c.observedDo(t)
		}
	}
	status, err := c.complete(t)
	if err != nil {
		err = c.FailCall(t.Call, err)
	}
	return status, err
}

func (c *Comm) observedDo(t *Transfer) (Status, error) {
	op := c.transferOperation(t, true)
	defer c.enter(t.Call, op)()
	status, err := c.complete(t)
	err = c.FailCall(t.Call, err)
	op.end(status, err)
	return status, err
}

// Initiate is a whole non-blocking call.
func (c *Comm) Initiate(t *Transfer) *Request {
	if !c.usual(t) {
		if err := c.check(t); err != nil {
			return c.failedRequest(&t.Call, t.Mode, err)
		}
	}
	if c.observed || t.Grow != nil || c.cancel != nil { // it needs a pinned state
		s := new(requestState).init(c, &t.Call, t.Mode)
		s.launch(t)
		return s.request()
	}
	ended, err := c.endsEarly(t)
	switch {
	case ended && err == nil:
		return c.finished(t.Mode)
	case ended:
		s := new(requestState).init(c, &t.Call, t.Mode)
		s.setResult(nil, err)
		return s.request()
	}
	var env xdev.Envelope
	e, p, peer := c.endpoint, &c.owner.requests, c.jobRank(t.Peer)
	c.envelope(&env, t)
	e.Lock()
	defer e.Unlock()
	options := c.optionsOf(t, true)
	if t.Mode == Standard && t.Buffer.Layout == nil && !options.Given && e.TrySendLocked(peer, &env, t.Buffer.Data, true) {
		return p.handleLocked(sentResult)
	}
	s := p.recordLocked(e).init(c, &t.Call, t.Mode)
	if r := p2p.Fill(s.active, peer, &env, &t.Buffer, options); t.Mode == Receiving {
		e.RecvLocked(r)
	} else {
		e.SendLocked(r)
	}
	return p.requestLocked(s, len(t.Buffer.Data))
}

// launch makes r follow t, which it starts. The caller holds r's lock, or the only reference.
func (r *requestState) launch(t *Transfer) {
	c := r.comm
	if c.observed {
		defer r.observe(c.transferOperation(t, false))()
	}
	r.track(c.begin(t, true))
}

// checkExchange checks both halves of an exchange, and returns the one at fault with the cause. If their
// memory meets, inPlace says whether that is allowed; out's buffer is then replaced by a copy.
func (c *Comm) checkExchange(out, in *Transfer, inPlace func(send, recv xdev.Buffer) (bool, error)) (*Transfer, error) {
	if err := c.check(out); err != nil {
		return out, err
	}
	replace, err := false, c.check(in)
	if err == nil && out.Peer != ProcNull && in.Peer != ProcNull && raw.Meet(out.Buffer.Data, in.Buffer.Data) {
		replace, err = inPlace(out.Buffer, in.Buffer)
	}
	if replace && err == nil {
		out.Buffer = Snapshot(out.Buffer)
	}
	return in, err
}

// Exchange sends and receives at once. See checkExchange for inPlace.
func (c *Comm) Exchange(out, in *Transfer, inPlace func(send, recv xdev.Buffer) (bool, error)) (status Status, err error) {
	if wrong, err := c.checkExchange(out, in, inPlace); err != nil {
		return emptyStatus, c.FailCall(wrong.Call, err)
	}
	var sendErr, recvErr error
	if c.observed {
		receive, send := c.transferOperation(in, true), c.transferOperation(out, true)
		leave := c.enter(out.Call, receive, send)
		defer func() {
			send.end(emptyStatus, sendErr)
			receive.end(status, recvErr)
			leave()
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
	// A send that ends at once needs no receive to be posted first.
	if c.usual(out) && c.cancel == nil && out.Buffer.Layout == nil && c.trySend(out.Type, out.Buffer.Data, out.Peer, out.Tag) {
		status, recvErr = c.complete(in)
		return status, nil, c.FailCall(in.Call, recvErr)
	}
	receive, recvErr := c.begin(in, false)
	sent, sendErr := c.begin(out, false)
	if sent != nil && receive != nil {
		xdev.WaitAny([]*xdev.Request{sent, receive}, c.cancel) // so that a deadlock report shows both
	}
	if sent != nil {
		sendErr = sent.Wait(c.cancel)
		sent.Release()
	}
	if receive != nil {
		if sendErr != nil {
			receive.Cancel()
		}
		recvErr = receive.Wait(c.cancel)
	}
	if status = statusAfter(in.Mode, in.Peer, receive); receive != nil {
		receive.Release()
	}
	return status, c.FailCall(out.Call, sendErr), c.FailCall(in.Call, recvErr)
}

// Signal sends a peer an empty message of bytes, and does not wait for it. It goes past
// the observers, to which it would be a leaked request. Only a failure of the job stops it.
func (c *Comm) Signal(peer, tag int) {
	typ, _ := datatype.TypeOf[byte]()
	_, _ = c.begin(&Transfer{Call: Call{Peer: peer, Tag: tag}, Type: typ}, false)
}

// Snapshot returns a contiguous copy of b.
func Snapshot(b xdev.Buffer) xdev.Buffer {
	c := xdev.Contiguous(make([]byte, b.Len))
	xdev.Copy(c, b)
	return c
}
