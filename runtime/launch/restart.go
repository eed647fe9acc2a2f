package launch

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// The pause before a restart doubles from firstPause up to longestPause.
const (
	firstPause   = 250 * time.Millisecond
	longestPause = 30 * time.Second
)

// A series is what all the starts of a job share. They run one after the other, so it needs no lock.
type series struct {
	hosts  []hosts.Host
	np     int
	device device.Choice
	// instances is for hosts that name none. It is the user's, or else the verdict may set it.
	instances int

	restarts int
	deadline time.Time       // of -timeout; zero until a host is ready
	leftOut  map[string]bool // by target
	input    replay
}

// runWithRestarts runs j and, as -restarts allows, its successors. It returns the last one, and the status to exit with.
func runWithRestarts(j *job) (*job, int) {
	signals := make(chan os.Signal, 8)
	notify(signals)
	p := &program{name: j.config.Command[0]} // built once, so that an edit of the source does not change a running job
	defer p.clean()
	if j.program, p.job = p, j; j.config.IsNative() {
		return j, j.run(j.runOnLibrary, signals)
	}
	if j.needsVerdict() {
		if status := j.run(j.readProgram, signals); status != 0 {
			return j, status
		}
	}
	if j.config.Restarts > 0 {
		j.series.input.keep(os.Stdin)
		defer j.series.input.close()
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		j.program, p.job = p, j
		status := j.run(j.runHosts, signals)
		if !j.mayRestart(status) {
			return j, status
		}
		next, err := j.successor(pause)
		if err != nil {
			j.output.say("cannot restart: " + err.Error())
			return j, status
		}
		if stopped := j.pause(pause, signals); stopped != 0 {
			return j, stopped
		}
		j = next
	}
}

// mayRestart reports whether the job ended in a way that another start could mend, and has a restart left.
func (j *job) mayRestart(status int) bool {
	if status == 0 || j.final.Load() || j.series.restarts >= j.config.Restarts || j.config.Race && status == raceStatus {
		return false
	}
	// This is how package flag refuses the program's arguments.
	return status != statusUsage || !j.coordinator.Failure().Unjoined
}

// endsRestarts reports whether a signal asks for the end of the job.
func endsRestarts(s syscall.Signal) bool {
	_, interrupt := agent.Interrupts[agent.SignalName(s)]
	return interrupt || s == syscall.SIGQUIT
}

// markUnreachable has the next start do without the host, if it can.
func (n *node) markUnreachable() {
	n.job.mu.Lock()
	defer n.job.mu.Unlock()
	n.job.unreachable = append(n.job.unreachable, n.Target())
}

// successor announces the next start, and returns it.
func (j *job) successor(pause time.Duration) (*job, error) {
	j.timeLimit.Do(func() {}) // makes j.timer safe to read
	if j.timer != nil {
		j.timer.Stop()
	}
	s := j.series
	if err := s.input.rewind(); err != nil {
		return nil, err
	}
	j.mu.Lock()
	lost := slices.Clone(j.unreachable)
	j.mu.Unlock()
	plan, err := s.placeWithout(lost, j.config)
	if err != nil {
		return nil, err
	}
	s.restarts++
	text := fmt.Sprintf("restart %d of %d in %v", s.restarts, j.config.Restarts, pause)
	if len(s.leftOut) > 0 {
		text += ", without " + strings.Join(slices.Sorted(maps.Keys(s.leftOut)), ", ")
	} else if len(lost) > 0 {
		text += ", on the same hosts, as the others lack the slots (-oversubscribe would use them)"
	}
	j.config.watcher.Note(text)
	j.output.say(text)
	return j.config.jobFor(s, plan)
}

// placeWithout places the ranks again, and sets s.leftOut. It leaves out every host that has been
// lost if the others have room, else only those just lost, and else none: a host may have come back.
func (s *series) placeWithout(justLost []string, c *config) (*hosts.Plan, error) {
	for _, lost := range [][]string{slices.AppendSeq(slices.Clone(justLost), maps.Keys(s.leftOut)), justLost} {
		s.leftOut = map[string]bool{}
		for _, target := range lost {
			s.leftOut[target] = true
		}
		rest := slices.DeleteFunc(slices.Clone(s.hosts), func(h hosts.Host) bool { return s.leftOut[h.Target()] })
		if len(rest) == 0 {
			continue
		}
		plan, err := s.place(rest)
		if err == nil && plan.OverLimit == "" && (plan.Oversubscribed == "" || c.Oversubscribe) {
			return plan, nil
		}
	}
	s.leftOut = nil
	return s.place(s.hosts)
}

func (s *series) place(on []hosts.Host) (*hosts.Plan, error) {
	return hosts.Place(on, s.np, s.device, s.instances)
}

// pause waits before a restart. It returns 0, or the status to exit with if a signal or -timeout comes first.
func (j *job) pause(d time.Duration, signals <-chan os.Signal) int {
	var timeout <-chan time.Time
	if deadline := j.series.deadline; !deadline.IsZero() {
		timeout = time.After(time.Until(deadline))
	}
	for over := time.After(d); ; {
		select {
		case <-over:
			return 0
		case <-timeout:
			j.output.say(fmt.Sprintf(timeoutFormat, j.config.Timeout))
			return statusTimeout
		case got := <-signals:
			s := got.(syscall.Signal)
			if endsRestarts(s) {
				j.output.say(agent.SignalName(s) + " came before the job had restarted")
				return 128 + int(s)
			}
			j.suspend(s)
		}
	}
}
