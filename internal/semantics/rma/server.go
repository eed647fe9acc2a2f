package rma

import (
	"errors"
	"sync"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// A server acts on its rank's region for the ranks of other processes. It runs
// on whichever goroutine reads the device, and waits for nothing but lockAccumulates.
type server struct {
	*Window

	mu     sync.Mutex      // guards faults
	faults map[int]outcome // by origin: a failed request that had no reply to say so
}

// Serve implements xdev.Server.
func (s *server) Serve(env xdev.Envelope, payload []byte) {
	h, r := headerOf(&env), s.own
	if uint(h.origin) >= uint(len(s.regions)) {
		return // there is nobody to tell
	}
	switch {
	case h.verb == verbPut:
		if dst, ok := r.at(h.offset, len(payload)); ok {
			store(dst, payload)
			r.notify(h.offset, len(payload))
		} else {
			s.conclude(h, outOfRange)
		}
	case h.verb == verbGet && len(payload) == 8:
		if src, ok := r.at(h.offset, int(le.Uint64(payload))); ok {
			s.reply(h, served, src, mpjbuf.Block{})
		} else {
			s.conclude(h, outOfRange)
		}
	case h.verb == verbWake && len(payload) == 8:
		if written, ok := r.at(h.offset, int(le.Uint64(payload))); ok {
			r.notify(h.offset, len(written))
		} else {
			s.conclude(h, outOfRange)
		}
	case h.verb == verbAtomic && len(payload) == 16:
		s.atomic(h, Atomic{AtomicOp(h.a), h.b, le.Uint64(payload), le.Uint64(payload[8:])})
	case h.verb == verbUpdate:
		s.update(h, payload)
	case h.verb == verbRecords && h.reply == 0:
		s.conclude(h, r.serveRecords(payload))
	case h.verb == verbRecords:
		s.conclude(h, max(r.serveRecords(payload), s.takeFault(h.origin)))
	case h.verb == verbLock:
		if result, queued := r.acquire(claim{header: h}, s.Size()); !queued {
			s.conclude(h, result)
		}
	case h.verb == verbUnlock:
		s.conclude(h, max(r.unlock(h), s.takeFault(h.origin)))
	default:
		s.conclude(h, malformed)
	}
}

func (s *server) atomic(h header, a Atomic) {
	if result := s.own.checkAtomic(h.offset, a); result != served {
		s.conclude(h, result)
	} else if block, ok := s.alloc(h, 8); ok {
		le.PutUint64(block.Bytes(), a.apply(s.own.memory[h.offset:]))
		if a.Op != Load {
			s.own.notify(h.offset, int(a.Width))
		}
		s.reply(h, served, block.Bytes(), block)
	}
}

func (s *server) update(h header, payload []byte) {
	op := Op{kernel.Op(h.a), h.b}
	b, result := s.own.parseBatch(op, payload)
	switch {
	case result != served:
		s.conclude(h, result)
	case h.reply == 0:
		s.conclude(h, outcomeOf(s.updateBatch(s.own, op, b, nil)))
	default:
		if block, ok := s.alloc(h, b.size); ok {
			s.reply(h, outcomeOf(s.updateBatch(s.own, op, b, block.Bytes())), block.Bytes(), block)
		}
	}
}

// outcomeOf returns the outcome for an error of updateBatch. If the job or the
// window has failed, the reply will not leave, whatever it says.
func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return served
	case errors.Is(err, ErrRange):
		return outOfRange
	}
	return damaged
}

func (s *server) alloc(h header, size int) (mpjbuf.Block, bool) {
	block, err := mpjbuf.Alloc(size)
	if err != nil {
		s.conclude(h, noMemory)
	}
	return block, err == nil
}

// Claim implements xdev.Server. A put lands in place; any other request is served once it is whole.
func (s *server) Claim(env xdev.Envelope) *xdev.Request {
	r, h := s.endpoint.NewRequest(), headerOf(&env)
	var stage mpjbuf.Block
	inPlace := false
	r.Envelope = env
	r.Grow = func(size int) []byte {
		if dst, ok := s.own.at(h.offset, size); ok && h.verb == verbPut {
			inPlace = true
			return dst
		}
		var err error
		if stage, err = mpjbuf.Alloc(size); err != nil {
			return make([]byte, size) // a device has no way to drop a payload that was accepted
		}
		return stage.Bytes()
	}
	r.Then = func(r *xdev.Request) {
		if inPlace {
			MemoryFence()
			s.own.notify(h.offset, r.Buffer.Len)
		} else if r.Err() == nil {
			s.Serve(r.Envelope, r.Buffer.Data)
		}
		stage.Free()
		r.Release()
	}
	return r
}

// conclude ends a request that yields no data.
func (s *server) conclude(h header, result outcome) {
	if h.reply != 0 {
		s.reply(h, result, nil, mpjbuf.Block{})
	} else if result != served {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.faults == nil {
			s.faults = make(map[int]outcome)
		}
		s.faults[h.origin] = result
	}
}

func (s *server) takeFault(origin int) outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := s.faults[origin]
	delete(s.faults, origin)
	return result
}

// reply sends data, which lies in the region or in block, and frees block.
func (s *server) reply(h header, result outcome, data []byte, block mpjbuf.Block) {
	if h.reply <= 0 {
		block.Free()
		return
	}
	to := s.group.Rank(h.origin)
	env := xdev.Envelope{
		Context: s.context + replyContext, Source: int32(s.rank), Tag: h.reply, Type: datatype.PackedType, Stamp: uint32(result),
	}
	// If the reply fails, its origin learns of the cause for itself.
	payload, then := xdev.Contiguous(data), (*xdev.Request).Release
	if block.Bytes() != nil {
		then = freeing(block)
	}
	if p2p.Send(s.endpoint, to, env, &payload, p2p.Options{More: h.more, Then: then}) == nil {
		block.Free()
	}
}

// freeing returns the Then of a reply whose data is in block.
func freeing(block mpjbuf.Block) func(*xdev.Request) {
	return func(r *xdev.Request) {
		block.Free()
		r.Release()
	}
}
