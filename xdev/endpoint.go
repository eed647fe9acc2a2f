package xdev

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// An Endpoint is one rank's engine: where it sends, receives and waits. It is safe for concurrent use.
type Endpoint struct {
	process *Process
	rank    int
	spins   bool // as the process does
	// suspect has the bit of each communicator that is revoked or has a dead member, and all
	// bits once the rank has failed. A call whose bit is clear needs no lock to know that it may go on.
	suspect  atomic.Uint64
	delegate Delegate // or nil

	lastService atomic.Pointer[service] // the one found last in services
	offeredAt   atomic.Uint64           // the time of the last offer or RenewOffers; 0 if there is no offer
	wanted      atomic.Uint32           // 1 if there is work for the rank's next poll
	_           cpu.CacheLinePad

	mu         spin.Mutex // guards the fields from here to services, and the ends of the rings in routes
	posted     queue      // receives that no message has matched
	unexpected queue      // messages that no receive has matched
	routes
	spare    []*Request
	counters counters
	progress
	sends     sendTable
	offers    queue
	incoming  map[origin]*Incoming // requests to send that wait for a receive, or for their Data
	probes    queue                // those that wait for a message
	taken     queue                // messages that probes have set aside
	revoked   map[uint64]struct{}
	discarded contextSet
	failure   error
	services  map[uint64]*service // by context

	trouble wait.Signal // a communicator was revoked, or a rank or the process failed
	waiter  wait.Waiter
	_       cpu.CacheLinePad
}

// Lock takes the lock for the methods whose names end in Locked.
func (e *Endpoint) Lock() { e.mu.Lock() }

// TryLock is Lock, but reports false instead of waiting.
func (e *Endpoint) TryLock() bool { return e.mu.TryLock() }

// Unlock undoes Lock.
func (e *Endpoint) Unlock() { e.mu.Unlock() }

// Rank returns the endpoint's rank in the job.
func (e *Endpoint) Rank() int { return e.rank }

// ID returns the rank's UUID.
func (e *Endpoint) ID() ProcessID { return e.process.job.RankID(e.rank) }

// Process returns the process that the rank runs in.
func (e *Endpoint) Process() *Process { return e.process }

// Waiter returns what the rank's goroutines wait with.
func (e *Endpoint) Waiter() *wait.Waiter { return &e.waiter }

// Recv starts r as a receive: of the oldest message that it matches, or else of
// the first that comes and matches no older receive.
func (e *Endpoint) Recv(r *Request) {
	e.mu.Lock()
	e.RecvLocked(r)
	e.mu.Unlock()
}

// RecvLocked is Recv for a caller that holds the lock.
func (e *Endpoint) RecvLocked(r *Request) {
	r.kind = kindRecv
	if uint64(e.unexpected.len)|e.suspect.Load() == 0 && e.discarded.words == nil && e.posted.indexes == nil {
		e.posted.link(&r.entry)
	} else if !e.endEarlyLocked(r) {
		e.posted.push(&r.entry)
	}
}

// endEarlyLocked reports whether a receive need not be posted, because it has failed or its message is there.
func (e *Endpoint) endEarlyLocked(r *Request) bool {
	if err := e.checkLocked(r.Context, r.Peer); err != nil {
		r.FinishLocked(err)
	} else if e.delegate != nil {
		e.delegateLocked(Delegate.Start, r)
	} else if found := e.unexpected.findMessage(&r.Envelope); found != nil {
		e.unexpected.remove(found)
		e.fetchLocked(found.message, r)
	} else if e.discarded.has(r.Context) { // its message may have been dropped already
		r.FinishLocked(ErrDiscarded)
	} else {
		return false
	}
	return true
}
