package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

const (
	// drainWait is how long we wait for messages that an exited process left in its pipe.
	drainWait = 100 * time.Millisecond
	// wrapperPoll is how often we look for a program that runs under a wrapper.
	wrapperPoll = 250 * time.Millisecond
	// Once the processes are killed, only something that escaped them can hold an
	// output pipe open. It gets this long in all, and this many bytes, which is all a pipe holds.
	strayWait  = time.Second
	strayBytes = 1 << 20
)

// The variables that tell a wrapper script which process it runs.
const (
	envProcess      = "MPJ_PROCESS"
	envFirstRank    = "MPJ_FIRST_RANK"
	envLocalProcess = "MPJ_LOCAL_PROCESS"
)

// A child is one process of the job, or the wrapper that runs it.
type child struct {
	agent          *agent
	setup          control.Setup
	process        *os.Process
	pipes          Pipes
	conn           *control.Conn
	stdout, stderr *os.File
	pid            atomic.Int64 // of the program, once it has joined
	stray          atomic.Bool  // the processes are killed, so only one that escaped can still print
	exited         chan struct{}
}

// environment returns ours with the user's settings laid over it.
func (a *agent) environment(dir string) []string {
	env := os.Environ()
	set := func(entry string) {
		name, _, _ := strings.Cut(entry, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), entry)
	}
	if dir != "" {
		set("PWD=" + dir)
	}
	for _, entry := range a.launch.Env {
		set(string(entry))
	}
	return slices.Clip(slices.DeleteFunc(env, func(old string) bool {
		name, _, _ := strings.Cut(old, "=")
		return name == control.EnvPipes || name == envProcess || name == envFirstRank || name == envLocalProcess
	}))
}

func (c *child) start(site *site, env []string, stdin *os.File, cpus []int) (err error) {
	var ours, theirs [4]*os.File // stdout, stderr, messages from it, messages to it
	defer func() {
		for i := range ours {
			theirs[i].Close()
			if err != nil {
				ours[i].Close()
			}
		}
	}()
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			return fmt.Errorf("%w: raise the limit on open files, or run fewer processes", err)
		}
	}
	ours[3], theirs[3] = theirs[3], ours[3]

	attr := &os.ProcAttr{Dir: site.dir, Files: []*os.File{stdin, theirs[0], theirs[1]}}
	pipes, err := c.agent.group.prepare(attr, theirs[3], theirs[2])
	if err != nil {
		return err
	}
	attr.Env = append(env, control.EnvPipes+"="+pipes,
		fmt.Sprint(envProcess, "=", c.setup.Process),
		fmt.Sprint(envFirstRank, "=", c.setup.Starts[c.setup.Process]),
		fmt.Sprint(envLocalProcess, "=", c.setup.Process-c.agent.setup.Process))
	args := make([]string, len(c.agent.launch.Args))
	for i, arg := range c.agent.launch.Args {
		args[i] = string(arg)
	}
	err = onCPUs(cpus, func() (err error) {
		c.process, err = os.StartProcess(site.program, args, attr)
		return err
	})
	if err != nil {
		return explainStart(site.program, err)
	}
	c.stdout, c.stderr, c.pipes = ours[0], ours[1], Pipes{ours[2], ours[3]}
	c.conn = control.NewConn(ours[2], ours[3])
	c.conn.Post(control.Message{Kind: control.Welcome, Setup: &c.setup})
	return nil
}

func (c *child) fail(cause control.Cause, status int, format string, args ...any) {
	f := control.Failf(cause, status, "%s %s", c.setup.Describe(), fmt.Sprintf(format, args...))
	f.Unjoined = c.pid.Load() == 0
	c.agent.fail(f.Declaring(c.setup.Process, 1))
}

// supervise relays the process's messages until it exits, and reports how it did.
func (c *child) supervise() {
	exited, drained := c.exited, make(chan struct{})
	defer c.pipes.Close()
	go func() {
		defer close(drained)
		c.listen(exited)
	}()
	go c.watch(exited)
	state, err := c.process.Wait()
	close(exited)
	released, _, killed := c.agent.state()
	if killed || released && err == nil && state.Success() {
		return
	}
	select {
	case <-drained:
	case <-time.After(drainWait):
	}
	when := "in mid-job"
	if released {
		when = "after its ranks had returned"
	} else if c.pid.Load() == 0 {
		when = "before it joined the job by calling mpi.Main"
	}
	if err != nil {
		c.fail(control.Lost, 1, "cannot be waited for: %v", err)
		return
	}
	switch status := state.Sys().(syscall.WaitStatus); {
	case status.Signaled():
		c.fail(control.Killed, 128+int(status.Signal()), "was killed by %s", SignalName(status.Signal()))
	case status.ExitStatus() > 128 && status.ExitStatus() <= 128+64 && c.wrapped():
		c.fail(control.Killed, status.ExitStatus(), "exited with status %d, as a shell does when its program is killed by %s",
			status.ExitStatus(), SignalName(syscall.Signal(status.ExitStatus()-128)))
	case state.Success():
		c.fail(control.Exited, 1, "exited with status 0 %s", when)
	default:
		c.fail(control.Exited, status.ExitStatus(), "exited with status %d %s", status.ExitStatus(), when)
	}
}

