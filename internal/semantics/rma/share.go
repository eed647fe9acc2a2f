package rma

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/transport/shm"
)

// The regions of a host lie in one file of shared memory, after their control blocks.
// The process of the host's lowest rank creates it, and the others open it. Each works
// out the layout for itself, so no address or length is ever read from the file.

// An allocation is the memory of several regions. Control blocks have an arena of
// their own, so that a program's stale slice can never show a lock.
type allocation struct {
	arena          *arena // of data
	data, controls []byte
}

func (s *perProcess) freeAllocation() {
	s.giveBack(s.allocation.arena, s.allocation.data)
	s.giveBack(&controlMemory, s.allocation.controls)
	s.allocation = allocation{}
}

// layOut returns where the region of each of ranks starts, and then where the last ends.
func (w *Window) layOut(ranks []int, kind Kind) []int {
	starts := make([]int, len(ranks)+1)
	for i, rank := range ranks {
		size := w.lengths[rank] * w.unit
		if kind != Contiguous {
			size = wholePages(size)
		}
		starts[i+1] = starts[i] + min(size, MaxSize-starts[i])
	}
	return starts
}

// place gives the regions of ranks their parts of the allocation.
func (w *Window) place(ranks, starts []int, kind Kind) {
	data := w.allocation.data
	for i, rank := range ranks {
		end := starts[i] + w.lengths[rank]*w.unit
		w.regions[rank].memory = data[starts[i]:end:end]
	}
	if kind == Contiguous {
		w.whole = slices.Clip(data)
	}
}

// allocateContiguous makes the memory of a Contiguous window within one process.
func (w *Window) allocateContiguous() (err error) {
	ranks := topo.Range(w.Size()).Ranks()
	starts := w.layOut(ranks, Contiguous)
	w.allocation.arena = &privateMemory
	if w.allocation.data, err = privateMemory.take(starts[len(ranks)]); err == nil {
		w.place(ranks, starts, Contiguous)
	}
	return err
}

// hostRanks returns the ranks on this host, and whether any host has ranks of several processes.
func (w *Window) hostRanks() (ranks []int, anyShares bool) {
	table := w.endpoint.Process().Table()
	seen := make(map[int]int) // a process of each host
	for rank := range w.regions {
		process := table.Process(w.group.Rank(rank))
		host := table.Host(process)
		if other, ok := seen[host]; ok && other != process {
			anyShares = true
		}
		if seen[host] = process; host == table.Host(table.Self()) {
			ranks = append(ranks, rank)
		}
	}
	return ranks, anyShares
}

// share moves the regions of each host into shared memory. If any process of a host
// cannot map that, all of them keep their private memory and use messages.
func (w *Window) share(leaders Comm, kind Kind) error {
	ranks, anyShares := w.hostRanks()
	if !anyShares {
		return nil
	}
	process, first := w.endpoint.Process(), ranks[0]
	host, table, starts := shm.Of(process), process.Table(), w.layOut(ranks, kind)
	controls, data := wholePages(len(ranks)*int(unsafe.Sizeof(control{}))), starts[len(ranks)]
	shares := slices.ContainsFunc(ranks, func(rank int) bool { return w.regions[rank] == nil })

	// Both exchanges have one entry for each host, at its lowest rank.
	ids, failures := make([]int64, w.Size()), make([]int64, w.Size())
	var file *shm.File
	var cause error
	if shares && w.rank == first {
		if file, cause = createFile(host, controls, data, kind); cause == nil {
			defer file.Close()
			ids[first] = file.Name().ID
		}
	}
	if err := leaders.Greatest(ids); err != nil {
		return err
	}
	if shares && w.rank != first {
		if file, cause = host.OpenFile(shm.Name{Process: int64(table.Process(w.group.Rank(first))), ID: ids[first]}); cause == nil {
			defer file.Close()
		}
	}
	if file != nil {
		if cause = w.allocation.mapFile(file, controls, data); cause != nil {
			host.WarnOfFile(cause)
		}
	}
	if cause != nil {
		failures[first] = 1
	}
	if err := leaders.Greatest(failures); err != nil || !shares {
		return err
	}
	if failures[first] != 0 {
		if w.freeAllocation(); kind == Contiguous {
			return fmt.Errorf("%w: the processes of this host could not share %d bytes", ErrNoMem, data)
		}
		return nil
	}
	blocks := raw.Slice[control](w.allocation.controls)
	for i, rank := range ranks {
		if w.regions[rank] == nil {
			w.regions[rank] = newRegion(rank)
		}
		w.regions[rank].control, w.regions[rank].shared = &blocks[i], true
	}
	w.host, w.firstDirect = host, first
	w.place(ranks, starts, kind)
	return nil
}

// createFile makes a host's file. The system grants one of any size, and would kill
// whoever then filled it. So it is first asked for private memory, unless that is there already.
func createFile(host *shm.Host, controls, data int, kind Kind) (*shm.File, error) {
	if kind == Contiguous {
		probe, err := privateMemory.take(data)
		if err != nil {
			return nil, err
		}
		privateMemory.give(probe)
	}
	return host.CreateFile(controls + data)
}

// mapFile maps a host's file, whose two parts have the given sizes.
func (a *allocation) mapFile(file *shm.File, controls, data int) (err error) {
	a.arena = &sharedMemory
	if a.controls, err = controlMemory.take(controls); err != nil {
		return err
	}
	if a.data, err = sharedMemory.take(data); err != nil {
		return err
	}
	if err = file.MapOver(a.controls, 0); err != nil {
		return err
	}
	return file.MapOver(a.data, controls)
}
