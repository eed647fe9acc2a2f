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
	starts    []int // nil without -survive
	home      int   // the process that the coordinator runs in, or NoProcess
	heartbeat time.Duration
	ready     tally
	surviving bool   // all processes are ready, and StopSurviving has not been called
	stopped   bool   // StopSurviving has
	dead      []bool // by process
	alive     int    // processes
	deaths    []death
}

// A death is a failure that the job went on after.
type death struct {
	*Failure
	unfinished []int // the ranks whose work it may have lost
}

// NoProcess is the home of a coordinator that can outlive every process.
const NoProcess = -1

// Survive makes the job go on after deaths, once all its processes have opened
// their devices. home is the process that the coordinator runs in. Call it before
// the first Ready is handled.
func (c *Coordinator) Survive(starts []int, home int, heartbeat time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.starts, c.home, c.heartbeat = starts, home, heartbeat
	c.ready, c.dead = tally{seen: make([]bool, len(c.cards))}, make([]bool, len(c.cards))
}

// StopSurviving makes the next death end the job, as it should once the user has interrupted it.
func (c *Coordinator) StopSurviving() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.surviving, c.stopped = false, true
}

// Surviving reports whether the job would go on after a death now.
func (c *Coordinator) Surviving() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.surviving && c.failure == nil
}

func (c *Coordinator) readyLocked(process int) {
	if c.starts != nil && c.ready.add(process) {
		c.surviving = !c.stopped
		c.broadcast(Message{Kind: Begin})
	}
}

func (c *Coordinator) isDead(process int) bool {
	return uint(process) < uint(len(c.dead)) && c.dead[process]
}

// shutOut reports whether m comes from a process that was declared dead. An agent
// reports deaths in the name of its first process, so those always pass.
func (c *Coordinator) shutOut(m Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.isDead(m.Process) && (m.Kind != Failed || len(m.Failure.Dead) == 0)
}

func (c *Coordinator) recoverLocked(m Message) {
	var r recovery.Request
	if err := json.Unmarshal(m.Data, &r); err != nil {
		c.failLocked(Failf(Direct, 1, "process %d cannot be understood: %w", m.Process, err))
		return
	}
	for _, event := range c.authority.Handle(r) {
		c.broadcast(Encoded(Recovery, 0, event))
	}
}

// survivesLocked declares the deaths that f names, and reports whether the job goes on.
func (c *Coordinator) survivesLocked(f *Failure) bool {
	if c.starts == nil || f.Rank == nil && len(f.Dead) == 0 {
		return false
	}
	var ranks, processes []int
	if f.Rank != nil && !c.authority.Dead(*f.Rank) {
		ranks = []int{*f.Rank}
	}
	for _, process := range f.Dead {
		if uint(process) < uint(len(c.dead)) && !c.dead[process] {
			processes = append(processes, process)
			for rank := c.starts[process]; rank < c.starts[process+1]; rank++ {
				ranks = append(ranks, rank)
			}
		}
	}
	switch {
	case len(ranks) == 0:
		return true // this death is known
	case !c.surviving || c.failure != nil || slices.Contains(processes, c.home):
		return false
	case c.released && f.Cause == Exited:
		return false // a status after the end, such as the race detector's, is the program's verdict
	}
	for _, process := range processes {
		c.dead[process] = true
		c.alive--
		c.judge.Forget(process)
	}
	// A rank that had returned loses nothing by being killed. An exit is the program's own doing.
	c.deaths = append(c.deaths, death{f, slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool {
		return c.authority.Dead(rank) || c.authority.Returned(rank) && f.Cause != Exited
	})})
	events := c.authority.Declare(ranks, processes)
	c.Say("died: " + f.Text)
	if c.authority.Deaths() >= c.starts[len(c.starts)-1] {
		c.failure = c.deaths[0].endsJob("no rank has survived")
		c.end()
		return true
	}
	for _, event := range events {
		m := Encoded(Recovery, 0, event)
		if event.Death != nil && len(processes) > 0 {
			m.Failure = &Failure{Cause: Direct, Status: 1, Text: "the job goes on without this process: " + f.Text, Dead: processes}
		}
		c.broadcast(m)
	}
	for _, process := range processes {
		c.doneLocked(process)
	}
	return true
}

// unrecoveredLocked returns the failure of a job whose processes are all done,
// if no survivor has acknowledged some death or shrunk it away.
func (c *Coordinator) unrecoveredLocked() *Failure {
	for _, d := range c.deaths {
		if slices.ContainsFunc(d.unfinished, func(rank int) bool { return !c.authority.Recovered(rank) }) {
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
	if slices.Contains(f.Dead, c.home) {
		f.Dead = []int{accuser}
	}
	if lost := f.Dead; c.surviving && len(lost) == 1 {
		f = Failf(f.Cause, f.Status, "process %d was removed, since %s", lost[0], f.Text).Declaring(lost[0], 1)
	}
	c.failLocked(f)
}
