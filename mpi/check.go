package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/internal/tools/site"
	"github.com/mpjgo/mpj/xdev"
)

// A checker is the observer behind -check. The runtime's part is to buffer no
// send and to end a deadlock, which exposes unsafe sends and lost messages.
type checker struct {
	rank      *rank
	comparing sync.WaitGroup // the comparisons of non-blocking collectives
	revoked   sync.Once

	mu            sync.Mutex // guards the rest
	pending       map[*event]struct{}
	started       int // operations so far
	reads, writes claims
	windows       map[*comm]madeWindow // those not freed, by their own communicators
	collectives   map[*comm]*event     // the blocking ones in progress
	bsends        map[route]*event     // the last on each route
}

// A madeWindow is a window, and where it was made.
type madeWindow struct {
	*window
	trace *site.Trace
}

// A route is where a send goes.
type route struct {
	context   uint64
	peer, tag int
}

// checked is a checker's notes on an operation.
type checked struct {
	trace  site.Trace
	number int
	claims []*claim
	digest uint64 // of what it reads
}

func newChecker(r *rank) *checker {
	return &checker{
		rank: r, pending: map[*event]struct{}{}, windows: map[*comm]madeWindow{}, collectives: map[*comm]*event{}, bsends: map[route]*event{},
	}
}

// where names the operation, and the place in the program that started it.
func (e *event) where() string {
	place, called := e.checked.trace.Find()
	if called = cmp.Or(called, e.name); e.mode != collective {
		called = e.String()
	}
	return called + " at " + cmp.Or(place, "an unknown place")
}

func (k *checker) report(format string, args ...any) {
	k.rank.Fail(fmt.Errorf("check: "+format, args...))
}

func (*checker) enter(*event) {}
func (*checker) leave(*event) {}

func (k *checker) start(e *event) {
	e.checked = &checked{claims: claimsOf(e)}
	e.checked.trace.Take()
	if !e.blocking {
		e.checked.digest = digestOf(e.checked.claims)
	}
	if mine, other := k.admit(e); other != nil {
		verb := map[use]string{reading: "sends", writing: "receives into"}
		k.report("%w: %s %s memory that the pending %s %s; wait for that first, or use another buffer",
			ErrBuffer, e.where(), verb[mine.use], other.event.where(), verb[other.use])
	}
	if e.mode != collective {
		return
	}
	if other := k.occupy(e); other != nil {
		k.report("%w: %s starts while another goroutine is in %s on the same communicator; give each goroutine its own with Dup",
			ErrComm, e.where(), other.where())
	}
	k.agree(e)
}

// occupy returns the blocking collective that is in e's way, if any. Package coll
// cannot see one that is still comparing its arguments.
func (k *checker) occupy(e *event) (other *event) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if other = k.collectives[e.comm]; other == nil && e.blocking {
		k.collectives[e.comm] = e
	}
	return other
}

// admit makes e pending. It returns one of its claims and an earlier one, if they conflict.
func (k *checker) admit(e *event) (mine, other *claim) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, mine = range e.checked.claims {
		if other = k.writes.conflict(mine); other == nil && mine.use == writing {
			other = k.reads.conflict(mine)
		}
		if other != nil {
			break
		}
	}
	for _, c := range e.checked.claims {
		k.index(c).add(c)
	}
	k.started++
	e.checked.number = k.started
	if _, internal := k.windows[e.comm]; !internal { // nobody waits for the sends of Post and Complete
		k.pending[e] = struct{}{}
	}
	if e.mode == buffered {
		k.noteBsend(e)
	}
	return mine, other
}

func (k *checker) index(c *claim) *claims {
	if c.use == writing {
		return &k.writes
	}
	return &k.reads
}

// maxRoutes bounds what is kept for naming the place of a buffered send that is never received.
const maxRoutes = 4096

func (k *checker) noteBsend(e *event) {
	if len(k.bsends) == maxRoutes {
		clear(k.bsends)
	}
	if e.peer != ProcNull {
		k.bsends[route{e.comm.context, e.comm.peers.Rank(e.peer), e.tag}] = &event{
			transfer: transfer{call: e.call}, checked: &checked{trace: e.checked.trace},
		}
	}
}

func (k *checker) finish(e *event) {
	k.mu.Lock()
	delete(k.pending, e)
	if k.collectives[e.comm] == e {
		delete(k.collectives, e.comm)
	}
	for _, c := range e.checked.claims {
		k.index(c).remove(c)
	}
	k.mu.Unlock()
	switch {
	case e.blocking:
	case isMisuse(e.err):
		k.report("%s: %w", e.where(), causeOf(e.err))
	case e.err == nil && digestOf(e.checked.claims) != e.checked.digest:
		k.report("%w: the buffer of %s was changed while that was pending; wait for the request first", ErrBuffer, e.where())
	}
}

var digestSeed = maphash.MakeSeed()

