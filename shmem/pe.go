package shmem

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/rma"
	"github.com/mpjgo/mpj/mpi"
)

// A PE is one processing element: the caller.
type PE struct {
	rank           int
	comm           *mpi.Comm // for the window and the heap's collectives alone
	window         *rma.Window
	memory         []byte
	world          *Team
	shared         *Team
	defaultContext *Context
	debug          bool
	observed       bool // some observer sees the calls

	mu       sync.Mutex // guards the fields below
	heap     heap
	contexts map[*Context]struct{}
	lockIDs  int // the next name for a lock
}

func coreOf(c *mpi.Comm) *core.Comm { return (*core.Comm)(c) }

// Main runs body once for each PE of this process, and exits, as [mpi.Main] does.
// A PE whose body returns nil serves the others until theirs have.
func Main(body func(pe *PE) error) {
	mpi.Main(func(world *mpi.Comm) error {
		pe, err := New(world)
		if err == nil {
			err = body(pe)
		}
		if err == nil && !pe.defaultContext.freed.Load() {
			err = pe.Close()
		}
		return err
	})
}

// New makes the ranks of c PEs with the same numbers, and gives each a heap. It is
// collective, and fails on every rank or on none. c stays free for other use.
func New(c *mpi.Comm) (*PE, error) {
	own, err := coreOf(c).Split(0, 0)
	if err != nil {
		return nil, coreOf(c).Return(fmt.Errorf("shmem: New: %w", err))
	}
	pe := &PE{rank: own.Rank(), comm: (*mpi.Comm)(own), lockIDs: rma.WindowLock + 1, contexts: make(map[*Context]struct{})}
	if err := pe.open(); err != nil {
		return nil, pe.fail("New", err)
	}
	return pe, nil
}

func (pe *PE) open() error {
	s, err := readSettings()
	if err = pe.allOrNone(pe.comm, "New", err, core.Same("SHMEM_SYMMETRIC_SIZE", s.heap)); err != nil {
		return err
	}
	// Whole words, so that an atomic on the last byte has the word around it.
	part := rma.Part{Kind: rma.Allocated, Length: roundUp(s.heap, minAlign)}
	part.Type, _ = datatype.TypeOf[byte]()
	if pe.window, err = coreOf(pe.comm).OpenWindow(part); err != nil {
		return err
	}
	pe.memory, _ = pe.window.Direct(pe.rank)
	pe.debug, pe.heap = s.debug, newHeap(len(pe.memory))
	err = pe.makeTeams()
	if err == nil && s.connect {
		err = pe.defaultContext.engine.Connect()
	}
	if err != nil {
		pe.window.Close()
		return err
	}
	if pe.rank == 0 {
		s.announce(pe.comm.Stdout())
	}
	pe.log("a heap of %d bytes; %d of %d PEs share memory with this one", len(pe.memory), pe.shared.Size(), pe.Size())
	return nil
}

func (pe *PE) makeTeams() error {
	all, err := pe.comm.Split(0, 0)
	if err != nil {
		return err
	}
	near, err := pe.comm.Split(pe.window.FirstDirect(), 0)
	if err != nil {
		return err
	}
	pe.world, pe.shared = &Team{pe: pe, comm: all}, pe.newTeam(near)
	pe.defaultContext, pe.observed = pe.world.NewContext(), coreOf(pe.comm).Observed()
	return nil
}

// allOrNone waits for the PEs of c. It fails on all of them if any has an error of its own, or if they differ in the call or its terms.
func (pe *PE) allOrNone(c *mpi.Comm, call string, own error, terms ...core.Term) error {
	if pe.defaultContext != nil && pe.defaultContext.freed.Load() {
		return errClosed
	}
	return coreOf(c).Reach(core.Step{Name: call, Terms: terms, Who: "PE " + strconv.Itoa(pe.rank)}, own)
}

func (pe *PE) log(format string, args ...any) {
	if pe.debug {
		fmt.Fprintf(pe.comm.Stderr(), "shmem: PE %d: %s\n", pe.rank, fmt.Sprintf(format, args...))
	}
}

// Rank returns the caller's number, from 0.
func (pe *PE) Rank() int { return pe.rank }

// Size returns the number of PEs.
func (pe *PE) Size() int { return pe.comm.Size() }

// World returns the team of all PEs.
func (pe *PE) World() *Team { return pe.world }

// Shared returns the team of the PEs for which [Array.Direct] works: those in this
// process, and in the processes that share memory with it.
func (pe *PE) Shared() *Team { return pe.shared }

// Fence is [Context.Fence] on the default context.
func (pe *PE) Fence() error { return pe.defaultContext.Fence() }

// Quiet is [Context.Quiet] on the default context.
func (pe *PE) Quiet() error { return pe.defaultContext.Quiet() }

// Sync returns once every PE has called it. It completes no remote update.
func (pe *PE) Sync() error { return pe.world.Sync() }

// Barrier is Quiet and then Sync.
func (pe *PE) Barrier() error { return pe.world.Barrier() }

// Close completes all operations, waits for every PE, and gives the heap's memory
// back. It is collective, and ends the waits of the PE's other goroutines. Slices from Local
// stay mapped, and may show a later heap. Without it, the heap lasts until the job ends.
func (pe *PE) Close() error {
	if pe.defaultContext.freed.Load() {
		return pe.fail("Close", errClosed)
	}
	if err := pe.allOrNone(pe.comm, "Close", pe.quietAll()); err != nil {
		return pe.fail("Close", err)
	}
	pe.mu.Lock()
	again := pe.defaultContext.freed.Swap(true) // first, since it is what says that the PE is closed
	for c := range pe.contexts {
		c.freed.Store(true)
	}
	pe.contexts = nil
	pe.mu.Unlock()
	if !again {
		pe.window.Close()
	}
	return nil
}

func (pe *PE) liveContexts() []*Context {
	pe.mu.Lock()
	defer pe.mu.Unlock()
	return slices.Collect(maps.Keys(pe.contexts))
}

// quietAll completes the operations of every context, before their memory goes.
func (pe *PE) quietAll() (err error) {
	for _, c := range pe.liveContexts() {
		err = cmp.Or(err, c.engine.Flush(rma.Everyone))
	}
	return cmp.Or(err, pe.window.FlushWakeUps())
}
