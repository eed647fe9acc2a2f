// Package topo says where a job's ranks are: in which process, on which host, how
// far from the caller, and whether they are alive. It also holds groups of ranks.
//
// A process has one Table, and its ranks share each Group.
package topo

import (
	"slices"
	"sync/atomic"
)

// MaxRanks is the largest number of ranks in a job.
const MaxRanks = 1 << 24

// A Distance says what lies between a rank and the caller's process.
type Distance uint8

// The distances, nearest first.
const (
	Heap    Distance = iota // the same process
	Host                    // another process, with which this one shares memory
	Network                 // any other process
)

// A Table is one process's view of its job. Only liveness changes once the device is open.
type Table struct {
	starts     []int // process p runs ranks starts[p] to starts[p+1]-1
	self       int   // this process
	first, own int   // its lowest rank, and how many it has
	hosts      []int // each process's host; nil if no two share one
	farthest   Distance
	dead       []atomic.Bool // by process
}

// New returns the table of process self, in which every process has a host to itself.
func New(starts []int, self int) *Table {
	t := &Table{starts: starts, self: self, first: starts[self], own: starts[self+1] - starts[self]}
	if t.dead = make([]atomic.Bool, t.Processes()); t.Processes() > 1 {
		t.farthest = Network
	}
	return t
}

// SetHosts records which processes share memory: hosts[p] is the lowest process
// on p's host. A device calls it while it opens, with the same list in every process.
func (t *Table) SetHosts(hosts []int) {
	t.hosts = hosts
	if t.Processes() > 1 && slices.Max(hosts) == 0 {
		t.farthest = Host
	}
}

// Processes returns the number of processes in the job.
func (t *Table) Processes() int { return len(t.starts) - 1 }

// Self returns the index of this process.
func (t *Table) Self() int { return t.self }

// LocalRanks returns this process's lowest rank, and the one after its highest.
func (t *Table) LocalRanks() (low, high int) { return t.first, t.first + t.own }

// Process returns the index of the process that runs rank.
func (t *Table) Process(rank int) int { return ProcessOf(t.starts, rank) }

// ProcessOf is Table.Process for a placement that has no table yet.
func ProcessOf(starts []int, rank int) int {
	if processes := len(starts) - 1; starts[processes] == processes {
		return rank
	}
	p, _ := slices.BinarySearch(starts, rank+1)
	return p - 1
}

// Host names the host of a process by the lowest process on it.
func (t *Table) Host(process int) int {
	if t.hosts == nil {
		return process
	}
	return t.hosts[process]
}

// Distance returns how far away a rank is. A negative rank stands for any, and
// gives the distance of the farthest.
func (t *Table) Distance(rank int) Distance {
	if uint(rank-t.first) < uint(t.own) { // no more than this, so that it is inlined
		return Heap
	}
	return t.beyondHeap(rank)
}

func (t *Table) beyondHeap(rank int) Distance {
	switch {
	case rank < 0 || t.hosts == nil || t.farthest == Host:
		return t.farthest
	case t.hosts[t.Process(rank)] == t.hosts[t.self]:
		return Host
	}
	return Network
}

// Alive reports whether the process of a rank is not known to be dead. A rank can
// also die alone, which package recovery keeps track of.
func (t *Table) Alive(rank int) bool { return !t.dead[t.Process(rank)].Load() }

// MarkDead records that a process has died.
func (t *Table) MarkDead(process int) { t.dead[process].Store(true) }
