package launch

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

const (
	// killWait is how long we wait for hosts to confirm a kill that the user asked for.
	killWait = time.Second
	// finalMessageWait is how long the last message waits for a reader that may never come.
	finalMessageWait = 200 * time.Millisecond
)

const timeoutFormat = "the job timed out: it ran for longer than -timeout %v"

// A job is one start of the program. -restarts makes a new one for each.
type job struct {
	config *config
	series *series
	plan   *hosts.Plan
	setup  control.Setup
	launch control.Launch
	ssh    []string
	slurm  *slurmLauncher // nil unless srun starts the agents

	recording *recording // nil without -trace and -report

	program      *program
	inputs       []shipment
	output       *output
	progress     progress
	notices      notices
	coordinator  *control.Coordinator
	logins       chan struct{}   // holds a token for each login in progress
	starting     context.Context // ends with the job, to stop builds and logins
	stopStart    context.CancelFunc
	pools        *poolCounter
	agentSignals chan syscall.Signal // those that agents got
	timeLimit    sync.Once           // sets timer
	timer        *time.Timer         // of -timeout
	final        atomic.Bool         // a failure must not be answered with a restart
	began        time.Time
	attached     chan struct{} // closed once every host has its Start message
	timedOut     chan struct{} // closed when -timeout has passed and the processes have had time to die

	mu          sync.Mutex // guards the rest, and the ending of starting
	links       []poster
	founded     int             // how many of the plan's hosts have been attached
	leaving     []string        // the targets of hosts that are shutting down
	unreachable []string        // the targets of hosts
	terminated  map[poster]bool // those whose processes have been sent SIGTERM
}

// A poster takes messages for the processes that it has started. It is the link to an agent, or an MPI library's launcher.
type poster interface{ Post(control.Message) }

// run handles signals and failures while work runs, and returns the status to exit with.
func (j *job) run(work func(), signals <-chan os.Signal) int {
	if j.began.IsZero() {
		j.began = time.Now()
	}
	j.attached, j.timedOut = make(chan struct{}), make(chan struct{})
	j.starting, j.stopStart = context.WithCancel(context.Background())
	defer j.stopStart()
	j.logins = make(chan struct{}, max(j.config.Parallel, 1))
	j.coordinator = control.NewCoordinator(len(j.plan.Starts)-1, control.EchoWait, j.broadcast)
	j.coordinator.SetGrace(j.config.failureGrace())
	j.agentSignals, j.terminated = make(chan syscall.Signal, 8), map[poster]bool{}
	j.coordinator.Place(&j.setup, control.NoProcess)
	j.output = newOutput(j.config.TagOutput, j.outputFailed)
	j.coordinator.Say = func(text string) {
		j.config.watcher.Note(text)
		j.notices.add(func() { j.output.say(text) })
	}
	j.config.watcher.Follow(j.coordinator, j.series.restarts)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		work()
	}()
	abandoned := !j.await(finished, signals)

	if !abandoned {
		select {
		case <-j.notices.add(func() {}):
		case <-j.timedOut:
		}
	}
	f := j.coordinator.Failure()
	if f == nil {
		return 0
	}
	if f.Text != "" {
		j.config.watcher.Note(f.Text)
		j.printFailure(f.Text, abandoned)
	}
	return f.Status
}

// printFailure prints why the job failed. It waits for a reader of standard error only
// while the user would: not once the job is abandoned or has timed out.
func (j *job) printFailure(text string, abandoned bool) {
	said := make(chan struct{})
	go func() {
		defer close(said)
		if abandoned { // a stuck write may hold the output's lock
			fmt.Fprintln(os.Stderr, "mpjrun:", text)
		} else {
			j.output.say(text)
		}
	}()
	if !abandoned {
		select {
		case <-said:
		case <-j.timedOut:
		}
	}
	select {
	case <-said:
	case <-time.After(finalMessageWait):
	}
}

// findFiles finds the program and the files to ship, or fails the job.
func (j *job) findFiles() bool {
	err := j.program.find()
	if err == nil {
		j.inputs, err = gather(j.config.Files)
	}
	if err != nil {
		j.refuse(err)
	}
	return err == nil
}

// refuse fails the job for a mistake of the user's, which no restart would mend.
func (j *job) refuse(err error) {
	j.final.Store(true)
	j.coordinator.Fail(control.Failf(control.Direct, statusUsage, "%w", err))
}

