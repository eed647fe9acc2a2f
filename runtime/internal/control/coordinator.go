package control

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/internal/transport/liveness"
)

// EchoWait is how long a broken connection waits for news of what broke it.
const EchoWait = 600 * time.Millisecond

// A Coordinator is the one place that sees a whole job: it trades the
// processes' addresses, holds them until all are done, and picks the failure
// to blame. It lives in mpjrun, in process 0 of a rendezvous, or in Run.
type Coordinator struct {
	// Say tells the user of a deadlock, a death that the job survives, or a process's Notice. It may be replaced before the first Handle.
	Say func(text string)

	broadcast func(Message)
	echoWait  time.Duration
	inquiring sync.Mutex // held by Inquire

	mu         sync.Mutex // guards the rest, and orders the broadcasts
	cards      [][]byte
	carded     tally
	done       tally
	failure    *Failure
	unfinished *Failure // from a Done; it ends the job in place of the release
	released   bool
	ended      bool
	grace      time.Duration
	judge      *stall.Judge
	inquiry    *inquiry
	inquiries  int
	survival
	growth
}

// A tally counts each process once.
type tally struct {
	seen  []bool
	count int
}

// add reports whether process was the last one missing.
func (t *tally) add(process int) bool {
	if t.seen[process] {
		return false
	}
	t.seen[process] = true
	t.count++
	return t.count == len(t.seen)
}

// NewCoordinator returns the coordinator of a job. Broadcast takes a message to
// every process; it must neither block nor call the coordinator. An Echo ends
// the job only if nothing better is known after echoWait.
func NewCoordinator(processes int, echoWait time.Duration, broadcast func(Message)) *Coordinator {
	return &Coordinator{
		broadcast: broadcast,
		echoWait:  echoWait,
		cards:     make([][]byte, processes),
		carded:    tally{seen: make([]bool, processes)},
		done:      tally{seen: make([]bool, processes)},
		grace:     DefaultGrace,
		judge:     stall.NewJudge(processes),
		survival:  survival{authority: recovery.NewAuthority(), alive: processes},
		Say:       func(text string) { fmt.Fprintln(os.Stderr, "mpj:", text) },
	}
}

// WarnTo replaces Say with a logger's warnings, unless that is nil.
func (c *Coordinator) WarnTo(logger *slog.Logger) {
	if logger != nil {
		c.Say = func(text string) { logger.Warn("mpj: " + text) }
	}
}

// Handle takes a message from a process.
func (c *Coordinator) Handle(m Message) {
	if c.shutOut(m) {
		return
	}
	switch m.Kind {
	case Failed:
		c.Fail(m.Failure)
		return
	case Suspect:
		c.judgeSuspect(m.Process, m.Failure)
		return
	case Ask:
		c.forward(m)
		return
	case Calm, Snapshot:
		c.consult(m)
		return
	case Notice:
		c.Say(string(m.Data))
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil || m.Process >= len(c.done.seen) {
		return
	}
	if m.Process >= len(c.cards) && (m.Kind == Card || m.Kind == Ready) {
		c.welcomeLocked(m)
		return
	}
	switch m.Kind {
	case Card:
		c.cards[m.Process] = m.Data
		if c.carded.add(m.Process) {
			c.broadcast(Message{Kind: Table, Data: JoinCards(c.cards)})
			// A process sends its next card only after this table, so exchanges cannot overlap.
			c.carded = tally{seen: make([]bool, len(c.cards))}
			c.foundersCardedLocked()
		}
	case Ready:
		c.readyLocked(m.Process)
	case Recover:
		c.recoverLocked(m)
	case Done:
		c.unfinished = cmp.Or(c.unfinished, m.Failure)
		c.doneLocked(m.Process)
	}
}

func (c *Coordinator) doneLocked(process int) {
	if !c.done.add(process) {
		return
	}
	if f := cmp.Or(c.unfinished, c.unrecoveredLocked()); f != nil {
		c.failure = f
		c.end()
		return
	}
	c.released = true
	c.broadcast(Message{Kind: Release})
}

// Fail ends the job. The first failure is blamed, unless a later one explains it.
// After the release it sets the outcome but lets the processes finish.
// Under -survive, a failure that names the dead ends only them.
func (c *Coordinator) Fail(f *Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failLocked(f)
}

func (c *Coordinator) failLocked(f *Failure) {
	if c.survivesLocked(f) {
		return
	}
	first := c.failure == nil
	if !first && !c.explains(f) {
		return
	}
	c.failure = f
	if f.Cause != Echo || c.echoWait == 0 {
		c.end()
	} else if first {
		liveness.AfterFunc(c.echoWait, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.end()
		})
	}
}

// explains reports whether f is a likelier root than the failure held. Once the
// job has ended, only a kill or a silence is known not to be a result of that.
func (c *Coordinator) explains(f *Failure) bool {
	if f.Cause == Killed {
		return c.failure.Cause == Echo || c.failure.Cause == Exited
	}
	if c.failure.Cause == Echo && len(c.failure.Dead) > 0 && len(f.Dead) == 0 && !c.ended {
		return true // a process that fails by itself hangs up, and its peers may report that first
	}
	return c.failure.Cause == Echo && f.Cause != Echo && (!c.ended || f.Cause == Lost)
}

func (c *Coordinator) end() {
	if c.ended || c.released {
		return
	}
	c.ended = true
	f := *c.failure
	f.Grace = c.grace
	c.broadcast(Message{Kind: End, Failure: &f})
}

// SetGrace changes how long ranks will have to return if the job fails.
func (c *Coordinator) SetGrace(grace time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.grace = grace
}

// Failure returns the failure to blame so far, or nil.
func (c *Coordinator) Failure() *Failure {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}
