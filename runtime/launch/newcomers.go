package launch

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
	"github.com/mpjgo/mpj/xdev"
)

// A starter starts the newcomers of one start of a job. Each batch on a host has an agent
// of its own, which is started, watched and ended as the founders' are.
type starter struct {
	job     *job
	hosts   []hosts.Host
	running sync.WaitGroup

	mu       sync.Mutex    // guards the rest
	load     []int         // by host: the ranks that have been placed there, and have not been replaced
	children []int         // by host: those of them that were spawned
	places   map[int]place // by process, until it is replaced
	programs map[string]*program
}

type place struct{ host, ranks int }

// mayGrowOntoRemoteHost reports whether newcomers may start on listed hosts that have no founder, so that
// even a job on one host must listen beyond loopback. A scheduler's hosts may forbid logins, so only -respawn asks for those.
func (j *job) mayGrowOntoRemoteHost() bool {
	c, listed := j.config, j.series.hosts
	asked := c.Respawn > 0 || c.Hosts != "" || c.MachinesFile != ""
	return asked && j.setup.Growable && len(listed) > 1 && slices.ContainsFunc(listed, func(h hosts.Host) bool { return !h.Local() })
}

func newStarter(j *job, founders []*node) *starter {
	s := &starter{job: j, places: map[int]place{}, programs: map[string]*program{}}
	used := map[string]bool{}
	for _, n := range founders {
		used[n.Name] = true
		s.hosts, s.load = append(s.hosts, n.Host), append(s.load, 0)
		for process := n.First; process < n.First+n.Count; process++ {
			s.put(process, len(s.hosts)-1, n.starts[process+1]-n.starts[process])
		}
	}
	// Unless the job listens beyond loopback, its processes can reach no other host.
	for _, h := range j.series.hosts {
		if !used[h.Name] && j.setup.Remote && !j.series.leftOut[h.Target()] {
			s.hosts, s.load = append(s.hosts, h), append(s.load, 0)
		}
	}
	s.children = make([]int, len(s.hosts))
	return s
}

func (s *starter) put(process, host, ranks int) {
	s.places[process] = place{host, ranks}
	s.load[host] += ranks
}

// wait returns when all newcomers have finished. The founders have, so only those can bring more.
func (s *starter) wait() {
	s.running.Wait()
	for _, p := range s.programs {
		p.clean()
	}
}

// Replace implements control.Starter.
func (s *starter) Replace(loser int, starts []int) {
	s.running.Go(func() {
		n, err := s.placeReplacement(loser, starts)
		if err != nil {
			s.job.coordinator.Withdraw(len(starts)-2, err.Error())
			return
		}
		s.job.coordinator.Say(fmt.Sprintf("starting %s in place of what process %d has lost", n.describe(), loser))
		s.job.runNodes([]*node{n})
	})
}

func (s *starter) placeReplacement(loser int, starts []int) (*node, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	process, old := len(starts)-2, s.places[loser]
	ranks := starts[process+1] - starts[process]
	if s.load[old.host] -= ranks; old.ranks > ranks {
		s.places[loser] = place{old.host, old.ranks - ranks}
	} else {
		delete(s.places, loser)
	}
	host := old.host
	if s.isLost(host) {
		host = s.roomiest(ranks, s.job.config.Oversubscribe)
	}
	if host < 0 {
		return nil, fmt.Errorf("process %d is not replaced: %s is lost, and no other host has room (-oversubscribe would use a full one)", loser, s.hosts[old.host].Name)
	}
	s.put(process, host, ranks)
	return s.node(host, process, 1, starts, s.job.program, s.job.launch), nil
}

func (s *starter) node(host, first, count int, starts []int, p *program, launch control.Launch) *node {
	launch.Bind = "" // the host's cores are divided among the founders
	n := s.job.newNode(hosts.Node{Host: s.hosts[host], First: first, Count: count}, starts, p, launch)
	n.hostRanks = s.load[host]
	return n
}

func (s *starter) isLost(host int) bool {
	j, target := s.job, s.hosts[host].Target()
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Contains(j.unreachable, target) || slices.Contains(j.leaving, target)
}

// roomiest returns the host that is least full for its slots, or -1 if none can take more ranks. A host whose slots were not stated takes any number.
func (s *starter) roomiest(ranks int, oversubscribe bool) int {
	best, fullness := -1, func(host int) float64 { return float64(s.load[host]+ranks) / float64(s.hosts[host].Slots) }
	for i, h := range s.hosts {
		if (oversubscribe || !h.Counted || fullness(i) <= 1) && (best < 0 || fullness(i) < fullness(best)) && !s.isLost(i) {
			best = i
		}
	}
	return best
}

// Spawn implements control.Starter.
func (s *starter) Spawn(order recovery.Order) {
	s.running.Go(func() {
		var nodes []*node
		p, err := s.programNamed(string(order.Words[0]))
		if err == nil {
			nodes, err = s.placeChildren(order, p)
		}
		if err != nil {
			s.job.coordinator.Refuse(order.Round, err)
		} else {
			s.job.runNodes(nodes)
			s.release(nodes)
		}
	})
}

// release gives back the room of children that have all ended.
func (s *starter) release(nodes []*node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range nodes {
		host := slices.IndexFunc(s.hosts, func(h hosts.Host) bool { return h.Name == n.Name })
		s.load[host] -= n.Count
		s.children[host] -= n.Count
	}
}

func (s *starter) placeChildren(order recovery.Order, p *program) (nodes []*node, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shares := make([]int, len(s.hosts))
	for i := 0; i < order.Ranks && err == nil; i++ {
		if host := s.roomiest(1, true); host < 0 || s.children[host]+shares[host] == maxProcesses {
			err = fmt.Errorf("a host may have %d children in all, and a child's process lasts as long as the job: spawn fewer, and give each more work", maxProcesses)
		} else {
			shares[host]++
			s.load[host]++
		}
	}
	var starts []int
	if err == nil {
		starts = s.job.coordinator.Enlist(slices.Repeat([]int{1}, order.Ranks), order.Round)
	}
	if starts == nil {
		for host, count := range shares {
			s.load[host] -= count
		}
		return nil, cmp.Or(err, fmt.Errorf("the job is ending, or would have had over %d ranks", xdev.MaxRanks))
	}
	launch, first := s.job.launch, len(starts)-1-order.Ranks
	launch.Args = order.Words
	for host, count := range shares {
		if s.children[host] += count; count > 0 {
			nodes, first = append(nodes, s.node(host, first, count, starts, p, launch)), first+count
		}
	}
	return nodes, nil
}

// programNamed finds a program, and builds it for this machine if it may run here, so that a mistake is the Spawn's error.
func (s *starter) programNamed(name string) (p *program, err error) {
	if name == s.job.program.name {
		return s.job.program, nil
	}
	s.mu.Lock()
	if p = s.programs[name]; p == nil {
		p = &program{job: s.job, name: name, spawned: true}
		if err = p.find(); err == nil {
			s.programs[name] = p
		}
	}
	if s.mu.Unlock(); err == nil && slices.ContainsFunc(s.hosts, hosts.Host.Local) {
		_, err = p.local()
	}
	return p, err
}
