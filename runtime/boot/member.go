package boot

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/internal/observe/trace"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// A member is one process of a job. It runs the same whether its coordinator
// is mpjrun, another process, or in this one.
type member struct {
	setup *control.Setup
	post  func(control.Message) // to the coordinator; never blocks
	table chan []byte
	begun chan struct{} // gets a value from Begin
	over  chan struct{} // closed by the first Release or End

	endsDeadlock    bool // even without Check
	ignoresEnv      bool // MPJ_DEADLOCK is not read
	reported        reportedErrors
	minGrace        time.Duration // MPJ_GRACE
	lostCoordinator atomic.Bool   // the coordinator has been lost
	suspects        suspects
	// unfinished, if set, is asked once the ranks have returned. Its failure waits until all the job's have.
	unfinished func() *control.Failure

	mu       sync.Mutex // guards the rest, and the closing of over
	process  *xdev.Process
	monitor  *stall.Monitor
	ranks    []Rank
	early    []recovery.Event // that came before view was set
	caughtUp bool             // a newcomer has had its CatchUp
	failure  *control.Failure // why the job ended; fixed once over is closed

	view     atomic.Pointer[recovery.View] // set once the device is open
	recorder atomic.Pointer[trace.Process] // nil without -trace and -report
}

func newMember(setup *control.Setup, post func(control.Message)) *member {
	return &member{setup: setup, post: post, table: make(chan []byte, 1), begun: make(chan struct{}, 1), over: make(chan struct{})}
}

// deliver takes a message from the coordinator.
func (m *member) deliver(msg control.Message) {
	switch msg.Kind {
	case control.Recorded:
		if recorder := m.recorder.Load(); recorder != nil {
			recorder.Answer(msg.Data)
		}
	case control.Table, control.Roll:
		if m.setup.IsNewcomer() != (msg.Kind == control.Roll) {
			return
		}
		select {
		case m.table <- msg.Data:
		default:
		}
	case control.Release, control.End:
		m.finish(msg.Failure)
	case control.Begin:
		select {
		case m.begun <- struct{}{}:
		default:
		}
	case control.Recovery, control.CatchUp:
		m.applyEvent(msg)
	case control.Asked:
		go m.asked(msg.Data)
	case control.Survey:
		go m.answer(msg.Data, time.Now())
	}
}

// finish records the job's outcome, and on a failure wakes the blocked ranks.
func (m *member) finish(f *control.Failure) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.over:
		return
	default:
	}
	f = m.reported.restore(f)
	m.failure = f
	close(m.over)
	if f != nil && m.process != nil {
		failProcess(m.process, f)
	}
}

// jobError is what the calls of the surviving ranks return.
func jobError(f *control.Failure) error {
	if stop, ok := errors.AsType[stopped](f.Err); ok && f.Cause == control.Direct {
		return fmt.Errorf("%w: %w", xdev.ErrProcFailed, stop)
	}
	if f.Cause == control.Deadlock {
		return fmt.Errorf("%w: %w", xdev.ErrProcFailed, stall.ErrDeadlock)
	}
	return fmt.Errorf("%w: %s", xdev.ErrProcFailed, firstLine(f.Text))
}

func (m *member) report(f *control.Failure) {
	m.reported.keep(f)
	m.post(control.Message{Kind: control.Failed, Process: m.setup.Process, Failure: f})
}

// warn has the coordinator tell the user, so that the text goes where the job's other warnings do.
func (m *member) warn(text string) {
	m.post(control.Message{Kind: control.Notice, Process: m.setup.Process, Data: []byte("warning: " + text)})
}

func (m *member) exchange(card []byte) ([][]byte, error) {
	m.post(control.Message{Kind: control.Card, Process: m.setup.Process, Data: card})
	select {
	case table := <-m.table:
		founders, err := control.SplitCards(table, m.setup.Founders)
		all := make([][]byte, len(m.setup.Starts)-1) // a newcomer gets no others but its own
		copy(all, founders)
		all[m.setup.Process] = card
		return all, err
	case <-m.over:
		return nil, xdev.ErrProcFailed
	}
}

