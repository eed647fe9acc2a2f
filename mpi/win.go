package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/core"
	"github.com/mpjgo/mpj/internal/rma"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// The causes of errors that only one-sided calls have, for errors.Is.
var (
	// ErrRange: the elements named lie outside the target's window.
	ErrRange = rma.ErrRange
	// ErrSync: an operation is outside its epoch, or epochs are opened or closed out of turn.
	ErrSync = rma.ErrSync
	// ErrFreed: the window was freed.
	ErrFreed = rma.ErrFreed
	// ErrNoMem: some rank could not get the memory.
	ErrNoMem = rma.ErrNoMem
)

// A Win is a window: a slice at each rank of a communicator, which the others
// read and write without that rank's help. Every access lies in an epoch, which
// [Win.Fence], [Win.Start], [Win.Lock] or [Win.LockAll] opens. Its methods are
// safe from any goroutine of its rank. No context ends their waits.
type Win[T any] struct {
	window
	local     []T
	padded    bool      // some bytes of a T are no part of its value
	scratches sync.Pool // of *[3]T
}

// A window is a Win, stripped of its Go type.
type window struct {
	comm    *Comm // its own, for fences and the messages of Post and Complete
	engine  *rma.Context
	typ     mpjbuf.Type
	lengths []int  // by rank, in elements
	mapped  []byte // what Free discards
	whole   []byte // every part of a shared window

	// Every operation reads these. An epoch is opened under mu.
	state atomic.Uint32   // an epoch
	open  []atomic.Uint32 // by target: the epoch of Start or Lock that covers it

	mu      sync.Mutex // guards the fields below, and is never held while waiting
	locks   int        // targets that Lock holds or waits for
	targets []int      // of Start
	origins []int      // of Post
	posted  bool
}

// WinCreate makes a window of each rank's memory, whose lengths may differ. It is
// collective. Unless Free returns nil, other ranks may still touch memory.
func WinCreate[T any](c *Comm, memory []T) (*Win[T], error) {
	return newWin[T](c, "WinCreate", len(memory), func(*window) ([]byte, error) { return raw.Bytes(memory), nil })
}

// WinAllocate makes a window of n zeroed elements of direct memory, where n may
// differ between ranks. It is collective, and fails on every rank or on none.
func WinAllocate[T any](c *Comm, n int) (*Win[T], error) {
	return newWin[T](c, "WinAllocate", n, func(w *window) (_ []byte, err error) {
		w.mapped, err = rma.Map(n * w.typ.Size())
		return w.mapped, err
	})
}

// WinAllocateShared is WinAllocate for ranks of one process, such as those of
// [Comm.SplitShared]. Their parts lie end to end, and [Win.Shared] returns them.
func WinAllocateShared[T any](c *Comm, n int) (*Win[T], error) {
	return newWin[T](c, "WinAllocateShared", n, (*window).mapShared)
}

func (w *window) mapShared() ([]byte, error) {
	c, start, total := w.comm, 0, 0
	for rank, n := range w.lengths {
		if c.core().Owner().Endpoint.Process().Endpoint(c.core().Group().Rank(rank)) == nil {
			return nil, fmt.Errorf("%w: its ranks are in several processes; use one from SplitShared", ErrComm)
		}
		if rank == c.Rank() {
			start = total
		}
		total = min(total+n*w.typ.Size(), maxWindow)
	}
	type mapping struct {
		memory []byte
		err    error
	}
	m := xdev.Meet(c.core().Owner().Endpoint.Process(), xdev.Meeting{Context: c.core().ID() + xdev.ServedContext, Key: 1}, func() (*mapping, int) {
		memory, err := rma.Map(total)
		return &mapping{memory, err}, c.Size()
	})
	if m.err != nil {
		return nil, m.err
	}
	if w.whole = m.memory; c.Rank() == 0 {
		w.mapped = m.memory
	}
	return m.memory[start : start+w.lengths[c.Rank()]*w.typ.Size()], nil
}

// maxWindow is more bytes than any system maps, and few enough to add without overflow.
const maxWindow = math.MaxInt / 2

