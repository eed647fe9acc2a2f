package control

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/mpjgo/mpj/internal/base/recovery"
)

// survival is the coordinator's state for -survive, guarded by its mu. Agree and
// Shrink use the authority in every job.
type survival struct {
	authority *recovery.Authority
	starts    []int // of the founders; nil until Place
	survives  bool
	home      int // the process that the coordinator runs in, or NoProcess
	heartbeat time.Duration
	ready     tally
	surviving bool // all processes are ready, and StopSurviving has not been called
	stopped   bool // StopSurviving has
	alive     int  // processes whose ranks run
	deaths    []death
}

// A death is a failure that the job went on after.
type death struct {
	*Failure
	unfinished []int // the ranks whose work it may have lost
}

// NoProcess is the home of a coordinator that can outlive every process.
const NoProcess = -1

// Place says which ranks the founders have, and whether the job goes on after deaths, once all have opened their devices.
// home is the process that the coordinator runs in. Call it before the first message of a process is handled.
func (c *Coordinator) Place(s *Setup, home int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.starts, c.survives, c.home, c.heartbeat, c.hostOf = s.Starts, s.Survive, home, s.Heartbeat, s.HostOf
	c.ready = tally{seen: make([]bool, len(c.cards))}
	c.authority.Place(s.Starts)
}

// StopSurviving makes the next death end the job, as it should once the user has interrupted it.
func (c *Coordinator) StopSurviving() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.surviving, c.stopped = false, true
	c.setRespawnsLocked(0)
}

// Surviving reports whether the job would go on after a death now.
func (c *Coordinator) Surviving() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.surviving && c.failure == nil
}

func (c *Coordinator) readyLocked(process int) {
	if c.survives && c.ready.add(process) {
		c.surviving = !c.stopped
		c.broadcast(Message{Kind: Begin})
	}
}

func (c *Coordinator) isDead(process int) bool {
	return c.starts != nil && uint(process) < uint(len(c.done.seen)) && !c.authority.Lives(process)
}

// shutOut reports whether m comes from a process that was declared dead. An agent
// reports deaths in the name of its first process, so those always pass.
func (c *Coordinator) shutOut(m Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.Kind == Card && c.isDead(m.Process) { // a newcomer that was given up before it had started
		c.broadcast(obituary(recovery.Event{}, []int{m.Process}, "it is not wanted any more"))
	}
	return c.isDead(m.Process) && (m.Kind != Failed || len(m.Failure.Dead) == 0)
}

func (c *Coordinator) recoverLocked(m Message) {
	var r recovery.Request
	if err := json.Unmarshal(m.Data, &r); err != nil {
		c.failLocked(Failf(Direct, 1, "process %d cannot be understood: %w", m.Process, err))
		return
	}
	c.publishLocked(c.authority.Handle(m.Process, r))
}

// survivesLocked declares the deaths that f names, and reports whether the job goes on.
func (c *Coordinator) survivesLocked(f *Failure) bool {
	if c.starts == nil || f.Rank == nil && len(f.Dead) == 0 {
		return false
	}
	processes := slices.DeleteFunc(slices.Clone(f.Dead), func(p int) bool { return !c.authority.Lives(p) })
	ranks := c.authority.RanksOf(processes)
	if f.Rank != nil && !c.authority.Dead(*f.Rank) {
		ranks = append(ranks, *f.Rank)
	}
	neverRan := f.Rank == nil && !slices.ContainsFunc(processes, func(p int) bool { return !c.authority.IsUnadmitted(p) })
	switch {
	case len(ranks) == 0, neverRan && (c.released || c.failure != nil):
		return true // this death is known, or does not matter
	case neverRan && c.survives:
	case !c.surviving || c.failure != nil || slices.Contains(processes, c.home):
		return false
	case c.released && f.Cause == Exited:
		return false // a status after the end, such as the race detector's, is the program's verdict
	}
	dying := slices.DeleteFunc(slices.Clone(ranks), c.authority.Dead)
	// A rank that had returned loses nothing by being killed. An exit is the program's own doing.
	lost := slices.DeleteFunc(slices.Clone(dying), func(rank int) bool { return c.authority.Returned(rank) && f.Cause != Exited })
	if c.Say("died: " + f.Text); !neverRan {
		c.deaths = append(slices.DeleteFunc(c.deaths, c.isRecovered), death{f, lost})
		if c.authority.Survivors() <= len(dying) {
			c.failure = c.deaths[0].endsJob("no rank has survived")
			c.end()
			return true
		}
	}
	if c.replaceLocked(slices.DeleteFunc(dying, c.authority.Returned)) && f.Rank != nil {
		processes = c.emptiedBy(*f.Rank)
	}
	c.declareLocked(ranks, processes, "the job goes on without this process: "+f.Text)
	return true
}

// declareLocked makes ranks and processes dead. Those processes end with text as their failure.
func (c *Coordinator) declareLocked(ranks, processes []int, text string) {
	for _, process := range processes {
		if !c.authority.IsUnadmitted(process) {
			c.alive--
			c.judge.Forget(process)
		}
		delete(c.newCards, process)
	}
	events := c.authority.Declare(ranks, processes)
	c.broadcast(obituary(events[0], processes, text))
	c.publishLocked(events[1:])
	for _, process := range processes {
		c.doneLocked(process)
	}
}

// obituary returns the message for an event, which also ends some processes with text as their failure.
func obituary(event recovery.Event, processes []int, text string) Message {
	m := Encoded(Recovery, 0, event)
	if len(processes) > 0 {
		m.Failure = &Failure{Cause: Direct, Status: 1, Text: text, Dead: processes}
	}
	return m
}

func (c *Coordinator) isRecovered(d death) bool {
	return !slices.ContainsFunc(d.unfinished, func(rank int) bool { return !c.authority.Recovered(rank) })
}

// unrecoveredLocked returns the failure of a job whose processes are all done,
// if no survivor has acknowledged some death or shrunk it away.
func (c *Coordinator) unrecoveredLocked() *Failure {
	for _, d := range c.deaths {
		if !c.isRecovered(d) {
			line, _, _ := strings.Cut(d.Text, "\n")
			f := d.endsJob("no survivor recovered from this death with Shrink or AckFailed, so the job has failed: " + line)
			f.Dead = d.Dead
			return f
		}
	}
	return nil
}

// endsJob returns a failure of the whole job, which has the death's status, rank and error.
func (d death) endsJob(text string) *Failure {
	f := Failf(Direct, d.Status, "%s", text)
	f.Culprit, f.ErrID, f.Identity = d.Culprit, d.ErrID, d.Identity
	f.SetCause(d.Err)
	return f
}

// separate decides between two processes that cannot reach each other, unless one has
// died meanwhile. One of them must go. A dead process accuses nobody, so both never do.
func (c *Coordinator) separate(accuser int, f *Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released || c.isDead(accuser) {
		return
	}
	if slices.Contains(f.Dead, c.home) || c.authority.IsUnadmitted(accuser) && !slices.ContainsFunc(f.Dead, c.isDead) {
		f.Dead = []int{accuser}
	}
	if lost := f.Dead; c.surviving && len(lost) == 1 {
		f = Failf(f.Cause, f.Status, "process %d was removed, since %s", lost[0], f.Text).Declaring(lost[0], 1)
	}
	c.failLocked(f)
}