func (m *member) open() (*xdev.Process, error) {
	s := m.setup
	opener, err := s.Opener()
	if err != nil {
		return nil, err
	}
	eagerLimit := s.EagerLimit
	if s.Check {
		eagerLimit = -1 // so that a program that relies on buffering, or loses a message, deadlocks
	}
	return xdev.Open(&xdev.Job{
		ID: s.ID, Secret: s.Secret, Starts: s.Starts, Process: s.Process, Founders: s.Founders, Growable: s.Growable, Exchange: m.exchange, HostOf: s.HostOf, Warn: m.warn,
		EagerLimit: eagerLimit, Budget: s.Budget, HostRanks: s.HostRanks, CPUs: s.CPUs, Network: s.Network(s.Remote),
		NoSharedMemory: s.NoSharedMemory,
	}, m.reportingOpener(opener))
}

// run opens the device and runs the ranks. It returns when they all have and
// the job is over, with the process to close, if it opened.
func (m *member) run(body func(*Rank) error) *xdev.Process {
	defer func() { <-m.over }()
	m.startRecording()
	var process *xdev.Process
	policy, err := m.policy()
	if err == nil {
		process, err = m.open()
	}
	if err != nil {
		f := control.Failf(causeOf(err), 1, "%s cannot start: %w", m.setup.Describe(), err)
		if m.setup.IsNewcomer() { // the job may go on without it, or be over already
			f.Declaring(m.setup.Process, 1)
		}
		m.report(f)
		return nil
	}
	admission, admitted := m.joinRecovery(process)
	if !admitted {
		return process
	}
	endpoints, monitor := process.Endpoints(), m.startMonitor(process, policy)
	defer monitor.Stop()
	ranks := make([]Rank, len(endpoints))
	for i, endpoint := range endpoints {
		ranks[i].init(m, endpoint)
		ranks[i].Monitor, ranks[i].Admission = monitor, admission
	}
	m.mu.Lock()
	m.process, m.monitor, m.ranks = process, monitor, ranks
	if m.failure != nil {
		failProcess(process, m.failure)
	}
	m.mu.Unlock()

	var running atomic.Int64
	running.Store(int64(len(ranks)))
	returned := make(chan struct{})
	leave := func() {
		if running.Add(-1) == 0 {
			close(returned)
		}
	}
	for i := range ranks {
		go monitor.Run(endpoints[i].Rank(), func() { m.runRank(&ranks[i], body, leave) })
	}
	select {
	case <-returned:
	case <-process.Failed():
	}
	// No peer closes before this process is done, so a failure until now is
	// real, even if the ranks ignored it.
	if err := process.Err(); err != nil {
		f := control.Failf(control.Echo, 1, "%s: %w", m.setup.Describe(), err)
		if m.setup.Survive {
			f.Declaring(m.setup.Process, 1)
		}
		m.report(f)
	}
	<-returned
	m.flushRecords()
	done := control.Message{Kind: control.Done, Process: m.setup.Process}
	if m.unfinished != nil {
		done.Failure = m.unfinished()
	}
	m.post(done)
	<-m.over // until then the monitor is needed, as other processes may wait for this one
	return process
}

func (m *member) runRank(r *Rank, body func(*Rank) error, leave func()) {
	defer leave()
	defer r.record()()
	finished := false
	defer func() {
		r.flush()
		switch value := recover().(type) {
		case nil:
			if !finished && !r.aborted.Load() {
				r.die(control.Direct, 1, "ended its goroutine without returning (runtime.Goexit)")
			}
		case error:
			r.die(causeOf(value), 2, "panicked: %w\n\n%s", value, panicStack())
		default:
			r.die(control.Direct, 2, "panicked: %v\n\n%s", value, panicStack())
		}
	}()
	if err := body(r); err != nil {
		r.die(causeOf(err), 1, "failed: %w", err)
	} else {
		r.flush() // once it has returned, the job no longer needs this rank's process to live
		m.view.Load().Returned(r.Endpoint.Rank())
	}
	finished = true
}

// panicStack returns the frames from the panic down to the body.
func panicStack() string {
	stack := string(debug.Stack())
	if _, below, ok := strings.Cut(stack, "\npanic("); ok {
		_, stack, _ = strings.Cut(below, "\n")
		_, stack, _ = strings.Cut(stack, "\n")
	}
	stack, _, _ = strings.Cut(stack, "\ngithub.com/mpjgo/mpj/runtime/boot.(*member).runRank(")
	return stack
}

func causeOf(err error) control.Cause {
	if errors.Is(err, xdev.ErrProcFailed) {
		return control.Echo
	}
	return control.Direct
}

// flush writes the half lines of ranks that have not returned.
func (m *member) flush() {
	m.mu.Lock()
	ranks := m.ranks
	m.mu.Unlock()
	for i := range ranks {
		ranks[i].flush()
	}
}
