package devtest

import (
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

var (
	all  = []int{1, 2, 4, MaxRanks}
	pair = []int{2}
)

var cases = []struct {
	name   string
	ranks  []int
	budget int
	body   func(*rank)
}{
	{"sizes", all, 0, everySize},
	{"order", all, 0, keepsOrder},
	{"order-without-credit", []int{2, 4}, 16 << 10, keepsOrder},
	{"goroutines", []int{1, 2, 4}, 0, manyGoroutines},
	{"reverse", pair, 0, receivedInReverse},
	{"head-to-head", []int{2, 4}, 0, headToHead},
	{"synchronous", pair, 0, synchronousWaits},
	{"mismatch", pair, 0, mismatches},
	{"layouts", pair, 0, layouts},
	{"probe", pair, 0, probes},
	{"counts", []int{2, 4}, 0, counts},
	{"cancel", pair, 0, cancels},
	{"cancel-race", pair, 0, cancelRaces},
	{"unattended", pair, 0, unattended},
	{"flood", pair, 1 << 20, flood},
	{"discard", pair, 1 << 20, discards},
	{"revoke", []int{2, 4}, 0, revokes},
	{"failure", []int{2, 4}, 0, fails},
}

// sizes lie on both sides of every threshold that a device is likely to have.
var sizes = []int{0, 1, 8, 25, 1000, 4096, 4121, 8193, 16384, 40000, 128 << 10, 128<<10 + 1, 256<<10 + 1, 1<<20 + 5}

// few has one size for each way that a message can travel.
var few = []int{8, 40000, 300000}

// effort returns usual or, when MPJ_TEST_LONG is set, long.
func effort(usual, long int) int {
	if os.Getenv("MPJ_TEST_LONG") != "" {
		return long
	}
	return usual
}

func everySize(r *rank) {
	next, prev := (r.me+1)%r.size, (r.me+r.size-1)%r.size
	tried := sizes
	if r.size > 4 {
		tried = sizes[:len(sizes)-effort(2, 0)]
	}
	for tag, size := range tried {
		for _, posted := range []bool{true, false} {
			var recv *xdev.Request
			room := make([]byte, size+3)
			if posted {
				recv = r.irecv(prev, tag, room)
				r.barrier()
			}
			send := r.isend(next, tag, pattern(size, r.me))
			if !posted {
				r.check(r.Probe(&xdev.Probe{Envelope: xdev.Envelope{Source: int32(prev), Tag: tag}, Peer: prev}, nil) == nil, "the probe failed")
				recv = r.irecv(prev, tag, room)
			}
			r.holds(recv, pattern(size, prev))
			r.check(room[size]|room[size+1]|room[size+2] == 0, "bytes after the message changed")
			r.expect(send, nil)
		}
	}
}

// counts sends each size in each mode, often enough for a pair to get its ring.
func counts(r *rank) {
	next, prev := (r.me+1)%r.size, (r.me+r.size-1)%r.size
	var want xdev.Tally
	for _, size := range sizes {
		data, env := pattern(size), xdev.Envelope{Source: int32(prev), Type: byteType}
		for mode := range 4 {
			var send *xdev.Request
			if mode < 2 || !r.TrySend(next, &xdev.Envelope{Source: int32(r.me), Type: byteType}, data, false) {
				send = r.isend(next, 0, data, func(q *xdev.Request) { q.Sync = mode == 0 })
			}
			r.Lock()
			taken := mode == 3 && r.TakeLocked(prev, &env, make([]byte, size), xdev.Patient) >= 0
			if r.Unlock(); !taken {
				r.recv(prev, 0, data)
			}
			if send != nil {
				r.expect(send, nil)
			}
			want.Messages, want.Bytes = want.Messages+1, want.Bytes+int64(size)
		}
	}
	got, to := r.Counts(), r.SentTo()
	r.check(got.Sent == want && got.Received == want && len(to) == 1 && to[next] == want, "counted %+v and by peer %+v, want %+v each way", got, to, want)
}

// keepsOrder has every rank send a mix of sizes and modes to every rank, which receives with wildcards.
func keepsOrder(r *rank) {
	each := 24
	if r.size > 2 {
		each = effort(12, each)
	}
	sizeOf := func(from, i int) int { return sizes[(from*5+i*i+i)%(len(sizes)-2)] }
	var sends []*xdev.Request
	for i := range each {
		for to := range r.size {
			data := pattern(sizeOf(r.me, i), r.me, to, i)
			if !r.TrySend(to, &xdev.Envelope{Source: int32(r.me), Tag: i, Type: byteType}, data, i%3 != 0) {
				sends = append(sends, r.isend(to, i, data, func(q *xdev.Request) { q.Sync = i%5 == 0 }))
			}
		}
	}
	next, room := make([]int, r.size), make([]byte, sizes[len(sizes)-1])
	for range each * r.size {
		q := r.irecv(xdev.AnySource, xdev.AnyTag, room)
		r.expect(q, nil)
		env, _ := q.Received()
		from := int(env.Source)
		r.check(env.Tag == next[from], "message %d from rank %d overtook message %d", env.Tag, from, next[from])
		r.holds(q, pattern(sizeOf(from, env.Tag), from, r.me, env.Tag))
		next[from]++
	}
	for _, q := range sends {
		r.expect(q, nil)
	}
}

func manyGoroutines(r *rank) {
	next, prev := (r.me+1)%r.size, (r.me+r.size-1)%r.size
	errs := make([]error, effort(16, 32))
	var group sync.WaitGroup
	for tag := range errs {
		group.Go(func() {
			errs[tag] = catch(func() {
				for i := range effort(1, 2) * len(few) {
					size := few[(tag+i)%len(few)]
					recv := r.irecv(prev, tag, make([]byte, size))
					r.send(next, tag, pattern(size, r.me, tag, i))
					r.holds(recv, pattern(size, prev, tag, i))
				}
			})
		})
	}
	group.Wait()
	r.check(errors.Join(errs...) == nil, "%v", errors.Join(errs...))
}

// receivedInReverse would take minutes if matching were quadratic.
func receivedInReverse(r *rank) {
	const n = 20000
	body := func(tag int) []byte { return []byte{byte(tag), byte(tag >> 8)} }
	if r.me == 0 {
		for tag := range n {
			r.send(1, tag, body(tag))
		}
		r.barrier()
		for tag := n - 1; tag >= 0; tag-- {
			r.send(1, tag, body(tag))
		}
		return
	}
	posted := make([]*xdev.Request, n)
	for tag := n - 1; tag >= 0; tag-- {
		r.recv([]int{0, xdev.AnySource}[tag%2], tag, body(tag))
	}
	for tag := range posted {
		posted[tag] = r.irecv([]int{0, xdev.AnySource}[tag%2], tag, make([]byte, 2))
	}
	r.barrier()
	for tag, q := range posted {
		r.holds(q, body(tag))
	}
}

// headToHead needs every send up to the eager limit to finish unreceived.
func headToHead(r *rank) {
	for _, size := range []int{0, 8, 5000, 40000, xdev.DefaultEagerLimit} {
		r.send(r.me^1, 0, pattern(size, r.me))
		r.recv(r.me^1, 0, pattern(size, r.me^1))
	}
}

func synchronousWaits(r *rank) {
	for _, size := range []int{0, 8, 40000} {
		if r.me == 1 {
			r.barrier()
			r.barrier()
			r.recv(0, 0, pattern(size))
			continue
		}
		q := r.isend(1, 0, pattern(size), synchronous)
		r.barrier()
		time.Sleep(time.Millisecond)
		r.Poll()
		r.check(!q.Done(), "a synchronous send of %d bytes finished before its receive", size)
		r.barrier()
		r.expect(q, nil)
	}
}

// mismatches checks that a failed receive consumes its message, touches nothing, and leaves the stream intact.
func mismatches(r *rank) {
	for _, size := range few {
		for _, want := range []error{xdev.ErrTruncate, datatype.ErrType} {
			if r.me == 0 {
				r.barrier()
				r.send(1, 0, pattern(size))
				r.send(1, 0, pattern(size, 1))
				continue
			}
			room := make([]byte, size-1)
			q := r.irecv(0, 0, room, func(q *xdev.Request) {
				if errors.Is(want, datatype.ErrType) {
					q.Type = datatype.PackedType
				}
			})
			r.barrier()
			r.expect(q, want)
			r.check(string(room) == string(make([]byte, size-1)), "a failed receive wrote to its buffer")
			r.recv(0, 0, pattern(size, 1))
		}
	}
}

// layouts sends three bytes of every five into three of every four.
func layouts(r *rank) {
	for _, blocks := range []int{2, 10000, 200000} {
		stride := 5 - r.me
		one, _ := datatype.Of[byte]()
		layout, err := datatype.Vector(blocks, 3, stride, one)
		r.check(err == nil, "%v", err)
		source, room := pattern(5*blocks), make([]byte, 4*blocks)
		strided := func(q *xdev.Request) { q.Buffer.Layout, q.Buffer.Len = layout, 3*blocks }
		if r.me == 0 {
			r.expect(r.isend(1, 0, source, strided), nil)
			continue
		}
		r.expect(r.irecv(0, 0, room, strided), nil)
		for i := range blocks {
			if string(room[4*i:4*i+3]) != string(source[5*i:5*i+3]) || room[4*i+3] != 0 {
				r.check(false, "block %d of %d is wrong", i, blocks)
			}
		}
	}
}

func probes(r *rank) {
	for _, size := range few {
		if r.me == 0 {
			first := r.isend(1, 7, pattern(size))
			r.send(1, 8, pattern(size, 1))
			r.expect(first, nil)
			continue
		}
		p := xdev.Probe{Envelope: xdev.Envelope{Source: xdev.AnySource, Tag: xdev.AnyTag}, Peer: xdev.AnySource, Take: true}
		err := r.Probe(&p, nil)
		r.check(err == nil && p.Source == 0 && p.Tag == 7 && p.Size == size, "the probe found %+v, %v", p, err)
		r.holds(r.irecv(0, xdev.AnyTag, nil, func(q *xdev.Request) {
			q.Grow = func(size int) []byte { return make([]byte, size) }
		}), pattern(size, 1))
		q := r.request(0, 0, 7, make([]byte, size))
		r.Lock()
		r.RecvMessageLocked(q, &p)
		r.Unlock()
		r.holds(q, pattern(size))
	}
}

// discards sends several budgets' worth to contexts that are discarded, before and after the messages come.
func discards(r *rank) {
	for round := range uint64(16) {
		context := (2 + round) * xdev.ContextsPerGroup
		moved := func(q *xdev.Request) { q.Context = context }
		if r.me == 0 {
			posted := r.irecv(1, 1, make([]byte, 8), moved)
			r.barrier()
			r.Discard(context)
			r.barrier()
			r.holds(posted, pattern(8))
			continue
		}
		var standard, sync []*xdev.Request
		for range 2 {
			for _, size := range []int{8, 40000, 100 << 10, 300000} {
				standard, sync = append(standard, r.isend(0, 0, pattern(size), moved)), append(sync, r.isend(0, 0, pattern(size), moved, synchronous))
			}
			r.barrier()
		}
		r.expect(r.isend(0, 1, pattern(8), moved), nil)
		for i := range standard {
			r.expect(standard[i], nil)
			r.expect(sync[i], xdev.ErrRevoked)
		}
	}
	r.barrier()
	for _, m := range r.Unmatched(100) {
		r.check(m.Context <= syncContext, "a message still waits on the discarded context %d", m.Context)
	}
}

func cancels(r *rank) {
	recv := r.irecv(r.me^1, 0, make([]byte, 8))
	send := r.isend(r.me^1, 1, pattern(8), synchronous)
	recv.Cancel()
	send.Cancel()
	r.expect(recv, xdev.ErrCancelled)
	r.expect(send, xdev.ErrCancelled)
	r.barrier()
	r.send(r.me^1, 0, pattern(8, 1))
	r.recv(r.me^1, xdev.AnyTag, pattern(8, 1))
}

// cancelRaces checks that a message is received exactly if its send was not cancelled.
func cancelRaces(r *rank) {
	random := rand.New(rand.NewPCG(1, uint64(r.me)))
	for i := range effort(60, 150) {
		size := few[i%len(few)]
		start, data := r.isend, pattern(size, i)
		if r.me == 1 {
			start, data = r.irecv, make([]byte, size)
		}
		for range random.IntN(20) {
			r.Poll()
		}
		q := start(r.me^1, i, data, synchronous)
		for range random.IntN(50) {
			r.Poll()
		}
		q.Cancel()
		outcome := []byte{0}
		if err := q.Wait(nil); err == nil {
			outcome[0] = 1
			r.check(string(data) == string(pattern(size, i)), "message %d is damaged", i)
		}
		r.send(r.me^1, 1000, outcome)
		r.recv(r.me^1, 1000, outcome)
	}
}

// unattended starts transfers and then makes no call that could drive them.
func unattended(r *rank) {
	for _, size := range []int{8, 4 << 20} {
		var reqs []*xdev.Request
		r.barrier()
		for tag := range 3 {
			reqs = append(reqs, r.irecv(r.me^1, tag, make([]byte, size)), r.isend(r.me^1, tag, pattern(size, r.me)))
		}
		for i, q := range reqs {
			for !q.Done() && (i%2 == 1 || size > xdev.DefaultEagerLimit) { // an eager message may wait for its rank
				time.Sleep(100 * time.Microsecond)
			}
			if i%2 == 0 {
				r.holds(q, pattern(size, r.me^1))
			}
		}
	}
}

// flood sends eight times the budget to a rank that is not receiving.
func flood(r *rank) {
	const size, n = 16 << 10, 512
	if r.me == 1 {
		r.barrier()
		r.barrier()
		for i := range n {
			r.recv(0, 0, pattern(size, i))
		}
		return
	}
	sends := make([]*xdev.Request, n)
	for i := range sends {
		sends[i] = r.isend(1, 0, pattern(size, i))
	}
	r.barrier()
	r.expect(sends[0], nil)
	time.Sleep(10 * time.Millisecond)
	buffered := 0
	for _, q := range sends {
		if r.Poll(); q.Done() {
			buffered += size
		}
	}
	r.check(buffered <= r.Process().Job().Budget, "%d bytes were buffered, which is over the budget", buffered)
	r.barrier()
	for _, q := range sends {
		r.expect(q, nil)
	}
}

func revokes(r *rank) {
	recv := r.irecv(xdev.AnySource, 1, nil)
	send := r.isend(r.me^1, 2, pattern(8), synchronous)
	r.barrier()
	if r.me == 1 {
		r.Revoke(0, OnePerProcess(r.size)[:r.size])
	}
	r.expect(recv, xdev.ErrRevoked)
	r.expect(send, xdev.ErrRevoked)
	r.expect(r.isend(r.me^1, 3, nil), xdev.ErrRevoked)
	r.barrier() // other contexts go on
}

// fails checks that a failure ends blocked and later calls.
func fails(r *rank) {
	recv := r.irecv(xdev.AnySource, 1, nil)
	send := r.isend(r.me^1, 2, pattern(300000))
	// Another rank may fail this one's process before it is through the barrier.
	_ = catch(r.barrier)
	r.Process().Fail(xdev.ErrProcFailed)
	r.expect(recv, xdev.ErrProcFailed)
	r.expect(send, xdev.ErrProcFailed)
	r.expect(r.isend(r.me^1, 3, nil), xdev.ErrProcFailed)
}
