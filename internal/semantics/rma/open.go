package rma

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/transport/shm"
	"github.com/mpjgo/mpj/xdev"
)

// A Kind says where a window's memory comes from.
type Kind uint8

const (
	// Given memory is the caller's, so other processes reach it by messages.
	Given Kind = iota
	// Allocated memory is zeroed, starts at a page, and is shared within a host if it can be.
	Allocated
	// Contiguous is Allocated with the regions end to end. The ranks must share memory.
	Contiguous
	// Dynamic windows start with no memory. See Attach.
	Dynamic
)

// String returns the name of the call that makes such a window.
func (k Kind) String() string {
	return [...]string{"WinCreate", "WinAllocate", "WinAllocateShared", "WinCreateDynamic"}[k]
}

// A Part is what one rank brings to a window. Kind and Type are the same on all.
type Part struct {
	Kind   Kind
	Type   datatype.Type
	Length int    // in elements
	Memory []byte // if it is Given
}

// MaxSize is more bytes than any system maps, and few enough to add without overflow.
const MaxSize = math.MaxInt / 2

// ErrApart is the cause when the ranks of a Contiguous window share no memory.
var ErrApart = errors.New("its ranks do not all share memory")

// perProcess is what the ranks of one process share of a window, so that none has a table
// of all ranks to itself. The lowest of them, the leader, fills it in during Open.
type perProcess struct {
	byRank      []*region // nil for those that are reached by messages
	lengths     []int
	leader      int
	firstDirect int       // see FirstDirect
	remote      bool      // some rank is in another process
	dynamic     bool      // the Kind is Dynamic
	host        *shm.Host // if some of the regions are another process's
	overlap     int       // the most round trips that one call keeps going at once

	whole      []byte // see Whole
	allocation allocation
	users      atomic.Int64 // the local ranks that have not closed
	abandoned  atomic.Bool  // the job has ended, and some local rank had not closed
	allowance  allowance

	gathered []int64 // the lengths, as Open collects them
	err      error   // why the leader could not set the window up
}

// requestCost is about what a round trip in progress takes, on both sides together.
const requestCost = 2 << 10

func newPerProcess(m Member) (*perProcess, int) {
	p, size := m.Endpoint.Process(), m.Group.Size()
	s, local := &perProcess{byRank: make([]*region, size), gathered: make([]int64, size)}, 0
	for rank := size - 1; rank >= 0; rank-- {
		if p.Endpoint(m.Group.Rank(rank)) != nil {
			s.byRank[rank], s.leader = newRegion(rank), rank
			local++
		}
	}
	s.remote, s.firstDirect = local < size, s.leader
	s.overlap = min(max(p.Job().Budget/4/requestCost/local, 4), maxPending)
	s.users.Store(int64(local))
	s.allowance.init(p.Job().Budget)
	return s, local
}

// Open makes a window. It is collective, and fails on every rank or on none.
func Open(m Member, part Part) (*Window, error) {
	e := m.Endpoint
	s := xdev.Meet(e.Process(), xdev.Meeting{Context: m.Context + requestContext}, func() (*perProcess, int) { return newPerProcess(m) })
	w := &Window{
		perProcess: s, regions: s.byRank, unit: part.Type.Size(), comm: m.Comm, endpoint: e, context: m.Context, group: m.Group, rank: m.Rank,
		own: s.byRank[m.Rank], closed: make(chan struct{}),
	}
	w.wakeUps = w.NewContext()
	w.own.memory, w.own.unit, w.own.server = part.Memory, w.unit, &server{Window: w}

	s.gathered[m.Rank] = int64(part.Length)
	err := m.Comm.AllOrNone(part, w.takePrivateMemory(part))
	if err == nil {
		err = w.setUpByLeaders(part.Kind)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	if w.own.shared {
		privateMemory.give(w.private)
		w.private = nil
	}
	if part.Kind == Allocated || part.Kind == Contiguous {
		w.stopCleanup = e.Process().AfterClose(func() {
			s.abandoned.Store(true)
			w.freeMemory()
		})
	}
	return w, nil
}

// takePrivateMemory checks the length of a part, and allocates it if it is Allocated.
// That memory stays in use if the host's processes turn out to share none.
func (w *Window) takePrivateMemory(part Part) (err error) {
	switch {
	case part.Length < 0:
		return fmt.Errorf("%w: a length of %d", datatype.ErrCount, part.Length)
	case part.Length > MaxSize/w.unit:
		return fmt.Errorf("%w: %d elements are more than a system can map", ErrNoMem, part.Length)
	case part.Kind == Allocated:
		w.private, err = privateMemory.take(part.Length * w.unit)
		w.own.memory = slices.Clip(w.private)
	}
	return err
}

// setUpByLeaders has each process's leader set the window up, while the other ranks wait.
func (w *Window) setUpByLeaders(kind Kind) (err error) {
	var lead func(Comm) error
	if w.rank == w.leader {
		lead = func(leaders Comm) error {
			w.err, w.gathered = w.setUp(leaders, kind), nil
			return nil
		}
	}
	if w.remote {
		err = w.comm.Among(lead)
	} else if lead != nil {
		err = lead(nil)
	}
	if err == nil {
		err = w.comm.Barrier()
	}
	if err != nil {
		return err
	}
	return w.err
}

// setUp is the leader's work. leaders is nil if all ranks are in this process.
func (w *Window) setUp(leaders Comm, kind Kind) error {
	if w.remote {
		if err := leaders.Greatest(w.gathered); err != nil {
			return err
		}
	}
	w.lengths = make([]int, w.Size())
	for rank, n := range w.gathered {
		w.lengths[rank] = int(n)
	}
	var err error
	switch {
	case kind == Dynamic:
		w.dynamic, w.lengths = true, slices.Repeat([]int{maxDynamic / w.unit}, w.Size())
	case kind == Contiguous && !w.remote:
		err = w.allocateContiguous()
	case kind == Contiguous && !w.onOneHost():
		err = ErrApart
	case kind != Given && w.remote:
		err = w.share(leaders, kind)
	}
	for _, r := range w.regions {
		if r != nil && r.server != nil && w.remote && err == nil {
			r.server.endpoint.SetServer(w.context, r.server)
		}
	}
	return err
}

func (w *Window) onOneHost() bool {
	table := w.endpoint.Process().Table()
	return !slices.ContainsFunc(w.group.Ranks(), func(rank int) bool { return table.Distance(rank) == topo.Network })
}

// Preconnect reports whether the environment asks for [Context.Connect] at the start.
func Preconnect() (bool, error) {
	switch value := os.Getenv("MPJ_PRECONNECT"); value {
	case "", "0":
		return false, nil
	case "1":
		return true, nil
	default:
		return false, fmt.Errorf("MPJ_PRECONNECT is %q: give 1 to open all connections at the start, or 0", value)
	}
}
