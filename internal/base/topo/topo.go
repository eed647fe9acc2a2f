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

// A Table is one process's view of its job. Once the device is open, processes only join it and die.
type Table struct {
	self       int // this process
	first, own int // its lowest rank, and how many it has

	starts   atomic.Pointer[[]int] // process p runs ranks starts[p] to starts[p+1]-1
	peers    ByProcess[peer]
	shared   atomic.Bool   // another process is on this one's host
	farthest atomic.Uint32 // a Distance
}

type peer struct {
	host atomic.Int32 // 1 + what Host returns, or 0 if that is the process itself
	dead atomic.Bool
	name atomic.Pointer[string] // of its host, if it came later
}

// New returns the table of process self, in which every process has a host to itself. A
// process past the founders, with which the job began, reaches none of the others yet.
func New(starts []int, self, founders int) *Table {
	t := &Table{self: self, first: starts[self], own: starts[self+1] - starts[self]}
	t.starts.Store(new(slices.Clip(starts)))
	if t.peers.Init(founders); self < founders && founders > 1 {
		t.farthest.Store(uint32(Network))
	}
	return t
}

// SetHosts records which founders share memory: hosts[p] is the lowest process
// on p's host. A device calls it while it opens, with the same list in every process.
func (t *Table) SetHosts(hosts []int) {
	for p, host := range hosts {
		t.peers.At(p).host.Store(int32(host + 1))
		if p != t.self && t.self < len(hosts) && host == hosts[t.self] {
			t.shared.Store(true)
		}
	}
	if t.shared.Load() && slices.Max(hosts) == 0 {
		t.farthest.Store(uint32(Host))
	}
}

// SetHost is SetHosts for one newcomer. Processes need agree only on which hosts are equal.
func (t *Table) SetHost(process, host int) { t.peers.At(process).host.Store(int32(host + 1)) }

// Grow adds the processes that it lacks. starts has the first rank of each from the given one on, and then the number of ranks.
// Like Reach, it has one caller at a time.
func (t *Table) Grow(from int, starts []int) {
	if known := *t.starts.Load(); from < len(known) && from+len(starts) > len(known) {
		t.starts.Store(new(append(known, starts[len(known)-from:]...)))
	}
}

// Reach records that the devices now reach a process, whose host has the given name.
func (t *Table) Reach(process int, hostName string) {
	distance := Network
	if t.Host(process) == t.Host(t.self) {
		distance = Host
		t.shared.Store(true)
	}
	if t.farthest.Store(max(t.farthest.Load(), uint32(distance))); hostName != "" {
		t.peers.At(process).name.Store(&hostName)
	}
}

// HostName returns the name that Reach was given for a process, if any.
func (t *Table) HostName(process int) string {
	if name := t.peers.At(process).name.Load(); name != nil {
		return *name
	}
	return ""
}

// Starts returns the first rank of each process that the job has had so far, and then the number of ranks. It must not be changed.
func (t *Table) Starts() []int { return *t.starts.Load() }

// Processes returns the number of processes that the job has had so far.
func (t *Table) Processes() int { return len(t.Starts()) - 1 }

// Runs reports whether a process runs a rank, which may be any number.
func (t *Table) Runs(process int, rank int64) bool {
	starts := t.Starts()
	return int64(starts[process]) <= rank && rank < int64(starts[process+1])
}

// Self returns the index of this process.
func (t *Table) Self() int { return t.self }

// LocalRanks returns this process's lowest rank, and the one after its highest.
func (t *Table) LocalRanks() (low, high int) { return t.first, t.first + t.own }

// Process returns the index of the process that runs rank.
func (t *Table) Process(rank int) int { return ProcessOf(t.Starts(), rank) }

// ProcessOf is Table.Process for a placement that has no table yet.
func ProcessOf(starts []int, rank int) int {
	if processes := len(starts) - 1; starts[processes] == processes {
		return rank
	}
	p, _ := slices.BinarySearch(starts, rank+1)
	return p - 1
}

// Host names the host of a process by one of the processes on it.
func (t *Table) Host(process int) int {
	if host := t.peers.At(process).host.Load(); host != 0 {
		return int(host - 1)
	}
	return process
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
	switch farthest := Distance(t.farthest.Load()); {
	case rank < 0 || farthest == Host:
		return farthest
	case t.shared.Load() && t.Host(t.Process(rank)) == t.Host(t.self):
		return Host
	}
	return Network
}

// Alive reports whether the process of a rank is not known to be dead. A rank can
// also die alone, which package recovery keeps track of.
func (t *Table) Alive(rank int) bool { return !t.IsDead(t.Process(rank)) }

// MarkDead records that a process has died.
func (t *Table) MarkDead(process int) { t.peers.At(process).dead.Store(true) }

// IsDead reports whether MarkDead has been called for a process.
func (t *Table) IsDead(process int) bool { return t.peers.At(process).dead.Load() }