func digestOf(claims []*claim) uint64 {
	var h maphash.Hash
	h.SetSeed(digestSeed)
	for _, c := range claims {
		if b := c.buffer; c.use == reading {
			if b.Layout != nil {
				b = snapshot(b)
			}
			_, _ = h.Write(b.Data) // it never fails
		}
	}
	return h.Sum64()
}

var misuses = []error{ErrTruncate, ErrType, ErrRank, ErrTag, ErrCount, ErrBuffer, ErrComm, ErrArg, ErrMismatch, ErrSync, ErrFreed, ErrRange}

func isMisuse(err error) bool {
	return err != nil && slices.ContainsFunc(misuses, func(misuse error) bool { return errors.Is(err, misuse) })
}

// revocationWait is how long a rank holds back its first ErrRevoked. A mismatch
// revokes the communicator before the rank that found it can report it.
const revocationWait = 500 * time.Millisecond

func (k *checker) failed(err error) {
	if isMisuse(err) {
		var trace site.Trace
		trace.Take()
		if place, _ := trace.Find(); place != "" { // otherwise a request has ended, and finish knows its place
			k.report("at %s: %w", place, err)
		}
	} else if errors.Is(err, ErrRevoked) {
		k.revoked.Do(func() {
			select {
			case <-k.rank.Endpoint.Process().Failed():
			case <-time.After(revocationWait):
			}
		})
	}
}

func (k *checker) returned() error {
	if err := cmp.Or(k.leaked(), k.openEpoch()); err != nil {
		return err
	}
	k.comparing.Wait()
	k.awaitBsends()
	return nil
}

func (k *checker) leaked() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	var first *event
	leaks := 0
	for e := range k.pending {
		if e.blocking { // on a goroutine that outlives the rank
			continue
		}
		if leaks++; first == nil || e.checked.number < first.checked.number {
			first = e
		}
	}
	if first == nil {
		return nil
	}
	others := ""
	if leaks > 1 {
		others = fmt.Sprintf(", and %d more", leaks-1)
	}
	return fmt.Errorf("check: the rank returned and leaked the request of %s%s; Wait for every request, also after Cancel", first.where(), others)
}

// noteWindow follows a new window, if the rank is checked.
func (r *rank) noteWindow(w *window) {
	if k := r.checker; k != nil {
		made := new(site.Trace)
		made.Take()
		k.mu.Lock()
		defer k.mu.Unlock()
		maps.DeleteFunc(k.windows, func(_ *comm, w madeWindow) bool { return w.epoch() == freed })
		k.windows[w.comm.comm] = madeWindow{w, made}
	}
}

func (k *checker) openEpoch() error {
	k.mu.Lock()
	windows := maps.Clone(k.windows)
	k.mu.Unlock()
	for _, w := range windows {
		w.mu.Lock()
		err := w.closedLocked()
		w.mu.Unlock()
		if errors.Is(err, ErrSync) {
			place, _ := w.trace.Find()
			return fmt.Errorf("check: the rank returned in an epoch of the window made at %s: %w", place, err)
		}
	}
	return nil
}

// awaitBsends turns a buffered send that is never received into a deadlock that names it.
func (k *checker) awaitBsends() {
	b := &k.rank.buffered
	b.mu.Lock()
	pending := slices.Clone(b.pending)
	b.mu.Unlock()
	for _, r := range pending {
		k.mu.Lock()
		e := k.bsends[route{r.Context, r.Peer, r.Tag}]
		k.mu.Unlock()
		place := ""
		if e != nil {
			place, _ = e.checked.trace.Find()
		}
		k.rank.Monitor.Linger(k.rank.Endpoint.Rank(), "Bsend", place)
		_ = r.Wait(nil) // it fails only with its communicator or the job
	}
}

// claimsOf returns the memory that an operation may touch until it ends.
func claimsOf(e *event) (all []*claim) {
	add := func(b xdev.Buffer, u use) {
		if b.Len > 0 {
			all = append(all, &claim{event: e, buffer: b, use: u})
		}
	}
	a := e.args
	if a == nil {
		if e.peer != ProcNull {
			add(e.buffer, e.mode == receiving)
		}
		return all
	}
	if len(a.Recvs) == 0 || a.Kind == coll.ReduceScatter {
		add(a.Recv, a.Kind != coll.Bcast || a.Root != e.comm.coll.Rank)
	}
	if a.Kind != coll.ReduceScatter { // whose blocks only divide what is sent
		for _, b := range a.Recvs {
			add(b.Buffer, writing)
		}
	}
	// A ReduceScatter in place writes over a part of what it sends, and does not say InPlace.
	if !a.InPlace && (a.Kind != coll.ReduceScatter || !raw.Meet(a.Send.Data, a.Recv.Data)) {
		add(a.Send, reading)
		for _, b := range a.Sends {
			add(b.Buffer, reading)
		}
	}
	return all
}
