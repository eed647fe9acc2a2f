// Package shm lets the processes of a job that run on one host share memory.
//
// The memory is made with memfd_create, so it has no name and ends with its last
// user. Its descriptors travel over abstract Unix sockets, to processes that have
// proved that they know the job's secret (handshake.go). Processes are on one
// host if such a socket reaches from one to the other (join.go).
//
// One file holds a status block for each process (wake.go) and an area for each
// ordered pair of processes (pair.go). A [File] is further memory, and
// a process that joins the job later has a file of its own (newcomer.go).
// Only Linux has all this; elsewhere no process shares memory with another.
package shm

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// A Host is one process's view of the processes that it shares memory with.
// Processes are named by their index in the job.
type Host struct {
	process *xdev.Process
	job     *xdev.Job
	file    *os.File // the status blocks and the pairs' areas

	// These are set before ready is closed, and do not change.
	founders []card
	lowest   []int // see groupByHost
	members  []int // the processes that share file, in order
	self     *peer
	board    *Mapping // the status blocks
	ready    chan struct{}

	peers   topo.ByProcess[atomic.Pointer[peer]] // nil for those of other hosts, and the dead
	senders atomic.Pointer[[][]int]              // see indexSenders

	signal   wait.Signal
	doorbell chan struct{}

	mu       sync.Mutex // guards these four, and orders spawn before Disconnect
	segments map[int64]*os.File
	lastID   int64
	listed   map[int]*peer // those in peers
	fetching map[int]context.CancelFunc

	listeners  []*net.UnixListener
	ctx        context.Context // ends with Disconnect, which closes every socket
	disconnect context.CancelFunc
	workers    sync.WaitGroup
}

// Of returns the host of an open process, or nil if it shares memory with nobody.
func Of(p *xdev.Process) *Host {
	h, _ := p.Host.Load().(*Host)
	return h
}

// Members returns the processes that share this one's file in order, this one included. The slice must not be changed.
func (h *Host) Members() []int { return h.members }

// Fail reports that a process has ended, or that what is shared with it is broken for
// good. The runtime then declares one of the two dead, or ends the
// job. Without a runtime, or for this process's own trouble, Fail does so itself.
func (h *Host) Fail(process int, cause error) {
	if process != h.job.Process && h.process.Suspect(xdev.Suspicion{Process: process, Err: cause}) {
		return
	}
	h.process.Fail(fmt.Errorf("%w: %s: %w", xdev.ErrProcFailed, h.job.Describe(process), cause))
}

// spawn runs f on a goroutine that Disconnect waits for, unless that has been called.
func (h *Host) spawn(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() == nil {
		h.workers.Go(f)
	}
}

// Disconnect closes the sockets. The others take that for this process's end,
// so it must have stopped writing to their memory. The mappings stay.
func (h *Host) Disconnect() {
	h.mu.Lock()
	h.disconnect()
	h.mu.Unlock()
	for _, l := range h.listeners {
		l.Close()
	}
	h.workers.Wait()
}

// Close disconnects, and gives up the host's file. Segments are unlinked, and stay
// mapped until their own Close.
func (h *Host) Close() {
	h.process.Host.CompareAndSwap(h, (*Host)(nil))
	h.Disconnect()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, file := range h.segments {
		file.Close()
	}
	clear(h.segments)
	for _, p := range h.listed {
		p.release()
	}
	if h.board != nil {
		h.board.Release()
	}
	if h.file != nil {
		h.file.Close()
	}
}
