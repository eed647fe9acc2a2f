package coll

import (
	"fmt"
	"reflect"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/transport/shm"
	"github.com/mpjgo/mpj/xdev"
)

// The processes of a communicator that lies on one host meet in shared memory. Each
// has two cells there, and uses them in turn. It writes one, raises that cell's phase,
// and waits for the others to raise theirs. It may then read their cells until its next
// meeting, and nobody writes those again before the one after.
//
// No process touches another's buffers, so any may leave at any time. A peer can die
// or scribble, so every wait also checks the communicator, and nothing that is read
// from the mapping is used as a length or an address.

const (
	// cellSize is the data in a cell. Both of a process's cells fit a core's L2 cache.
	cellSize = 64 << 10
	// maxCellProcesses is the most processes for which reading every cell beats a tree of messages.
	maxCellProcesses = 16
	// cellsAfter is how many collectives a communicator runs before it is worth a mapping.
	cellsAfter = 32
	// maxMappings bounds the communicators of a process that have cells. Further ones use messages.
	maxMappings = 1024
)

// usesCells reports whether a kind has forms in the cells: in these, every rank waits for every other anyway.
func usesCells(kind Kind) bool { return inCells[kind] != nil }

// processCells is one process's part of the mapping. Its fields start cache lines.
type processCells struct {
	// bypassed names its last collective that did not use the cells: (tag+1)<<4 | kind.
	bypassed atomic.Uint64
	_        [120]byte
	cells    [2]struct {
		phase     atomic.Uint64
		signature signature
		data      [cellSize + 96]byte
	}
}

// cells is a process's view of the mapping. The member that acts for the team uses it.
type cells struct {
	all     []processCells
	self    int
	phase   uint64 // meetings so far
	counted int    // the number of the last call that has been counted
	host    *shm.Host
	peers   []int // the other processes, by their index in the job
}

func ownCell(at, n int) ref       { return ref{at: at, len: n, space: inOwnCell} }
func cell(process, at, n int) ref { return ref{at: at, len: n, index: int32(process), space: inCell} }

func (c *cells) own() []byte           { return c.all[c.self].cells[(c.phase+1)%2].data[:] }
func (c *cells) of(process int) []byte { return c.all[process].cells[c.phase%2].data[:] }

// Barrier in the host's cells: one meeting, in which each process reads p cache lines.
func barrierCells(s stage) { s.add(step{action: doMeetCells}) }

func (c *cells) wakePeers() {
	for _, process := range c.peers {
		c.host.Wake(process)
	}
}

// arrive publishes this process's cell.
func (c *cells) arrive(k *call) {
	c.phase++
	own := &c.all[c.self].cells[c.phase%2]
	own.signature.set(&k.signature)
	race.Order()
	own.phase.Store(c.phase)
	c.wakePeers()
}

// missing returns a process that has not come to the meeting, or -1.
func (c *cells) missing() int {
	for i := range c.all {
		if i != c.self && c.all[i].cells[c.phase%2].phase.Load() != c.phase {
			return i
		}
	}
	return -1
}

func (c *cells) meet(k *call) {
	if c.arrive(k); c.counted != k.env.Tag && k.members() == 1 { // a larger team has counted the call as it met
		c.counted = k.env.Tag
		k.countShared()
	}
	for polls := meetingPolls; c.missing() >= 0; polls-- {
		if polls > 0 && k.comm.team.spins {
			continue
		}
		if err := c.await(k); err != nil {
			k.fail(err)
			return
		}
		break
	}
	race.Order()
	for i := range c.all {
		if theirs := &c.all[i].cells[c.phase%2].signature; i != c.self && !theirs.equal(&k.signature) {
			if err := signaturesDiffer(k.signature, *theirs, k.rank, k.comm.leaders[i]); err != nil {
				k.fail(err)
				return
			}
		}
	}
}

