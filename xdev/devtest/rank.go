package devtest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// A rank is an endpoint with shorthands. One that meets an error panics with a failure.
type rank struct {
	*xdev.Endpoint
	me, size int
}

type failure struct{ error }

const (
	hangAfter   = time.Minute
	syncContext = xdev.ContextsPerGroup // the cases' own messages use context 0
)

var byteType, _ = datatype.TypeOf[byte]() // byte has no pointers

func runRank(e *xdev.Endpoint, body func(*rank)) error {
	watchdog := time.AfterFunc(hangAfter, func() { e.Process().Fail(errors.New("the case hangs")) })
	defer watchdog.Stop()
	return catch(func() { body(&rank{e, e.Rank(), e.Process().Job().Size()}) })
}

func catch(f func()) (err error) {
	defer func() {
		if p := recover(); p != nil {
			f, ok := p.(failure)
			if !ok {
				panic(p)
			}
			err = f.error
		}
	}()
	f()
	return nil
}

func (r *rank) check(ok bool, format string, args ...any) {
	if !ok {
		panic(failure{fmt.Errorf("rank %d: %s", r.me, fmt.Sprintf(format, args...))})
	}
}

func (r *rank) expect(q *xdev.Request, want error) {
	err := q.Wait(nil)
	r.check(errors.Is(err, want), "request with rank %d, tag %d: got %v, want %v", q.Peer, q.Tag, err, want)
}

func (r *rank) request(peer, source, tag int, data []byte) *xdev.Request {
	q := r.NewRequest()
	q.Envelope = xdev.Envelope{Source: int32(source), Tag: tag, Type: byteType}
	q.Peer, q.Buffer = peer, xdev.Contiguous(data)
	return q
}

// isend starts a send, after edits to its request.
func (r *rank) isend(to, tag int, data []byte, edits ...func(*xdev.Request)) *xdev.Request {
	q := r.request(to, r.me, tag, data)
	q.More = true
	for _, edit := range edits {
		edit(q)
	}
	r.Send(q)
	return q
}

func (r *rank) irecv(from, tag int, data []byte, edits ...func(*xdev.Request)) *xdev.Request {
	q := r.request(from, from, tag, data)
	for _, edit := range edits {
		edit(q)
	}
	r.Recv(q)
	return q
}

func synchronous(q *xdev.Request) { q.Sync = true }
func aside(q *xdev.Request)       { q.Context = syncContext }

// send blocks, and takes the fast path when it can, as package mpi does.
func (r *rank) send(to, tag int, data []byte) {
	if !r.TrySend(to, &xdev.Envelope{Source: int32(r.me), Tag: tag, Type: byteType}, data, false) {
		r.expect(r.isend(to, tag, data), nil)
	}
}

// recv receives a message and checks that it is want.
func (r *rank) recv(from, tag int, want []byte) {
	r.holds(r.irecv(from, tag, make([]byte, len(want))), want)
}

func (r *rank) holds(q *xdev.Request, want []byte) {
	r.expect(q, nil)
	env, size := q.Received()
	r.check(size == len(want) && bytes.Equal(q.Buffer.Data[:size], want),
		"the message from %d with tag %d has %d bytes, not the %d sent", env.Source, env.Tag, size, len(want))
}

// barrier returns once every rank has called it. What a rank sent to rank 0
// before it has arrived by then, and so has what rank 0 sent before it.
func (r *rank) barrier() {
	if r.me != 0 {
		r.expect(r.isend(0, 0, nil, aside), nil)
		r.expect(r.irecv(0, 0, nil, aside), nil)
		return
	}
	for peer := 1; peer < r.size; peer++ {
		r.expect(r.irecv(peer, 0, nil, aside), nil)
	}
	for peer := 1; peer < r.size; peer++ {
		r.expect(r.isend(peer, 0, nil, aside), nil)
	}
}

// pattern returns size bytes that depend on all of the seeds.
func pattern(size int, seeds ...int) []byte {
	var seed uint64
	for _, s := range seeds {
		seed = seed*1000003 + uint64(s)
	}
	random := rand.NewPCG(seed, uint64(size))
	b := make([]byte, 0, size+8)
	for len(b) < min(size, 4096) {
		b = binary.LittleEndian.AppendUint64(b, random.Uint64())
	}
	for period := b[:max(0, len(b)-3)]; len(b) < size; { // a prime, so that no chunk repeats another
		b = append(b, period[:min(len(period), size-len(b))]...)
	}
	return b[:size]
}
