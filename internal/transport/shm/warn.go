package shm

import (
	"errors"
	"fmt"
	"syscall"
)

// A job that cannot have shared memory goes on without, and is only slower. This file tells the user why.

var errNoFounder = fmt.Errorf("the process that makes the memory has not answered within %v", joinTimeout)

// A fileLimitError is for a file that would pass ulimit -f.
type fileLimitError struct{ size, limit int64 }

func (e fileLimitError) Error() string {
	return fmt.Sprintf("the memory counts as a file of up to %d KiB, and ulimit -f allows %d KiB", (e.size+1023)>>10, e.limit>>10)
}

// explain returns the cause of a failure to get memory, and the remedy.
func explain(err error) string {
	remedy := "let the processes use memfd_create and abstract Unix sockets, or turn shared memory off with -shm=false, MPJ_SHM=0 or Config.NoSharedMemory"
	switch _, tooLarge := errors.AsType[fileLimitError](err); {
	case tooLarge:
		remedy = "raise that limit"
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		remedy = "raise ulimit -n, or close files"
	case errors.Is(err, syscall.ENOMEM):
		remedy = "raise ulimit -v or vm.max_map_count, or use less memory"
	case errors.Is(err, errStranger):
		remedy = "run all the processes of a host as one user"
	case errors.Is(err, errNoFounder):
		remedy = "see whether the host is overloaded"
	}
	return fmt.Sprintf("%v: %s", err, remedy)
}

// warnOfLeftOut gives the job's one warning of processes that share memory with nobody, though they have a neighbour.
// Lowest is as groupByHost returns it.
func (h *Host) warnOfLeftOut(cards []card, lowest []int) {
	if h.job.Warn == nil || len(cards) == 1 {
		return
	}
	neighbours, sharers := map[int32]int{}, map[int]int{}
	for i, c := range cards {
		neighbours[c.Founder]++
		sharers[lowest[i]]++
	}
	count, first := 0, ""
	for i, c := range cards {
		if sharers[lowest[i]] > 1 || c.Founder != alone && neighbours[c.Founder] == 1 {
			continue
		}
		blamed := i
		if c.Founder != alone && (c.HasFile || !cards[c.Founder].HasFile) {
			blamed = int(c.Founder)
		}
		if cards[blamed].trouble == "" { // it has turned shared memory off, or only its neighbours are at fault
			continue
		}
		if count++; first == "" {
			first = fmt.Sprintf("in %s, %s", h.job.Describe(blamed), cards[blamed].trouble)
		}
	}
	if count > 0 {
		h.job.Warn(fmt.Sprintf("shared memory is lost to %d of %d processes, which use the slower network within their host: %s", count, len(cards), first))
	}
}

// WarnOfFile gives the host's one warning of a File that could not be made, opened or mapped.
func (h *Host) WarnOfFile(err error) {
	ending := h.process.Err() != nil || h.ctx.Err() != nil
	if h.job.Warn != nil && !ending && statusAt(h.board, 0).warned.CompareAndSwap(0, 1) {
		h.job.Warn(fmt.Sprintf("shared memory is lost to a window, shmem's heap or a collective, which uses slower messages if it can: in %s, %s",
			h.job.Describe(h.job.Process), explain(err)))
	}
}
