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
	survive     sync.Once // not under mu, which the coordinator's broadcasts take
	beater      *beater.Beater
	finished    chan struct{}   // closed when the job is over and the other processes have hung up
	open        context.Context // ended by Close
	cancel      func()          // ends open and the limit on forming

	mu        sync.Mutex // guards the rest, and each peer's pings
	changed   sync.Cond  // a peer has answered a ping, or has been removed
	pings     int        // unanswered, over all peers
	peers     []*peer    // by process
	joined    int
	connected int
	starts    []int // nil until the job has formed
	outcome   *control.Message
}

type peer struct {
	*control.Member
	conn  *Link
	pings int // unanswered
}

// Serve forms a job of count processes, which have limit to arrive. secretOf
// returns the secret that a process must know, or nil. It may be given any number.
func Serve(listeners []net.Listener, secretOf func(process int) []byte, job settings.Job, count int, limit time.Duration) *Server {
	s := &Server{listeners: listeners, secretOf: secretOf, settings: job, peers: make([]*peer, count), finished: make(chan struct{})}
	s.changed.L = &s.mu
	s.coordinator = control.NewCoordinator(count, control.EchoWait, s.broadcast)
	s.coordinator.WarnTo(job.Logger)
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
	if errors.Is(err, secure.ErrEncryption) {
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
	if err := s.register(process, p); err != nil {
		f := control.Failf(control.Direct, 1, "process %d on %s cannot join: %w", process, join.Member.Host, err)
		conn.Post(control.Message{Kind: control.End, Failure: f})
		conn.Flush(time.Second)
		s.coordinator.Fail(f)
		return
	}
	for {
		var m control.Message
		if m, err = conn.Receive(); err != nil {
			break
		}
		if m.Process = process; m.Kind == control.Join {
			s.answered(p)
		} else {
			if m.Kind == control.Ready { // so the job has formed, and starts is final
				s.survive.Do(func() { s.coordinator.Survive(s.starts, 0, s.settings.Heartbeat) })
			}
			s.coordinator.Handle(m)
		}
	}
	if !s.withdraw(process) {
		cause, how := link.Explain(err, silent.Load(), s.settings.Source)
		s.lose(process, cause, how)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if process != 0 {
		s.connected--
		s.closeIfFinished()
	}
}

// lose ends a job that has formed, because a process has died. It does nothing if the job is over.
func (s *Server) lose(process int, cause control.Cause, how string) {
	s.mu.Lock()
	over, who := s.outcome != nil, control.Describe(s.starts, process, 1, s.peers[process].Host)
	s.mu.Unlock()
	if !over {
		s.coordinator.Fail(control.Failf(cause, 1, "%s %s", who, how).Declaring(process, 1))
	}
}

func (s *Server) broadcast(m control.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, p := range s.peers {
		if p != nil && m.Reaches(i) {
			p.conn.Post(m)
		}
	}
	if m.Kind == control.Release || m.Kind == control.End {
		s.outcome = &m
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
