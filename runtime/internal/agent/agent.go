package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

// KillDelay is how long after its grace a process is killed.
const KillDelay = 400 * time.Millisecond

// Interrupts holds the signals that ask a job to stop, by name.
var Interrupts = map[string]syscall.Signal{"SIGHUP": syscall.SIGHUP, "SIGINT": syscall.SIGINT, "SIGTERM": syscall.SIGTERM}

type agent struct {
	link           *Link
	setup          control.Setup
	launch         *control.Launch
	stdout, stderr sharedStream

	mu       sync.Mutex // guards the rest
	group    *group     // nil until the processes start
	children []*child
	released bool // every rank of the job has returned
	ended    bool // the job has failed
	killed   bool // we have killed the processes, so their deaths are not reported
}

// Serve runs one host's part of a job for the launcher at the other end of
// conn, and returns when its processes and the link are gone. Shipped programs
// are kept in cache. Rank 0's process reads stdin, or the link if stdin is nil.
// What comes on signals is reported to the launcher, which decides who gets it.
func Serve(conn io.ReadWriteCloser, cache string, stdin *os.File, signals <-chan os.Signal) error {
	link, err := accept(conn)
	if err != nil {
		return err
	}
	defer link.Close()
	start, err := link.Control.Receive()
	if err != nil {
		return err
	}
	if start.Kind != control.Start {
		return fmt.Errorf("the launcher began with a message of kind %d", start.Kind)
	}
	a := &agent{link: link, setup: *start.Setup, launch: start.Launch}
	a.stdout.stream, a.stderr.stream = link.Stdout, link.Stderr

	gone := make(chan struct{})
	go func() {
		defer close(gone)
		a.listen()
	}()
	go func() {
		if link.Control.Watch(a.setup.Heartbeat, gone, nil) != nil {
			link.Close()
		}
	}()
	go a.reportSignals(signals, gone)
	if err := a.run(cache, stdin); err != nil {
		a.fail(control.Failf(control.Direct, 1, "%s cannot start: %w", a.describe(), err).Declaring(a.setup.Process, a.launch.Count))
	}
	link.Stdout.Close()
	link.Stderr.Close()
	link.Control.Post(control.Message{Kind: control.Bye})
	<-gone
	return nil
}

func (a *agent) reportSignals(signals <-chan os.Signal, stop <-chan struct{}) {
	for {
		select {
		case s := <-signals:
			a.link.Control.Post(control.Message{Kind: control.Signal, Data: []byte(SignalName(s.(syscall.Signal)))})
		case <-stop:
			return
		}
	}
}

func (a *agent) describe() string {
	return control.Describe(a.setup.Starts, a.setup.Process, a.launch.Count, a.setup.Host)
}

func (a *agent) fail(f *control.Failure) {
	a.link.Control.Post(control.Message{Kind: control.Failed, Process: a.setup.Process, Failure: f})
}

func (a *agent) notice(format string, args ...any) {
	a.link.Control.Post(control.Message{Kind: control.Notice, Data: fmt.Appendf(nil, format, args...)})
}

// listen handles the launcher's messages until the link ends.
func (a *agent) listen() {
	for {
		m, err := a.link.Control.Receive()
		if err != nil {
			a.relay(control.Message{Kind: control.End, Failure: control.Failf(control.Lost, 1, "%s lost the link to mpjrun", a.setup.Host)})
			return
		}
		if m.Kind == control.Signal {
			a.signal(string(m.Data))
		} else {
			a.relay(m)
		}
	}
}

// relay passes a message to every process.
func (a *agent) relay(m control.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch m.Kind {
	case control.Release:
		a.released = true
	case control.End:
		a.ended = true
		_ = a.link.Stage.SetReadDeadline(time.Now()) // a stream's deadlines cannot fail
		time.AfterFunc(m.Failure.Grace+KillDelay, a.kill)
	}
	for _, c := range a.children {
		if m.Reaches(c.setup.Process) {
			c.conn.Post(m)
		}
		if m.Kind == control.Recovery && m.Failure != nil && slices.Contains(m.Failure.Dead, c.setup.Process) {
			_ = c.process.Kill() // it was declared dead, and most likely is
		}
	}
}

func (a *agent) signal(name string) {
	if name == "SIGKILL" {
		a.kill()
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.group != nil {
		a.group.signal(name)
	} else if number, fatal := Interrupts[name]; fatal {
		a.fail(control.Failf(control.Direct, 128+int(number), "%s came before the job had started", name))
	}
}

// kill ends the processes and all that they started.
func (a *agent) kill() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.killed {
		return
	}
	a.killed, a.ended = true, true
	for _, c := range a.children {
		_ = c.process.Kill() // it may have left the group, or exited
	}
	if a.group != nil {
		a.group.kill()
	}
}

func (a *agent) state() (released, ended, killed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.released, a.ended, a.killed
}

// run stages the files, runs the processes, and cleans up after both.
func (a *agent) run(cache string, stdin *os.File) error {
	site, err := a.stage(cache)
	defer site.clean(a)
	if err != nil {
		return err
	}
	var running, printing sync.WaitGroup
	if err = a.start(site, stdin, &running, &printing); err != nil {
		a.kill()
	}
	running.Wait()

	// What a process left behind, such as a tee, gets a moment to finish its output.
	cutoff := time.AfterFunc(KillDelay, func() {
		a.kill()
		for _, c := range a.children {
			c.stopPrinting()
		}
	})
	printing.Wait()
	cutoff.Stop()
	a.kill()
	return err
}

func (a *agent) start(site *site, stdin *os.File, running, printing *sync.WaitGroup) error {
	bindings, err := bindProcesses(a.launch.Bind, a.setup.Starts[a.setup.Process:][:a.launch.Count+1], a.setup.HostRanks)
	if err != nil {
		return err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	env := a.environment(site.dir)

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ended || a.released { // newcomers may come too late
		return errors.New("the job has ended")
	}
	if a.group, err = newGroup(null); err != nil {
		return err
	}
	for i, b := range bindings {
		c := &child{agent: a, setup: a.setup, exited: make(chan struct{})}
		c.setup.Process += i
		c.setup.HostRanks, c.setup.CPUs = b.hostRanks, b.cpuCount
		switch {
		case c.setup.Process != 0:
			err = c.start(site, env, null, b.cpus)
		case stdin != nil:
			err = c.start(site, env, stdin, b.cpus)
		default:
			err = c.startOnLink(site, env, b.cpus)
		}
		if err != nil {
			return err
		}
		a.children = append(a.children, c)
		running.Go(c.supervise)
		printing.Go(func() { c.print(c.stdout, &a.stdout) })
		printing.Go(func() { c.print(c.stderr, &a.stderr) })
	}
	return nil
}
