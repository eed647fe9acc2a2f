package launch

import (
	"cmp"
	"os"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

const (
	// defaultSignalGrace is the signalGrace without -grace.
	defaultSignalGrace = 10 * time.Second
	// repeatDelay is how soon a repeated SIGTERM or SIGHUP is still the first. Supervisors
	// such as timeout(1) send one to us and one to our process group.
	repeatDelay = 500 * time.Millisecond
	// schedulerDelay is how long a scheduler may take to bring one signal to every host.
	schedulerDelay = 2 * time.Second
)

// signalGrace is how long a program's signal handlers have after SIGTERM or
// SIGHUP, and how long they have after SIGINT once a process has ended.
func (c *config) signalGrace() time.Duration { return cmp.Or(c.Grace, defaultSignalGrace) }

// failureGrace is how long ranks have to return after another's failure.
func (c *config) failureGrace() time.Duration { return cmp.Or(c.Grace, control.DefaultGrace) }

// A signalHistory makes one signal of a scheduler count once, though it reaches mpjrun and every agent.
type signalHistory map[syscall.Signal]signalArrival

type signalArrival struct {
	at     time.Time // of the last one that counted
	direct bool      // mpjrun itself has had it since
}

// isNew records a signal, and reports whether it is more than a copy of an earlier one.
func (h signalHistory) isNew(s syscall.Signal, direct bool, now time.Time) bool {
	last, seen := h[s]
	var repeated bool
	switch age := now.Sub(last.at); {
	case !seen:
	case direct && last.direct:
		repeated = (s == syscall.SIGTERM || s == syscall.SIGHUP) && age < repeatDelay
	default: // a late copy of SIGTERM must not cut the grace short
		repeated = s == syscall.SIGTERM || age < schedulerDelay
	}
	if !repeated {
		h[s] = signalArrival{now, direct}
	} else if direct && !last.direct {
		h[s] = signalArrival{now, true}
	}
	return !repeated
}

// await passes signals on until the hosts have finished. It returns false if
// the user would not wait for that, by a second signal or by -timeout.
func (j *job) await(finished <-chan struct{}, signals <-chan os.Signal) bool {
	var graceOver, giveUp <-chan time.Time
	var first syscall.Signal // the first that asked the job to stop
	history := signalHistory{}
	kill := func(hint string) {
		j.stop(0, control.Failf(control.Direct, 128+int(first), "the job was killed after %s%s", agent.SignalName(first), hint))
		if giveUp == nil {
			giveUp = time.After(killWait)
		}
	}
	handle := func(s syscall.Signal, direct bool) {
		name := agent.SignalName(s)
		_, interrupt := agent.Interrupts[name]
		// Outside Slurm, an agent's SIGTERM means that its host is shutting down, and the job may restart.
		if endsRestarts(s) && (direct || j.slurm != nil) {
			j.final.Store(true)
		}
		switch {
		case !history.isNew(s, direct, time.Now()):
		case s == syscall.SIGPIPE: // the write that caused it has failed too
		case s == syscall.SIGQUIT:
			go j.quit()
		case !interrupt:
			j.send(name)
			j.suspend(s)
		case first != 0:
			kill("")
		default:
			first = s
			j.interrupt(s)
			if s != syscall.SIGINT {
				graceOver = time.After(j.config.signalGrace())
			}
		}
	}
	for {
		select {
		case <-finished:
			return true
		case <-giveUp:
			return false
		case <-j.timedOut:
			return false
		case <-graceOver:
			kill(j.config.overdue())
		case s := <-signals:
			handle(s.(syscall.Signal), true)
		case s := <-j.agentSignals:
			handle(s, false)
		}
	}
}

// overdue ends the report of processes that outlived their grace.
func (c *config) overdue() string {
	return ": it still ran " + c.signalGrace().String() + " later (-grace sets the limit)"
}

func isTermination(m control.Message) bool {
	return m.Kind == control.Signal && string(m.Data) == "SIGTERM"
}

// signalled takes the agent's report of a signal that it got. finished is closed once the host has.
func (n *node) signalled(link *agent.Link, m control.Message, finished <-chan struct{}) {
	j := n.job
	// Slurm's SIGTERM is meant for the whole job. Any other means that this host is shutting down.
	if isTermination(m) && j.slurm == nil && j.coordinator.Surviving() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.postLocked(link.Control, m) {
			j.leaving = append(j.leaving, n.Target())
			go n.killAfterGrace(finished)
		}
	} else if s, ok := agent.SchedulerSignals[string(m.Data)]; ok {
		select {
		case j.agentSignals <- s:
		default: // the queue is full of other hosts' copies
		}
	}
}

// killAfterGrace declares dead the processes that a host still has when its grace is over. Its agent then kills them.
func (n *node) killAfterGrace(finished <-chan struct{}) {
	j := n.job
	select {
	case <-finished:
	case <-time.After(j.config.signalGrace()):
		if j.coordinator.Surviving() { // or else the whole job is ending, with a grace of its own
			f := control.Failf(control.Killed, 128+int(syscall.SIGTERM), "%s had to be killed after the host's SIGTERM%s", n.describe(), j.config.overdue())
			j.coordinator.Fail(f.Declaring(n.First, n.Count))
		}
	}
}

// interrupt lets the program handle a signal, if it runs yet.
func (j *job) interrupt(s syscall.Signal) {
	j.coordinator.SetGrace(j.config.signalGrace())
	j.coordinator.StopSurviving()
	defer j.send(agent.SignalName(s))
	select {
	case <-j.attached:
	default:
		j.coordinator.Fail(control.Failf(control.Direct, 128+int(s), "%s came before the job had started", agent.SignalName(s)))
	}
}
