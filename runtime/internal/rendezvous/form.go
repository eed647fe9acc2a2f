package rendezvous

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// register gives p its place in the job, or says why it cannot have it, or that it is to be a newcomer.
func (s *Server) register(process int, p *peer) (late bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if process < len(s.peers) && s.peers[process] != nil && s.setup == nil {
		// Either the earlier process has died unnoticed and p replaces it, or two have one index.
		earlier := s.peers[process]
		for s.ping(earlier); s.peers[process] == earlier && earlier.pings > 0; {
			s.changed.Wait()
		}
	}
	switch {
	case p.Ranks < 1 || p.Ranks > xdev.MaxRanks:
		return false, fmt.Errorf("it has %d ranks", p.Ranks)
	case s.door.Open && p.Processes == len(s.peers) && (s.setup != nil || process >= len(s.peers)):
		return true, nil
	case p.Processes != len(s.peers) || process >= len(s.peers):
		return false, fmt.Errorf("it counts %d processes, and process 0 counts %d: give all the same %s", p.Processes, len(s.peers), s.settings.Source.Name("MPJ_COUNT"))
	case s.peers[process] != nil:
		return false, fmt.Errorf("a process on %s has that index already: give each its own %s", s.peers[process].Host, s.settings.Source.Name("MPJ_INDEX"))
	}
	s.peers[process] = p
	s.joined++
	if process != 0 {
		s.connected++
	}
	if s.outcome != nil {
		p.conn.Post(*s.outcome)
	} else if s.joined == len(s.peers) {
		// One that joined long ago may have vanished with its network, which closes no connection.
		for _, p := range s.peers {
			s.ping(p)
		}
	}
	return false, nil
}

// ping asks a process to repeat its Join. The caller holds mu.
func (s *Server) ping(p *peer) {
	p.pings++
	s.pings++
	p.conn.Post(control.Message{Kind: control.Join, Member: p.Member})
}

// answered takes the reply to a ping, and starts the job if it was the last one awaited.
func (s *Server) answered(p *peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.pings == 0 {
		return
	}
	p.pings--
	s.pings--
	s.changed.Broadcast()
	if s.pings == 0 && s.joined == len(s.peers) && s.outcome == nil {
		s.welcome()
	}
}

// withdraw frees the index of a process that has gone, and reports true, unless the job has formed.
func (s *Server) withdraw(process int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.setup != nil {
		return false
	}
	s.pings -= s.peers[process].pings
	s.peers[process] = nil
	s.joined--
	s.changed.Broadcast()
	return true
}

// welcome starts the job, now that all its processes are known. The caller holds mu.
func (s *Server) welcome() {
	if !s.door.Open {
		s.closeListeners()
	}
	starts := []int{0}
	ranks, names, remote := map[string]int{}, map[int]string{}, s.door.Remote
	for i, p := range s.peers {
		starts = append(starts, starts[i]+p.Ranks)
		ranks[p.Pool] += p.Ranks
		if i == 0 || p.Host != s.peers[i-1].Host {
			names[i] = p.Host
		}
		remote = remote || p.Machine != s.peers[0].Machine
	}
	setup := control.NewSetup(s.settings, starts)
	setup.Remote, setup.Growable = remote, s.door.Open
	if remote {
		setup.Hosts = names
	}
	s.setup, s.poolRanks = &setup, ranks
	s.changed.Broadcast()
	for i, p := range s.peers {
		own := setup
		own.Process, own.Host, own.HostRanks, own.Secret = i, p.Host, ranks[p.Pool], p.conn.mask(&setup)
		p.conn.Post(control.Message{Kind: control.Welcome, Setup: &own})
	}
}

// missing lists the processes that keep the job from forming.
func (s *Server) missing() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var absent []string
	for i, p := range s.peers {
		if s.setup == nil && (p == nil || p.pings > 0 && s.joined == len(s.peers)) {
			absent = append(absent, strconv.Itoa(i))
		}
	}
	if len(absent) > 10 {
		return fmt.Sprintf("%s and %d more", strings.Join(absent[:10], ", "), len(absent)-10)
	}
	return strings.Join(absent, ", ")
}