func newWin[T any](c *Comm, name string, n int, memory func(*window) ([]byte, error)) (*Win[T], error) {
	w := new(Win[T])
	var err error
	if w.typ, err = mpjbuf.TypeOf[T](); err != nil {
		return nil, c.fail(name, err)
	}
	if err := w.init(c, n, memory); err != nil {
		rma.Discard(w.mapped)
		return nil, c.fail(name, err)
	}
	c.core().Owner().Opened(observedWindow{&w.window})
	own, _ := w.engine.Direct(c.Rank())
	t := reflect.TypeFor[T]()
	w.local, w.padded = raw.Slice[T](own), namedBytes(t) < t.Size()
	return w, nil
}

func (w *window) init(c *Comm, n int, memory func(*window) ([]byte, error)) (err error) {
	if c.usable() == nil && c.IsInter() {
		return core.ErrInterComm
	}
	dup, err := c.core().Split(0, 0)
	if err != nil {
		return err
	}
	w.comm = (*Comm)(dup)
	if err := w.learnLengths(n); err != nil {
		return err
	}
	own, ownErr := memory(w)
	connect, envErr := rma.Preconnect()
	w.engine, w.open = rma.Open(w.comm.core().Coll(), own, w.typ.Size()).NewContext(), make([]atomic.Uint32, c.Size())
	failed := -1
	if ownErr != nil {
		failed = c.Rank()
	}
	// This is also the synchronization that rma.Open asks for.
	if failed, err = AllreduceOne(w.comm, failed, Max); err == nil && failed >= 0 {
		err = cmp.Or(ownErr, fmt.Errorf("%w: rank %d could not get its part", ErrNoMem, failed))
	}
	if err = cmp.Or(err, envErr); err == nil && connect {
		err = w.engine.Connect()
	}
	if err != nil {
		w.engine.Close()
	}
	return err
}

// learnLengths gives every rank the same error if any rank's arguments are wrong.
func (w *window) learnLengths(n int) error {
	type part struct {
		n   int
		typ mpjbuf.Type
	}
	parts := make([]part, w.comm.Size())
	if err := Allgather(w.comm, []part{{n, w.typ}}, parts); err != nil {
		return err
	}
	w.lengths = make([]int, len(parts))
	for rank, p := range parts {
		switch {
		case p.typ != parts[0].typ:
			return fmt.Errorf("%w: %w: rank 0 gave %v and rank %d %v", ErrMismatch, ErrType, parts[0].typ, rank, p.typ)
		case p.n < 0:
			return fmt.Errorf("%w: rank %d asked for %d elements", ErrCount, rank, p.n)
		case p.n > maxWindow/p.typ.Size():
			return fmt.Errorf("%w: rank %d asked for %d elements", ErrNoMem, rank, p.n)
		}
		w.lengths[rank] = p.n
	}
	return nil
}

// Local returns the caller's part of the window. After Free, what WinAllocate
// gave stays mapped, but holds nothing of use.
func (w *Win[T]) Local() []T { return w.local }

// Shared returns the part of a rank in the caller's process, for plain loads and
// stores, or nil for any other rank. It works on every kind of window. On one from
// WinAllocateShared, ProcNull gives all the parts as one slice.
func (w *Win[T]) Shared(rank int) []T {
	if rank == ProcNull && w.epoch() != freed {
		return raw.Slice[T](w.whole)
	}
	if uint(rank) >= uint(len(w.lengths)) || w.epoch() == freed {
		return nil
	}
	memory, _ := w.engine.Direct(rank)
	return raw.Slice[T](memory)
}

// Group returns the window's ranks.
func (w *Win[T]) Group() Group { return w.comm.Group() }

// Free ends the window, which must have no open epoch but an unused Fence. It is collective.
func (w *Win[T]) Free() error {
	w.mu.Lock()
	err := w.closedLocked()
	if err == nil {
		w.state.Store(uint32(freed))
	}
	w.mu.Unlock()
	if err == nil {
		err = w.comm.Barrier()
	}
	if err == nil {
		w.engine.Close()
		rma.Discard(w.mapped)
	}
	return w.comm.fail("Win.Free", err)
}

// An observedWindow is a window as observers see it.
type observedWindow struct{ w *window }

func (o observedWindow) Comm() *core.Comm { return o.w.comm.core() }
func (o observedWindow) Freed() bool      { return o.w.epoch() == freed }

func (o observedWindow) OpenEpoch() error {
	o.w.mu.Lock()
	defer o.w.mu.Unlock()
	if err := o.w.closedLocked(); errors.Is(err, ErrSync) {
		return err
	}
	return nil
}
