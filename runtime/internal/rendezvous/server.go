package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/beater"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/settings"
)

// A Server is the coordinator of a rendezvous, in process 0.
type Server struct {
	listeners   []net.Listener
	secretOf    func(process int) []byte
	settings    settings.Job
	coordinator *control.Coordinator
	door        Door
	placing     sync.Once // not under mu, which the coordinator's broadcasts take
	beater      *beater.Beater
	finished    chan struct{}   // closed when the job is over and the other processes have hung up
	open        context.Context // ended by Close
	cancel      func()          // ends open and the limit on forming

	mu        sync.Mutex    // guards the rest, and each peer's pings
	changed   sync.Cond     // a peer has answered a ping or has been removed, or the job has formed or is over
	pings     int           // unanswered, over all peers
	peers     []*peer       // the founders, by process
	newcomers map[int]*peer // those that are connected
	joined    int
	connected int
	setup     *control.Setup // nil until the job has formed
	poolRanks map[string]int // by Member.Pool, of those that are connected
	outcome   *control.Message
}

type peer struct {
	*control.Member
	conn  *Link
	pings int // unanswered
}

// Serve forms a job of count processes, which have limit to arrive. secretOf
// returns the secret that a process must know, or nil. It may be given any number.
func Serve(listeners []net.Listener, secretOf func(process int) []byte, job settings.Job, count int, limit time.Duration, door Door) *Server {
	s := &Server{listeners: listeners, secretOf: secretOf, settings: job, door: door, newcomers: map[int]*peer{}, peers: make([]*peer, count), finished: make(chan struct{})}
	s.changed.L = &s.mu
	s.coordinator = control.NewCoordinator(count, control.EchoWait, s.broadcast)
	s.coordinator.WarnTo(job.Logger)
	if door.Open {
		s.coordinator.AwaitNewcomers()
	}
	s.beater = beater.New(beat, job.Heartbeat)
	var endOpen func()
	s.open, endOpen = context.WithCancel(context.Background())
	stopLimit := liveness.AfterFunc(limit, func() {
		if missing := s.missing(); missing != "" {
			s.fail(control.Direct, "the job did not form within %v%s: no word from process %s", limit, job.Source.Hint("MPJ_JOIN_TIMEOUT"), missing)
		}
	})
	s.cancel = sync.OnceFunc(func() {
		stopLimit()
		endOpen()
	})
	for _, l := range listeners {
		go secure.Accept(s.open, l, count, s.admit)
	}
	return s
}

// Stop ends the job for cause, whether or not it has formed, and admits no more processes.
func (s *Server) Stop(cause error) {
	s.closeListeners()
	if missing := s.missing(); missing != "" {
		cause = fmt.Errorf("%w: no word from process %s", cause, missing)
	}
	s.fail(control.Direct, "process 0 stopped waiting for the job to form: %w", cause)
}

// Close frees the port and hangs up on every process, which ends the server's goroutines.
func (s *Server) Close() {
	s.closeListeners()
	s.cancel()
}

func (s *Server) closeListeners() {
	for _, l := range s.listeners {
		l.Close()
	}
}

// Local returns process 0's own connection.
func (s *Server) Local() *Link {
	ours, theirs := net.Pipe()
	go s.serve(newLocalLink(ours, s.secretOf(0)))
	return newLocalLink(theirs, s.secretOf(0))
}

// Wait lets the other processes receive the outcome before this one exits, for up
// to limit.
func (s *Server) Wait(limit time.Duration) {
	select {
	case <-s.finished:
	case <-time.After(limit):
	}
}

func (s *Server) fail(cause control.Cause, format string, args ...any) {
	s.coordinator.Fail(control.Failf(cause, 1, format, args...))
}

// admit serves a caller that proves itself.
func (s *Server) admit(socket net.Conn, keep func() bool) {
	var secret []byte
	conn, caller, err := party(s.settings.Plaintext, intro{Heartbeat: s.settings.Heartbeat}).Answer(withBeats(socket), func(caller intro) []byte {
		if caller.Process >= 0 {
			secret = s.secretOf(int(caller.Process))
		}
		return secret
	})
	if errors.Is(err, secure.ErrEncryption) && !s.isNewcomer(int(caller.Process)) {
		s.fail(control.Direct, "process 0 refuses process %d: %w: give all the same %s", caller.Process, err, s.settings.Source.Name("-tls"))
	}
	if err != nil || !keep() {
		return
	}
	if link, err := newLink(conn, int(caller.Process), secret, s.settings.Heartbeat, s.beater); err != nil {
		s.fail(control.Direct, "process 0 %w: raise the limit on open files", err)
	} else {
		s.serve(link)
	}
}