func (c *child) wrapped() bool {
	pid := int(c.pid.Load())
	return pid != 0 && pid != c.process.Pid
}

func (c *child) listen(exited <-chan struct{}) {
	for {
		m, err := c.conn.Receive()
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrClosed):
			return
		case err != nil:
			c.fail(control.Direct, 1, "cannot be understood: %v", err)
			return
		case m.Kind != control.Join:
			m.Process = c.setup.Process
			c.agent.link.Control.Post(m)
		case c.pid.Swap(int64(m.Member.PID)) != 0:
			c.fail(control.Direct, 1, "called mpi.Main a second time: a wrapper must run one MPI program, once")
			c.conn.Post(control.Message{Kind: control.Release}) // anything but a Welcome turns it away
		case c.wrapped() && exists(m.Member.PID): // it does not if it is in a container
			go c.watchWrapped(m.Member.PID, exited)
		}
	}
}

// watchWrapped notices a program that dies while its wrapper lives on.
func (c *child) watchWrapped(pid int, exited <-chan struct{}) {
	ticker := time.NewTicker(wrapperPoll)
	defer ticker.Stop()
	// One more tick after it has gone lets the wrapper pass on its status.
	for gone := false; ; gone = !exists(pid) {
		select {
		case <-exited:
			return
		case <-ticker.C:
		}
		if released, ended, _ := c.agent.state(); released || ended {
			return
		}
		if gone {
			c.fail(control.Exited, 1, "has gone in mid-job, though its wrapper still runs")
			return
		}
	}
}

// watch reports a frozen process. One that misses its heartbeats but uses CPU
// time, or waits for some, is only busy.
func (c *child) watch(exited <-chan struct{}) {
	var before uint64
	alive := func() bool {
		pid := int(c.pid.Load())
		if released, _, _ := c.agent.state(); released || pid == 0 { // no heartbeats are due
			_, stopped := inspect(c.process.Pid)
			return !stopped
		}
		used, _ := inspect(pid)
		busy := used != before
		before = used
		return busy || runnable(pid)
	}
	if c.conn.Watch(c.setup.Heartbeat, exited, alive) != nil {
		c.fail(control.Lost, 1, "is frozen: it gave no sign of life for %v (-heartbeat sets the limit)", c.setup.Heartbeat)
		if released, _, _ := c.agent.state(); released {
			_ = c.process.Kill() // no End will come to see to it
		}
	}
}

// A sharedStream carries the output of all the host's processes.
type sharedStream struct {
	mu     sync.Mutex // keeps frames whole
	stream io.Writer
}

func (o *sharedStream) send(process int, data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// With the launcher gone the output is dropped, so that the process can still exit.
	_ = control.Write(o.stream, control.Message{Kind: control.Output, Process: process, Data: data})
}

// print forwards one of the process's output pipes.
func (c *child) print(pipe *os.File, to *sharedStream) {
	defer pipe.Close()
	buf := make([]byte, 1<<10) // most processes print little
	used := false
	for left, patience := strayBytes, strayWait; left > 0; {
		stray, began := c.stray.Load(), time.Now()
		if stray {
			_ = pipe.SetReadDeadline(began.Add(patience)) // Windows has none, and nothing escapes there
		}
		n, err := pipe.Read(buf)
		waited := time.Since(began) // a slow reader of our output does not count
		if n > 0 {
			used = true
			to.send(c.setup.Process, buf[:n])
		}
		if err != nil {
			break
		}
		if stray {
			left, patience = left-n, patience-waited
		}
		if n == len(buf) && n < 64<<10 {
			buf = make([]byte, 4*n)
		}
	}
	if used {
		to.send(c.setup.Process, nil)
	}
}

func (c *child) stopPrinting() {
	c.stray.Store(true)
	for _, pipe := range []*os.File{c.stdout, c.stderr} {
		_ = pipe.SetReadDeadline(time.Now().Add(strayWait)) // it may be closed already
	}
}