func (j *job) runHosts() {
	if !j.findFiles() {
		return
	}
	j.pools = newPoolCounter(len(j.plan.Nodes))
	nodes := make([]*node, len(j.plan.Nodes))
	for i, planned := range j.plan.Nodes {
		nodes[i] = j.newNode(planned, j.plan.Starts, j.program, j.launch)
	}
	if j.setup.Growable {
		newcomers := newStarter(j, nodes)
		j.coordinator.StartNewcomersWith(newcomers, j.config.Respawn)
		defer newcomers.wait()
	}
	j.runNodes(nodes)
}

// runNodes takes hosts through the job, and returns when they have finished.
func (j *job) runNodes(nodes []*node) {
	if j.slurm != nil {
		endSteps := j.startSteps(nodes)
		defer endSteps()
		if j.starting.Err() != nil || slices.ContainsFunc(nodes, func(n *node) bool { return n.call == nil }) {
			return
		}
	}
	var wg sync.WaitGroup
	for _, n := range nodes {
		wg.Go(n.run)
	}
	wg.Wait()
}

// describe says what the ranks are doing.
func (j *job) describe() string {
	if j.config.IsNative() { // its processes have no link to us
		return ""
	}
	return j.coordinator.Describe(stall.AnswerTime(j.plan.Starts[len(j.plan.Starts)-1] + len(j.coordinator.Admitted())))
}

// quit says what the ranks are doing before they get SIGQUIT, on which Go prints all stacks and exits.
func (j *job) quit() {
	if ranks := j.describe(); ranks != "" {
		j.output.say("the ranks at SIGQUIT:" + ranks)
	}
	j.send("SIGQUIT")
}

// stop ends the job and kills it after delay, even if its ranks have all returned.
func (j *job) stop(delay time.Duration, f *control.Failure) {
	j.coordinator.Fail(f)
	time.AfterFunc(delay, func() { j.send("SIGKILL") })
}

func (j *job) outputFailed(err error) {
	f := control.Failf(control.Direct, statusFailed, "cannot write the program's output: %w", err)
	if brokenPipe(err) {
		f = &control.Failure{Cause: control.Direct, Status: 128 + int(syscall.SIGPIPE)} // silent, as after "| head"
	}
	j.final.Store(true)
	j.stop(control.DefaultGrace, f)
}

func (j *job) send(signal string) {
	j.broadcast(control.Message{Kind: control.Signal, Data: []byte(signal)})
}

// broadcast posts m to every agent that has been started.
func (j *job) broadcast(m control.Message) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if m.Kind == control.End || m.Kind == control.Release {
		j.stopStart()
	}
	for _, link := range j.links {
		j.postLocked(link, m)
	}
}

// postLocked posts m to one agent, and reports whether it did. A host gets only
// one SIGTERM, since a program may take a second as an order to stop at once.
func (j *job) postLocked(link poster, m control.Message) bool {
	if isTermination(m) {
		if j.terminated[link] {
			return false
		}
		j.terminated[link] = true
	}
	link.Post(m)
	return true
}

// limitTime enforces -timeout. It is called when the first host is ready, so as to leave out the build.
func (j *job) limitTime() {
	if limit := j.config.Timeout; limit > 0 {
		if j.series.deadline.IsZero() {
			j.series.deadline = time.Now().Add(limit)
		}
		j.timer = time.AfterFunc(time.Until(j.series.deadline), func() {
			j.final.Store(true)
			untilKill := j.config.failureGrace() + agent.KillDelay
			j.stop(untilKill,
				control.Failf(control.Direct, statusTimeout, timeoutFormat+"%s", limit, j.describe()))
			time.Sleep(untilKill + killWait)
			close(j.timedOut)
		})
	}
}

// attach sends an agent its Start message, unless the job has ended.
func (j *job) attach(link poster, start control.Message) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.starting.Err() != nil {
		return false
	}
	link.Post(start)
	j.links = append(j.links, link)
	if start.Setup == nil || !start.Setup.IsNewcomer() {
		if j.founded++; j.founded == len(j.plan.Nodes) || j.config.IsNative() {
			close(j.attached)
		}
	}
	return true
}

// detach forgets an agent that has finished.
func (j *job) detach(link poster) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.links = slices.DeleteFunc(j.links, func(other poster) bool { return other == link })
	delete(j.terminated, link)
}

// log tells of a step, under -v.
func (j *job) log(format string, args ...any) {
	if j.config.Verbose {
		j.output.say(fmt.Sprintf("%7.3fs ", time.Since(j.began).Seconds()) + fmt.Sprintf(format, args...))
	}
}
