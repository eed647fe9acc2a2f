package coll

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// A call is one collective at one rank. Its first error sticks and turns every
// later step into nothing, so algorithms need not check after each.
type call struct {
	Args
	view
	comm      *Comm
	cancel    <-chan struct{}
	tag       int
	signature signature
	blocking  bool
	err       error

	// For the direct and two-level forms. Closures in their place would be allocated.
	inline               bool   // the team reads this call's data from the slots
	entered              uint64 // the team's phase whose slots hold the arguments
	phases               uint64 // how many follow that one
	part, before, after  task
	between              func(*call)
	rootNode, rootMember int
	partial              [maxInline]byte

	sends, recvs []*xdev.Request
	blocks       []mpjbuf.Block
}

// A view is the ranks that a flat algorithm runs on, numbered from 0, and the one it acts as.
type view struct {
	rank, size int
	base       int   // the Comm's rank for number 0, if ranks is nil
	ranks      []int // the Comm's rank for each number
	endpoint   *xdev.Endpoint
}

func (v *view) commRank(i int) int {
	if v.ranks != nil {
		return v.ranks[i]
	}
	return v.base + i
}

func (k *call) begin(c *Comm, cancel <-chan struct{}, args *Args) {
	k.Args = *args
	k.comm, k.cancel, k.tag, k.inline, k.entered, k.phases = c, cancel, c.sequence, false, 0, 0
	k.rank, k.size, k.base, k.ranks, k.endpoint = c.Rank, c.Group.Size(), 0, nil, c.Endpoint
	s := &k.signature
	s.typ, s.size, s.root, s.kind, s.op = args.Type, args.Size, int32(args.Root), args.Kind, uint8(args.Op.Builtin)
	if c.Boundary != 0 { // the groups' roots and sizes need not agree
		k.signature.root, k.signature.size = 0, 0
	}
	s.past = c.past
	c.sequence, c.past = c.sequence+1, s.next()
	k.err = c.Endpoint.Check(c.Context)
	if cancel != nil {
		select {
		case <-cancel:
			k.fail(xdev.ErrRevoked)
		default:
		}
	}
}

func (k *call) execute() {
	if k.err != nil {
		return
	}
	// Reductions work on contiguous elements.
	var laidOut xdev.Buffer
	reduces := k.Op.Kernel != nil || k.Op.User != nil
	if reduces && k.Recv.Layout != nil {
		laidOut, k.Recv = k.Recv, xdev.Contiguous(k.scratch(k.Recv.Len))
	}
	if reduces && k.Send.Layout != nil || k.InPlace && k.Kind == Alltoall {
		k.Send, k.InPlace = k.clone(k.Send), false
	}
	choose(k).run(k)
	if laidOut.Layout != nil && k.err == nil {
		xdev.Copy(laidOut, k.Recv)
	}
	if k.entered != 0 && !k.inline && k.err == nil {
		k.forget()
	}
	k.releaseScratch(0)
}

// fail records err and revokes the communicator, which ends every wait on it.
func (k *call) fail(err error) {
	if k.err == nil {
		k.err = err
		k.comm.Revoke()
	}
}

// scratch returns memory that lasts until the end of the call.
func (k *call) scratch(n int) []byte {
	block, err := mpjbuf.Alloc(n)
	if err != nil {
		return make([]byte, n) // the system refuses mappings; the heap may still have room
	}
	k.blocks = append(k.blocks, block)
	return block.Bytes()
}

// releaseScratch frees all but the first keep blocks.
func (k *call) releaseScratch(keep int) {
	for i := keep; i < len(k.blocks); i++ {
		k.blocks[i].Free()
	}
	k.blocks = k.blocks[:min(keep, len(k.blocks))]
}

func (k *call) clone(b xdev.Buffer) xdev.Buffer {
	c := xdev.Contiguous(k.scratch(b.Len))
	xdev.Copy(c, b)
	return c
}

// block returns the i-th of b's equal blocks.
func (k *call) block(b xdev.Buffer, i int) xdev.Buffer { return b.Slice(i*k.Size, k.Size) }

func (k *call) envelope(source int, typ mpjbuf.Type) xdev.Envelope {
	return xdev.Envelope{Context: k.comm.Context + 1, Tag: k.tag, Type: typ, Source: int32(source), Stamp: k.signature.stamp()}
}

// send and recv start a transfer with a rank of the view, which wait completes.
func (k *call) send(to int, b xdev.Buffer)   { k.sendBlock(Block{b, k.Type, k.commRank(to)}) }
func (k *call) recv(from int, b xdev.Buffer) { k.recvBlock(Block{b, k.Type, k.commRank(from)}) }

func (k *call) sendBlock(b Block) {
	env, to := k.envelope(k.commRank(k.rank), b.Type), k.comm.Group.Rank(b.Peer)
	if k.err != nil || b.Layout == nil && k.endpoint.TrySend(to, env, b.Data, false) {
		return
	}
	r := k.endpoint.NewRequest()
	r.Envelope, r.Buffer, r.Peer = env, b.Buffer, to
	k.endpoint.Send(r)
	k.sends = append(k.sends, r)
}

func (k *call) recvBlock(b Block) {
	if k.err != nil {
		return
	}
	r := k.endpoint.NewRequest()
	r.Envelope, r.Buffer, r.Peer = k.envelope(b.Peer, b.Type), b.Buffer, k.comm.Group.Rank(b.Peer)
	k.endpoint.Recv(r)
	k.recvs = append(k.recvs, r)
}

// wait completes every transfer started, even after an error.
func (k *call) wait() {
	for _, r := range k.recvs {
		err := k.await(r)
		env, size := r.Received()
		switch matched := env.Context != 0; {
		case matched && env.Stamp != r.Stamp && (!errors.Is(err, mpjbuf.ErrType) || (env.Stamp^r.Stamp)>>17 != 0):
			cause := disagree(r.Stamp, env.Stamp, int(r.Source))
			if errors.Is(err, xdev.ErrTruncate) {
				cause = countError{cause}
			}
			k.fail(cause)
		case errors.Is(err, mpjbuf.ErrType) || errors.Is(err, xdev.ErrTruncate):
			k.fail(fmt.Errorf("%w: from rank %d: %w", xdev.ErrMismatch, r.Source, err))
		case err != nil:
			k.fail(err)
		case size != r.Buffer.Len:
			k.fail(fmt.Errorf("%w: %w: rank %d sent %d elements where %d were expected", xdev.ErrMismatch, mpjbuf.ErrCount,
				r.Source, size/r.Type.Size(), r.Buffer.Len/r.Type.Size()))
		}
		r.Release()
	}
	for _, r := range k.sends {
		if err := k.await(r); err != nil {
			k.fail(err)
		}
		r.Release()
	}
	k.recvs, k.sends = k.recvs[:0], k.sends[:0]
}

func (k *call) await(r *xdev.Request) error {
	err := r.Wait(k.cancel)
	if errors.Is(err, xdev.ErrCancelled) {
		return xdev.ErrRevoked
	}
	return err
}

func (k *call) sendWait(to int, data []byte) {
	k.send(to, xdev.Contiguous(data))
	k.wait()
}

func (k *call) recvWait(from int, data []byte) {
	k.recv(from, xdev.Contiguous(data))
	k.wait()
}

func (k *call) swap(peer int, out, in []byte) {
	k.recv(peer, xdev.Contiguous(in))
	k.sendWait(peer, out)
}

// ahead returns the rank that is n places on, around the ring.
func (k *call) ahead(n int) int { return ((k.rank+n)%k.size + k.size) % k.size }
