package launch

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

const (
	// handlerGrace is how long a program's signal handlers have once a process
	// has ended, and how long they have at all after SIGTERM or SIGHUP.
	handlerGrace = 10 * time.Second
	// killWait is how long we wait for hosts to confirm a kill that the user asked for.
	killWait = time.Second
	// lastWordsWait is how long the last message waits for a reader that may never come.
	lastWordsWait = 200 * time.Millisecond
	// signalEcho is how soon a repeated SIGTERM or SIGHUP is still the first. Supervisors
	// such as timeout(1) send one to us and one to our process group.
	signalEcho = 500 * time.Millisecond
)

// A job is one run of the launcher.
type job struct {
	config *Config
	plan   *hosts.Plan
	setup  control.Setup
	launch control.Launch
	ssh    []string

	recording *recording // nil without -trace and -report

	program     *program
	inputs      []shipment
	output      *output
	progress    progress
	coordinator *control.Coordinator
	logins      chan struct{}   // holds a token for each ssh that is logging in
	starting    context.Context // ends with the job, to stop builds and logins
	stopStart   context.CancelFunc
	census      *census
	clock       sync.Once // starts the time limit
	began       time.Time
	attached    chan struct{} // closed once every host has its orders
	overdue     chan struct{} // closed when -timeout has passed and the processes have had time to die

	mu    sync.Mutex // guards links, and the ending of starting
	links []*agent.Link
}

func (j *job) run() int {
	j.began, j.attached, j.overdue = time.Now(), make(chan struct{}), make(chan struct{})
	j.starting, j.stopStart = context.WithCancel(context.Background())
	defer j.stopStart()
	j.logins = make(chan struct{}, max(j.config.Parallel, 1))
	j.coordinator = control.NewCoordinator(len(j.plan.Starts)-1, control.EchoWait, j.broadcast)
	j.output = newOutput(j.plan.Starts, j.config.TagOutput, j.outputFailed)
	j.coordinator.Say = func(text string) { go j.output.say(text) } // the output may be stuck
	j.program = &program{job: j}
	defer j.program.clean()

	signals := make(chan os.Signal, 8)
	notify(signals)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		j.runHosts()
	}()
	abandoned := !j.await(finished, signals)

	f := j.coordinator.Failure()
	if f == nil {
		return 0
	}
	if f.Text != "" {
		j.sayLast(f.Text, abandoned)
	}
	return f.Status
}

// sayLast prints why the job failed. It waits for a reader of standard error only
// while the user would: not once the job is abandoned or overdue.
func (j *job) sayLast(text string, abandoned bool) {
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
		case <-j.overdue:
		}
	}
	select {
	case <-said:
	case <-time.After(lastWordsWait):
	}
}

func (j *job) runHosts() {
	err := j.program.find()
	if err == nil {
		j.inputs, err = gather(j.config.Files)
	}
	if err != nil {
		j.coordinator.Fail(control.Failf(control.Direct, statusUsage, "%w", err))
		return
	}
	j.census = newCensus(len(j.plan.Nodes))
	var wg sync.WaitGroup
	for _, n := range j.plan.Nodes {
		wg.Go((&node{job: j, Node: n}).run)
	}
	wg.Wait()
}

// await passes signals on until the hosts have finished. It returns false if
// the user would not wait for that, by a second signal or by -timeout.
func (j *job) await(finished <-chan struct{}, signals <-chan os.Signal) bool {
	var patience, giveUp <-chan time.Time
	var first syscall.Signal
	var firstAt time.Time
	kill := func() {
		j.stop(0, control.Failf(control.Direct, 128+int(first), "the job was killed after %s", agent.SignalName(first)))
		if giveUp == nil {
			giveUp = time.After(killWait)
		}
	}
	for {
		select {
		case <-finished:
			return true
		case <-giveUp:
			return false
		case <-j.overdue:
			return false
		case <-patience:
			kill()
		case s := <-signals:
			number := s.(syscall.Signal)
			name := agent.SignalName(number)
			_, interrupt := agent.Interrupts[name]
			switch {
			case number == syscall.SIGPIPE: // the write that caused it has failed too
			case number == syscall.SIGQUIT:
				go j.quit()
			case !interrupt:
				j.send(name)
				j.suspend(number)
			case number == first && number != syscall.SIGINT && time.Since(firstAt) < signalEcho:
			case first != 0:
				kill()
			default:
				first, firstAt = number, time.Now()
				j.interrupt(number)
				if number != syscall.SIGINT {
					patience = time.After(handlerGrace)
				}
			}
		}
	}
}

// describe says what the ranks are doing. A process that has many takes longer to answer.
func (j *job) describe() string {
	const perRank = 300 * time.Microsecond
	return j.coordinator.Describe(time.Second + time.Duration(j.plan.Starts[len(j.plan.Starts)-1])*perRank)
}

// quit says what the ranks are doing before they get SIGQUIT, on which Go prints all stacks and exits.
func (j *job) quit() {
	if ranks := j.describe(); ranks != "" {
		j.output.say("the ranks at SIGQUIT:" + ranks)
	}
	j.send("SIGQUIT")
}

// interrupt lets the program handle a signal, if it runs yet.
func (j *job) interrupt(s syscall.Signal) {
	j.coordinator.SetGrace(handlerGrace)
	defer j.send(agent.SignalName(s))
	select {
	case <-j.attached:
	default:
		j.coordinator.Fail(control.Failf(control.Direct, 128+int(s), "%s came before the job had started", agent.SignalName(s)))
	}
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
	j.stop(control.DefaultGrace, f)
}

func (j *job) send(signal string) {
	j.broadcast(control.Message{Kind: control.Signal, Data: []byte(signal)})
}

// broadcast posts m to every agent that has been started.
func (j *job) broadcast(m control.Message) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if m.Kind == control.End {
		j.stopStart()
	}
	for _, link := range j.links {
		link.Control.Post(m)
	}
}

// limitTime enforces -timeout. It is called when the first host is ready, so as to leave out the build.
func (j *job) limitTime() {
	if limit := j.config.Timeout; limit > 0 {
		time.AfterFunc(limit, func() {
			j.stop(control.DefaultGrace+agent.KillDelay,
				control.Failf(control.Direct, statusTimeout, "the job timed out: it ran for longer than -timeout %v%s", limit, j.describe()))
			time.Sleep(control.DefaultGrace + agent.KillDelay + killWait)
			close(j.overdue)
		})
	}
}

// attach gives an agent its orders, unless the job has ended.
func (j *job) attach(link *agent.Link, start control.Message) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.starting.Err() != nil {
		return false
	}
	link.Control.Post(start)
	if j.links = append(j.links, link); len(j.links) == len(j.plan.Nodes) {
		close(j.attached)
	}
	return true
}

// log tells of a step, under -v.
func (j *job) log(format string, args ...any) {
	if j.config.Verbose {
		j.output.say(fmt.Sprintf("%7.3fs ", time.Since(j.began).Seconds()) + fmt.Sprintf(format, args...))
	}
}
