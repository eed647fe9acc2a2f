package rendezvous

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/runtime/internal/beater"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

// spareHandshakes is how many connections may be unauthenticated at once, beyond one for
// each process at each address. Past it the oldest is dropped, so silent connections cannot lock a process out.
const spareHandshakes = 256

// A Server is the coordinator of a rendezvous, in process 0.
type Server struct {
	listeners   []net.Listener
	secret      []byte
	settings    control.Settings
	coordinator *control.Coordinator
	survive     sync.Once // not under mu, which the coordinator's broadcasts take
	beater      *beater.Beater
	finished    chan struct{}   // closed when the job is over and the other processes have hung up
	open        context.Context // ended by Close
	cancel      func()          // ends open and the limit on forming

	mu              sync.Mutex // guards the rest, and each peer's pings
	changed         sync.Cond  // a peer has answered a ping, or has been removed
	pings           int        // unanswered, over all peers
	unauthenticated list.List  // of net.Conn
	peers           []*peer    // by process
	joined          int
	connected       int
	starts          []int // nil until the job has formed
	outcome         *control.Message
}

type peer struct {
	*control.Member
	conn  *control.Conn
	pings int // unanswered
}

// Serve forms a job of count processes, which have limit to arrive.
func Serve(listeners []net.Listener, secret []byte, settings control.Settings, count int, limit time.Duration) *Server {
	s := &Server{listeners: listeners, secret: secret, settings: settings, peers: make([]*peer, count), finished: make(chan struct{})}
	s.changed.L = &s.mu
	s.coordinator = control.NewCoordinator(count, control.EchoWait, s.broadcast)
	s.beater = beater.New(beat, settings.Heartbeat)
	var endOpen func()
	s.open, endOpen = context.WithCancel(context.Background())
	stopLimit := liveness.AfterFunc(limit, func() {
		if missing := s.missing(); missing != "" {
			s.fail(control.Direct, "the job did not form within %v (MPJ_JOIN_TIMEOUT sets the limit): no word from process %s", limit, missing)
		}
	})
	s.cancel = sync.OnceFunc(func() {
		stopLimit()
		endOpen()
	})
	for _, l := range listeners {
		go s.accept(l)
	}
	return s
}

// SayWith replaces the coordinator's Say. Call it before Local.
func (s *Server) SayWith(say func(text string)) { s.coordinator.Say = say }

// Stop ends the job with f, whether or not it has formed, and admits no more processes.
func (s *Server) Stop(f *control.Failure) {
	s.closeListeners()
	s.coordinator.Fail(f)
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
	go s.serve(newLocalLink(ours))
	return newLocalLink(theirs)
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

func (s *Server) accept(l net.Listener) {
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // most likely out of descriptors, until a handshake ends
			time.Sleep(50 * time.Millisecond)
			continue
		}
		s.mu.Lock()
		if s.unauthenticated.Len() >= len(s.peers)*len(s.listeners)+spareHandshakes {
			s.unauthenticated.Remove(s.unauthenticated.Front()).(net.Conn).Close()
		}
		entry := s.unauthenticated.PushBack(conn)
		s.mu.Unlock()
		go func() {
			defer conn.Close()
			defer context.AfterFunc(s.open, func() { conn.Close() })()
			timer := time.AfterFunc(handshakeLimit, func() { conn.Close() })
			err := serverHandshake(conn, s.secret)
			s.mu.Lock()
			s.unauthenticated.Remove(entry)
			s.mu.Unlock()
			if !timer.Stop() || err != nil {
				return
			}
			if link, err := newLink(conn, s.beater); err != nil {
				s.fail(control.Direct, "process 0 %w: raise the limit on open files", err)
			} else {
				s.serve(link)
			}
		}()
	}
}

// serve deals with one process, from its Join until it hangs up.
func (s *Server) serve(link *Link) {
	defer link.Close()
	defer context.AfterFunc(s.open, link.Close)()
	conn := link.Conn
	join, err := conn.Receive()
	if err != nil || join.Kind != control.Join {
		return // it reached us at another address too
	}
	process, p := join.Process, &peer{Member: join.Member, conn: conn}
	var silent atomic.Bool
	go func() {
		silent.Store(link.Watch(s.settings.Heartbeat))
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
		m, err := conn.Receive()
		if err != nil {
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
	switch {
	case s.withdraw(process):
	case silent.Load():
		s.lose(process, control.Lost, fmt.Sprintf("has been silent for %v (MPJ_HEARTBEAT sets the limit)", s.settings.Heartbeat))
	default:
		s.lose(process, control.Exited, "exited or was killed in mid-job")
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