func (c *cells) await(k *call) (err error) {
	ready := func() bool {
		late := c.missing()
		if late < 0 {
			return true
		}
		if err = k.endpoint.Check(k.comm.Context); err != nil {
			return true
		}
		// A process that came and went on may have bypassed a later call, so look at its cell again.
		if mark := c.all[late].bypassed.Load(); mark>>4 > uint64(k.env.Tag) && c.all[late].cells[c.phase%2].phase.Load() != c.phase {
			err = fmt.Errorf("%w: rank %d called %v, or a non-blocking form", xdev.ErrMismatch, k.comm.leaders[late], Kind(mark%16))
		}
		return err != nil
	}
	if k.endpoint.Waiter().Followed() {
		defer wait.Tell(wait.Goal{Kind: wait.Meeting, Context: k.comm.Context + 1, Team: k.comm.Group.Ranks()})()
	}
	if !k.endpoint.Await(c.host.Signal(), true, k.cancel, ready) {
		return xdev.ErrRevoked
	}
	return err
}

// bypass tells processes that wait in the cells for k that this one has made another call.
func (c *cells) bypass(k *call) {
	if k.endpoint != nil && k.check() != nil {
		return // it may have failed an earlier call without arriving, which is no mismatch
	}
	c.all[c.self].bypassed.Store(uint64(k.env.Tag+1)<<4 | uint64(k.schedule.shape.kind))
	c.wakePeers()
}

// mappings counts the communicators of the process that have cells.
var mappings atomic.Int32

// mapCells is a collective that gives all ranks the cells, or none. The caller holds busy.
func (c *Comm) mapCells(cancel <-chan struct{}) error {
	c.mayMapCells = false
	host, size := shm.Of(c.Endpoint.Process()), len(c.leaders)*int(unsafe.Sizeof(processCells{}))
	var offer [1]struct {
		name shm.Name
		made bool
	}
	var segment *shm.Segment // nil if the system refuses, and then messages will do
	if c.Rank == 0 && host != nil && mappings.Load() < maxMappings {
		if segment, _ = host.Create(size); segment != nil {
			offer[0].name, offer[0].made = segment.Name(), true
		}
	}
	data := xdev.Contiguous(raw.Bytes(offer[:]))
	err := c.run(cancel, &Args{Kind: Bcast, Type: datatype.PackedType, Size: data.Len, Recv: data}, nil)
	if err == nil && offer[0].made && c.Rank != 0 && c.member == 0 && mappings.Load() < maxMappings {
		segment, _ = host.Open(offer[0].name)
	}
	mapped := []byte{1}
	if c.member == 0 && (segment == nil || len(segment.Bytes()) < size) {
		mapped[0] = 0
	} else if c.member == 0 {
		c.team.cells = c.newCells(host, segment.Bytes()[:size])
	}
	if data = xdev.Contiguous(mapped); err == nil {
		and := Op{Builtin: kernel.BAnd, Kernel: kernel.Lookup(kernel.BAnd, reflect.Uint8), Exact: true}
		err = c.run(cancel, &Args{Kind: Allreduce, Type: datatype.PackedType, Size: 1, Send: data, Recv: data, InPlace: true, Op: and}, nil)
	}
	if segment != nil {
		segment.Unlink()
		mappings.Add(1)
		runtime.AddCleanup(c.team, func(s *shm.Segment) {
			s.Close()
			mappings.Add(-1)
		}, segment)
	}
	if err == nil && mapped[0] == 1 {
		c.cells, c.schedules = c.team.cells, cache{}
	}
	return err
}

func (c *Comm) newCells(host *shm.Host, memory []byte) *cells {
	made := &cells{all: raw.Slice[processCells](memory), self: c.process, host: host}
	for process, leader := range c.leaders {
		if process != c.process {
			made.peers = append(made.peers, c.Endpoint.Process().Job().ProcessOf(c.Group.Rank(leader)))
		}
	}
	return made
}