// serve deals with one process, from its Join until it hangs up.
func (s *Server) serve(link *Link) {
	defer link.Close()
	defer context.AfterFunc(s.open, link.Close)()
	conn := link.Conn
	join, err := conn.Receive()
	if err != nil || join.Kind != control.Join {
		return
	}
	process, p := link.process, &peer{Member: join.Member, conn: link}
	var silent atomic.Bool
	go func() {
		silent.Store(link.Watch())
		if silent.Load() {
			link.Close()
		}
	}()
	if late, err := s.register(process, p); late {
		s.serveNewcomer(p, &silent)
		return
	} else if err != nil {
		f := control.Failf(control.Direct, 1, "process %d on %s cannot join: %w", process, join.Member.Host, err)
		conn.Post(control.Message{Kind: control.End, Failure: f})
		if conn.Flush(time.Second); !s.isNewcomer(process) {
			s.coordinator.Fail(f)
		}
		return
	}
	err = s.relay(process, p)
	if !s.withdraw(process) {
		cause, how := link.Explain(err, silent.Load(), s.settings.Source)
		s.lose(s.setup.Starts, process, p, cause, how)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.setup != nil && s.peers[process] == p {
		s.poolRanks[p.Pool] -= p.Ranks
	}
	if process != 0 {
		s.connected--
		s.closeIfFinished()
	}
}

// relay passes a process's messages to the coordinator, and returns the error that ends them.
func (s *Server) relay(process int, p *peer) error {
	for {
		m, err := p.conn.Receive()
		if err != nil {
			return err
		}
		if m.Process = process; m.Kind == control.Join {
			s.answered(p)
			continue
		}
		s.place()
		if m.Kind == control.Failed && len(m.Failure.Dead) == 0 && process >= len(s.peers) {
			// A newcomer that gives up before it is admitted leaves alone, and is not heard after this.
			s.coordinator.Withdraw(process, m.Failure.Text)
		}
		s.coordinator.Handle(m)
	}
}

func (s *Server) hasFormed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.setup != nil
}

// isNewcomer reports whether a caller with this index is one. Its mistakes do not end the job.
func (s *Server) isNewcomer(index int) bool {
	return s.door.Open && (index >= len(s.peers) || s.hasFormed())
}

// place tells the coordinator of the job, once that has formed.
func (s *Server) place() {
	if s.hasFormed() {
		s.placing.Do(func() { s.coordinator.Place(s.setup, 0) })
	}
}

// lose reports the death of a process of a job that has formed. It does nothing if the job is over.
func (s *Server) lose(starts []int, process int, p *peer, cause control.Cause, how string) {
	s.mu.Lock()
	over, who := s.outcome != nil, control.Describe(starts, process, 1, p.Host)
	s.mu.Unlock()
	if !over {
		s.coordinator.Fail(control.Failf(cause, 1, "%s %s", who, how).Declaring(process, 1))
	}
}

func (s *Server) broadcast(m control.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	over := m.Kind == control.Release || m.Kind == control.End
	if over && s.setup != nil {
		s.closeListeners() // first, or a process that goes on to another job at this address would come to this one
	}
	for i, p := range s.peers {
		if p != nil && m.Reaches(i) {
			p.conn.Post(m)
		}
	}
	for i, p := range s.newcomers {
		if m.Reaches(i) {
			p.conn.Post(m)
		}
	}
	if over {
		s.outcome = &m
		s.changed.Broadcast()
		s.closeIfFinished()
	}
}

// closeIfFinished ends Wait if the job is over and all have hung up. The caller holds mu.
func (s *Server) closeIfFinished() {
	select {
	case <-s.finished:
	default:
		if s.outcome != nil && s.connected == 0 {
			close(s.finished)
		}
	}
}
