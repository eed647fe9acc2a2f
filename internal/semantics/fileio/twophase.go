package fileio

import (
	"cmp"
	"slices"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// A twoPhase is one rank's part in an exchange through aggregators.
//
// The file's stripes are dealt to the aggregators in turn, so each page has one
// writer. A rank tells every aggregator the first of its stripes that it has bytes
// in, and each piece names the next. So there are no rounds, stripes that nobody
// uses cost nothing, and one aggregator receives while another writes.
//
// Every rank posts its pieces and serves its stripes in ascending order, and waits
// for a piece only if that holds up one below its own next stripe. The lowest
// unfinished stripe can therefore always finish.
type twoPhase struct {
	f *File
	transfer
	// failed is the first error of the file system. The exchange goes on
	// without the file, so that no rank waits for this one.
	failed error

	pieces            []piece // a ring, in which those from done up to posted are under way
	done, posted      int
	next              []int64 // at an aggregator: the next stripe that each rank has bytes in
	buffer            *stripeBuffer
	description, data []byte // of the piece being served
	grow              func(size int) []byte
}

const (
	descriptionTag = iota
	dataTag
)

// piecesPerProcess is about how many pieces the ranks of a process have under way.
const piecesPerProcess = 16

func (x *twoPhase) aggregator(stripe int64) int {
	all := x.f.hosts.aggregators
	return all[stripe%int64(len(all))]
}

// nextInTurn returns the first stripe with bytes of this rank among from and the
// later ones of the same aggregator, or noStripe.
func (x *twoPhase) nextInTurn(from int64) int64 {
	for turn := int64(len(x.f.hosts.aggregators)); ; {
		found := x.nextStripe(from)
		if found == noStripe || (found-from)%turn == 0 {
			return found
		}
		from += ((found-from)/turn + 1) * turn
	}
}

// nextToPost returns the first stripe from an index on that has bytes of this rank for another.
func (x *twoPhase) nextToPost(from int64) int64 {
	index := x.nextStripe(from)
	for index != noStripe && x.aggregator(index) == x.f.comm.Rank() {
		index = x.nextStripe(index + 1)
	}
	return index
}

// run returns the cause if communication fails.
func (x *twoPhase) run() error {
	for i, rank := range x.f.hosts.aggregators {
		all, err := x.f.comm.GatherWords(x.nextInTurn(int64(i)), rank)
		if err != nil {
			return err
		}
		if all != nil {
			x.next = all
		}
	}
	x.pieces = make([]piece, min(8, max(2, piecesPerProcess/x.f.hosts.local)))
	if x.next != nil {
		x.buffer = newStripeBuffer()
		defer x.buffer.release()
		x.grow = func(size int) []byte {
			x.description = resized(x.description, size)
			return x.description
		}
	}
	err := x.exchange()
	if err != nil {
		// Other ranks may be waiting for this one, and may still touch its memory.
		x.f.comm.Coll().Revoke()
		for ; x.done < x.posted; x.done++ {
			for _, r := range x.pieces[x.done%len(x.pieces)].requests {
				r.Cancel()
				_, _ = r.Wait() // err is the first cause
			}
		}
	}
	return err
}

func (x *twoPhase) exchange() (err error) {
	for unposted := x.nextToPost(0); err == nil; {
		for unposted != noStripe && x.posted-x.done < len(x.pieces) {
			x.post(unposted)
			unposted = x.nextToPost(unposted + 1)
		}
		own := int64(noStripe)
		if x.next != nil {
			own = slices.Min(x.next)
		}
		switch {
		case own < unposted:
			err = x.serve(own)
		case x.done < x.posted:
			err = x.finishOldest()
		default:
			return nil
		}
	}
	return err
}

var byteType, _ = datatype.TypeOf[byte]()

func message(mode core.Mode, peer, tag int, b xdev.Buffer) *core.Transfer {
	name := "a file's data to"
	if mode == core.Receiving {
		name = "a file's data from"
	}
	return &core.Transfer{Call: core.Call{Name: name, Peer: peer, Tag: tag}, Mode: mode, Type: byteType, Buffer: b}
}

// post starts the transfer of this rank's piece of a stripe.
func (x *twoPhase) post(stripe int64) {
	p, peer := &x.pieces[x.posted%len(x.pieces)], x.aggregator(stripe)
	x.posted++
	data, mode := p.describe(&x.transfer, stripe, x.nextInTurn(stripe+int64(len(x.f.hosts.aggregators)))), core.Receiving
	if x.direction == writing {
		p.copyStaged(&x.transfer)
		mode = core.Synchronous // or a rank could run ahead, and fill the aggregator's memory
	}
	p.requests[0] = x.f.comm.Initiate(message(mode, peer, dataTag, data))
	p.requests[1] = x.f.comm.Initiate(message(core.Standard, peer, descriptionTag, xdev.Contiguous(p.description)))
}

func (x *twoPhase) finishOldest() error {
	p := &x.pieces[x.done%len(x.pieces)]
	for _, r := range p.requests {
		if _, err := r.Wait(); err != nil {
			return core.CauseOf(err)
		}
	}
	if x.done++; x.direction == reading {
		p.copyStaged(&x.transfer)
	}
	return nil
}

// serve moves one of this aggregator's stripes, for every rank that has bytes in it.
func (x *twoPhase) serve(stripe int64) error {
	x.buffer.reset(stripe)
	me := x.f.comm.Rank()
	own := x.next[me] == stripe
	for rank, next := range x.next {
		if next == stripe && rank != me {
			if err := x.servePeer(rank); err != nil {
				return core.CauseOf(err)
			}
		}
	}
	if own {
		x.next[me] = x.nextInTurn(stripe + int64(len(x.f.hosts.aggregators)))
		x.failed = cmp.Or(x.failed, x.f.moveOwn(&x.transfer, x.buffer))
	}
	if x.direction == writing && x.failed == nil {
		x.failed = x.f.flush(x.buffer)
	}
	return nil
}

func (x *twoPhase) servePeer(rank int) error {
	c, t := x.f.comm, message(core.Receiving, rank, descriptionTag, xdev.Buffer{})
	t.Grow = x.grow
	if _, err := c.Do(t); err != nil {
		return err
	}
	sum := summaryOf(x.description)
	x.next[rank], x.data = sum.next, resized(x.data, int(sum.size))
	if x.direction == writing {
		_, err := c.Do(message(core.Receiving, rank, dataTag, xdev.Contiguous(x.data)))
		x.buffer.copyPiece(writing, x.description, x.data)
		return err
	}
	if x.failed == nil {
		x.failed = x.f.load(x.buffer, sum.lo, sum.hi)
	}
	x.buffer.copyPiece(reading, x.description, x.data)
	_, err := c.Do(message(core.Standard, rank, dataTag, xdev.Contiguous(x.data)))
	return err
}
