package control

import (
	"maps"
	"slices"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/base/topo"
)

// growth is the coordinator's state for newcomers, guarded by its mu. Package recovery describes how they join.
type growth struct {
	starter  Starter
	respawns int // that are left
	hostOf   func(founder int) string

	admitted       []int // processes
	foundersCarded bool
	newCards       map[int][]byte // of the newcomers that are not yet Ready
}

// A Starter starts newcomers. Its methods must not block, nor call the coordinator before they return.
type Starter interface {
	// Replace starts a process that has been enlisted, as the last of starts, for ranks that a process has lost.
	Replace(loser int, starts []int)
	// Spawn calls Enlist for the order's children and starts them, or else calls Refuse.
	Spawn(recovery.Order)
}

// StartNewcomersWith has s start the children of Spawn, and up to respawns replacements.
func (c *Coordinator) StartNewcomersWith(s Starter, respawns int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.starter = s
	c.setRespawnsLocked(respawns)
}

// AwaitNewcomers says that processes may come by themselves, at any time.
func (c *Coordinator) AwaitNewcomers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.authority.SetSupply(recovery.Supply{Anytime: true})
}

// Admitted returns the newcomers, by process, that a Grow or a Spawn has admitted so far.
func (c *Coordinator) Admitted() []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.admitted)
}

// setRespawnsLocked sets how many replacements are left. From then on, only the starter brings newcomers.
func (c *Coordinator) setRespawnsLocked(n int) {
	c.respawns = n
	c.authority.SetSupply(recovery.Supply{Replacements: n > 0, Spawns: c.starter != nil})
}

// Enlist numbers new processes that have the given ranks, and returns the job's placement, which ends with them.
// spawnedBy is as for the authority. The result is nil if they are not wanted any more, or are too many.
func (c *Coordinator) Enlist(ranks []int, spawnedBy recovery.Round) (starts []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.enlistLocked(ranks, spawnedBy)
}

func (c *Coordinator) enlistLocked(ranks []int, spawnedBy recovery.Round) (starts []int) {
	starts = c.authority.Starts()
	total := starts[len(starts)-1]
	for _, n := range ranks {
		total += n
	}
	if c.failure != nil || c.released || total > topo.MaxRanks {
		return nil
	}
	events := c.authority.Enlist(ranks, spawnedBy)
	if events == nil {
		return nil
	}
	// The job's end does not wait for a newcomer until that is admitted.
	c.done.seen, c.done.count = append(c.done.seen, slices.Repeat([]bool{true}, len(ranks))...), c.done.count+len(ranks)
	c.publishLocked(events)
	return c.authority.Starts()
}

// Withdraw gives up a newcomer that cannot be started, and tells the user why.
func (c *Coordinator) Withdraw(process int, why string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if processes := []int{process}; c.authority.IsUnadmitted(process) && c.failure == nil && !c.released {
		c.Say(why)
		c.declareLocked(c.authority.RanksOf(processes), processes, why)
	}
}

// Refuse fails a Spawn for which no child has been enlisted.
func (c *Coordinator) Refuse(spawn recovery.Round, why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.publishLocked(c.authority.Refuse(spawn, why.Error()))
}

// replaceLocked starts a process in place of ranks that are about to be declared dead, one for each process that they
// are in, and reports whether it has. It comes first, so that a Grow after the death finds the newcomer enlisted.
func (c *Coordinator) replaceLocked(lost []int) (replaced bool) {
	byProcess := map[int]int{}
	for _, rank := range lost {
		byProcess[topo.ProcessOf(c.authority.Starts(), rank)]++
	}
	for _, process := range slices.Sorted(maps.Keys(byProcess)) {
		if c.respawns == 0 || c.authority.IsSpawned(process) {
			continue
		}
		if starts := c.enlistLocked([]int{byProcess[process]}, recovery.Round{}); starts != nil {
			replaced = true
			c.setRespawnsLocked(c.respawns - 1)
			c.starter.Replace(process, starts)
		}
	}
	return replaced
}

// emptiedBy returns the process of a rank that is about to die, if all its other ranks are dead. It is then of no more use.
func (c *Coordinator) emptiedBy(rank int) []int {
	processes := []int{topo.ProcessOf(c.authority.Starts(), rank)}
	if slices.ContainsFunc(c.authority.RanksOf(processes), func(other int) bool { return other != rank && !c.authority.Dead(other) }) {
		return nil
	}
	return processes
}

// foundersCardedLocked follows the founders' exchange. That of a job of one process waits for the first newcomer.
func (c *Coordinator) foundersCardedLocked() {
	if c.starts == nil {
		return
	}
	for process, card := range c.cards {
		c.authority.SetCard(recovery.Arrival{Process: process, Card: card, Host: c.hostOf(process)})
	}
	if !c.foundersCarded {
		c.foundersCarded = true
		for _, process := range slices.Sorted(maps.Keys(c.newCards)) {
			c.rollLocked(process)
		}
	}
}

// welcomeLocked takes a newcomer's Card or Ready.
func (c *Coordinator) welcomeLocked(m Message) {
	if m.Kind == Card {
		if c.newCards == nil {
			c.newCards = map[int][]byte{}
		}
		if c.newCards[m.Process] = m.Data; c.foundersCarded {
			c.rollLocked(m.Process)
		}
		return
	}
	events, introduced, catchUp := c.authority.Ready(recovery.Arrival{Process: m.Process, Card: c.newCards[m.Process], Host: string(m.Data)})
	delete(c.newCards, m.Process)
	c.publishLocked(events)
	if len(introduced) > 0 {
		c.broadcast(Encoded(CatchUp, introduced[0], catchUp))
	}
}

func (c *Coordinator) rollLocked(process int) {
	c.broadcast(Message{Kind: Roll, Process: process, Data: JoinCards(c.cards)})
}

// publishLocked sends the authority's events, and does what they and its orders ask of the coordinator.
func (c *Coordinator) publishLocked(events []recovery.Event) {
	for _, event := range events {
		c.broadcast(Encoded(Recovery, 0, event))
		if event.Decision == nil || event.Decision.Admission == nil {
			continue
		}
		c.admitted = append(c.admitted, event.Decision.Admission.Processes...)
		for _, process := range event.Decision.Admission.Processes {
			c.done.seen[process], c.done.count, c.alive = false, c.done.count-1, c.alive+1
			c.judge.Add()
		}
	}
	for _, order := range c.authority.Orders() {
		c.starter.Spawn(order)
	}
	if children := c.authority.Dismissed(); len(children) > 0 {
		c.declareLocked(c.authority.RanksOf(children), children, "its Spawn has failed")
	}
}
