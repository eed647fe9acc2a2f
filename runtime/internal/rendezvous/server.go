package rendezvous

import (
	"container/list"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/runtime/internal/beater"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// spareHandshakes is how many connections may be unproven at once, beyond one for
// each process at each address. Past it the oldest is dropped, so silent strangers crowd nobody out.
const spareHandshakes = 256

// A Server is the coordinator of a rendezvous, in process 0.
type Server struct {
	listeners   []net.Listener
	secret      []byte
	settings    control.Settings
	coordinator *control.Coordinator
	beater      *beater.Beater
	left        chan struct{} // closed when the job is over and the other processes have hung up

	mu        sync.Mutex // guards the rest
	unproven  list.List  // of net.Conn
	peers     []*peer    // by process
	joined    int
	connected int
	starts    []int // nil until the job has formed
	outcome   *control.Message
}

type peer struct {
	*control.Member
	conn *control.Conn
}

// Serve forms a job of count processes, which have limit to arrive.
func Serve(listeners []net.Listener, secret []byte, settings control.Settings, count int, limit time.Duration) *Server {
	s := &Server{listeners: listeners, secret: secret, settings: settings, peers: make([]*peer, count), left: make(chan struct{})}
	s.coordinator = control.NewCoordinator(count, control.EchoWait, s.broadcast)
	s.beater = beater.New(beat, settings.Heartbeat)
	liveness.AfterFunc(limit, func() {
		if missing := s.missing(); missing != "" {
			s.fail(control.Direct, "the job did not form within %v (MPJ_JOIN_TIMEOUT sets the limit): no word from process %s", limit, missing)
		}
	})
	for _, l := range listeners {
		go s.accept(l)
	}
	return s
}

// Local returns process 0's own connection.
func (s *Server) Local() *Link {
	ours, theirs := net.Pipe()
	go s.serve(newLocalLink(ours))
	return newLocalLink(theirs)
}

// Wait lets the other processes hear the outcome before this one exits, for up
// to limit.
func (s *Server) Wait(limit time.Duration) {
	select {
	case <-s.left:
	case <-time.After(limit):
	}
}

func (s *Server) fail(cause control.Cause, format string, args ...any) {
	s.coordinator.Fail(control.Failf(cause, 1, format, args...))
}

func (s *Server) missing() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var absent []string
	for i, p := range s.peers {
		if p == nil {
			absent = append(absent, strconv.Itoa(i))
		}
	}
	if len(absent) > 10 {
		return fmt.Sprintf("%s and %d more", strings.Join(absent[:10], ", "), len(absent)-10)
	}
	return strings.Join(absent, ", ")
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
		if s.unproven.Len() >= len(s.peers)*len(s.listeners)+spareHandshakes {
			s.unproven.Remove(s.unproven.Front()).(net.Conn).Close()
		}
		entry := s.unproven.PushBack(conn)
		s.mu.Unlock()
		go func() {
			defer conn.Close()
			timer := time.AfterFunc(handshakeLimit, func() { conn.Close() })
			err := admit(conn, s.secret)
			s.mu.Lock()
			s.unproven.Remove(entry)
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
	conn := link.Conn
	join, err := conn.Receive()
	if err != nil || join.Kind != control.Join {
		return // it reached us at another address too
	}
	process := join.Process
	if err := s.enrol(process, &peer{join.Member, conn}); err != nil {
		f := control.Failf(control.Direct, 1, "process %d on %s cannot join: %w", process, join.Member.Host, err)
		conn.Post(control.Message{Kind: control.End, Failure: f})
		conn.Flush(time.Second)
		s.coordinator.Fail(f)
		return
	}
	gone := make(chan struct{})
	defer close(gone)
	go func() {
		if link.Watch(s.settings.Heartbeat, gone) {
			s.lose(process, control.Lost, fmt.Sprintf("has been silent for %v (MPJ_HEARTBEAT sets the limit)", s.settings.Heartbeat))
			link.Close()
		}
	}()
	for {
		m, err := conn.Receive()
		if err != nil {
			break
		}
		m.Process = process
		s.coordinator.Handle(m)
	}
	s.lose(process, control.Exited, "exited or was killed in mid-job")
	s.mu.Lock()
	defer s.mu.Unlock()
	if process != 0 {
		s.connected--
		s.checkLeft()
	}
}

// lose ends the job for want of a process, unless it is over.
func (s *Server) lose(process int, cause control.Cause, how string) {
	s.mu.Lock()
	over, host := s.outcome != nil, s.peers[process].Host
	who := fmt.Sprintf("process %d on %s", process, host)
	if s.starts != nil {
		who = control.Describe(s.starts, process, 1, host)
	}
	s.mu.Unlock()
	if !over {
		s.coordinator.Fail(control.Failf(cause, 1, "%s %s", who, how).Declaring(process, 1))
	}
}

func (s *Server) enrol(process int, p *peer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case p.Processes != len(s.peers) || process >= len(s.peers):
		return fmt.Errorf("it counts %d processes, and process 0 counts %d: give all the same MPJ_COUNT", p.Processes, len(s.peers))
	case s.peers[process] != nil:
		return fmt.Errorf("a process on %s has that index already: give each its own MPJ_INDEX", s.peers[process].Host)
	case p.Ranks < 1 || p.Ranks > xdev.MaxRanks:
		return fmt.Errorf("it has %d ranks", p.Ranks)
	}
	s.peers[process] = p
	s.joined++
	if process != 0 {
		s.connected++
	}
	if s.outcome != nil {
		p.conn.Post(*s.outcome)
	} else if s.joined == len(s.peers) {
		s.welcome()
	}
	return nil
}

// welcome starts the job, now that all its processes are known.
func (s *Server) welcome() {
	for _, l := range s.listeners {
		l.Close()
	}
	s.starts = []int{0}
	ranks, names, remote := map[string]int{}, map[int]string{}, false
	for i, p := range s.peers {
		s.starts = append(s.starts, s.starts[i]+p.Ranks)
		ranks[p.Pool] += p.Ranks
		if i == 0 || p.Host != s.peers[i-1].Host {
			names[i] = p.Host
		}
		remote = remote || p.Machine != s.peers[0].Machine
	}
	setup := control.NewSetup(s.settings, s.starts)
	setup.Secret, setup.Network.Remote = nil, remote
	if remote {
		setup.Hosts = names
	}
	for i, p := range s.peers {
		own := setup
		own.Process, own.Host, own.HostRanks = i, p.Host, ranks[p.Pool]
		p.conn.Post(control.Message{Kind: control.Welcome, Setup: &own})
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
		s.checkLeft()
	}
}

func (s *Server) checkLeft() {
	select {
	case <-s.left:
	default:
		if s.outcome != nil && s.connected == 0 {
			close(s.left)
		}
	}
}
