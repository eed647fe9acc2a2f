package launch

import (
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// A node is the launcher's side of one agent: that of a host's founders, or of newcomers that start there together.
type node struct {
	hosts.Node
	job       *job
	starts    []int // the job's placement, up to its processes
	program   *program
	hostRanks int               // of a node of newcomers: the job's ranks on the host, with these
	login     *login            // nil without ssh
	called    chan *secure.Conn // under srun, gets the agent's call
	call      *secure.Conn      // the connection to the agent, unless that is ssh's own
	step      *step             // nil without srun
	pool      string            // its hosts.Pool, if there are other hosts
	launch    control.Launch
	shipments []shipment // the sources of launch.Files
	ownStdin  bool       // the agent reads our standard input itself
}

func (j *job) newNode(planned hosts.Node, starts []int, p *program, launch control.Launch) *node {
	launch.Count = planned.Count
	return &node{Node: planned, job: j, starts: starts, program: p, launch: launch}
}

func (n *node) isNewcomers() bool { return n.First >= n.job.setup.Founders }

// name returns what messages call the host.
func (n *node) name() string {
	if len(n.job.plan.Nodes) == 1 && n.Name == "localhost" {
		return hosts.Own()
	}
	return n.Name
}

// describe names the host's processes and ranks.
func (n *node) describe() string {
	return control.Describe(n.starts, n.First, n.Count, n.name())
}

func (n *node) fail(cause control.Cause, format string, args ...any) {
	n.job.coordinator.Fail(control.Failf(cause, statusFailed, "%s %s", n.describe(), fmt.Sprintf(format, args...)).Declaring(n.First, n.Count))
}

// failNodes reports that none of nodes can start. A job that survives deaths goes on without newcomers.
func (j *job) failNodes(nodes []*node, err error) {
	f := control.Failf(control.Direct, statusFailed, "%w", err)
	for _, n := range nodes {
		f.Declaring(n.First, n.Count)
	}
	j.coordinator.Fail(f)
}

func (n *node) cannotStart(cause error) error {
	return fmt.Errorf("%s cannot start: %w", n.describe(), cause)
}

// connect returns the connection to the host's agent, which it starts unless srun has.
func (n *node) connect() (io.ReadWriteCloser, error) {
	switch {
	case n.job.slurm != nil:
		return n.call, nil
	case n.Local():
		return n.connectLocal()
	}
	return n.connectRemote()
}

// explain returns what is known of why the link broke, to end a message with.
func (n *node) explain() string {
	if n.call != nil && n.call.WasAltered() {
		return ": " + secure.ErrAltered.Error()
	}
	if n.step != nil {
		return n.step.lastWords()
	}
	return n.login.explain()
}

// run takes the host through the job.
func (n *node) run() {
	defer func() { n.login.end() }()
	conn, err := n.connect()
	var link *agent.Link
	if err == nil {
		link, err = agent.Connect(conn)
	}
	if err != nil {
		n.fail(control.Direct, "cannot start: %v", err)
		return
	}
	defer link.Close()
	for _, s := range n.shipments {
		n.launch.Files = append(n.launch.Files, s.File)
	}
	n.job.timeLimit.Do(n.job.limitTime)
	setup := n.job.setup
	if n.isNewcomers() {
		setup.Starts, setup.HostRanks = n.starts, n.hostRanks
		if r := n.job.recording; r != nil {
			r.Grow(n.starts)
		}
	} else {
		setup.HostRanks = n.job.pools.count(n.job.starting, n.pool, n.starts[n.First+n.Count]-n.starts[n.First])
	}
	setup.Process, setup.Host = n.First, n.name()
	if n.job.attach(link.Control, control.Message{Kind: control.Start, Setup: &setup, Launch: &n.launch}) {
		n.job.log("starting %s", n.describe())
		n.job.config.watcher.Place(n.First, n.Count, n.name())
		n.serve(link)
		n.job.detach(link.Control)
		n.job.log("%s has finished", n.name())
	}
}

// connectLocal starts an agent inside this process.
func (n *node) connectLocal() (io.ReadWriteCloser, error) {
	path, err := n.program.local()
	if err != nil {
		return nil, err
	}
	n.launch.Path = []byte(path)
	if len(n.job.plan.Nodes) > 1 {
		n.pool = hosts.Pool()
	}
	if n.launch.NeedDir || !inPlace(n.job.inputs) {
		if n.shipments, err = hashed(n.job.inputs); err != nil {
			return nil, err
		}
	}
	// The processes are not in the terminal's foreground group, so they cannot read it.
	var stdin *os.File
	if n.ownStdin = !isTerminal(os.Stdin) && !n.job.series.input.spools() && !n.isNewcomers(); n.ownStdin {
		stdin = os.Stdin
	}
	ours, theirs := net.Pipe()
	go agent.Serve(theirs, "", stdin, nil) //nolint:errcheck // it fails only by losing the link, which serve reports
	return ours, nil
}

// serve relays between the agent and the job until the agent has finished or is lost.
func (n *node) serve(link *agent.Link) {
	j := n.job
	var printing sync.WaitGroup
	defer printing.Wait()
	printing.Go(func() { j.output.copy(j.output.stdout, link.Stdout, n.starts) })
	printing.Go(func() { j.output.copy(j.output.stderr, link.Stderr, n.starts) })
	if n.First == 0 && !n.ownStdin {
		kept, start := &j.series.input, j.series.restarts
		go func() {
			defer link.Stdin.Close()
			<-j.attached // until then, what is typed may be a password for ssh
			if err := kept.resend(func(p []byte) bool { return link.SendInput(p) == nil }); err != nil {
				n.fail(control.Direct, "cannot get its standard input again: %v", err)
				return
			}
			forwardInput(link, os.Stdin, kept, start)
		}()
	}

	// The heartbeats go on until the output is in, since the agent needs them for
	// as long. Its own go unread after its Bye, which follows all its output.
	stop := make(chan struct{})
	defer close(stop)
	var silent, finished atomic.Bool
	go func() {
		if link.Control.Watch(j.setup.Heartbeat, stop, finished.Load) != nil {
			silent.Store(true)
			n.markUnreachable()
			n.fail(control.Lost, "cannot be reached: the host has been silent for %v (-heartbeat sets the limit)", j.setup.Heartbeat)
			n.login.kill()
			link.Close()
		}
	}()
	for {
		m, err := link.Control.Receive()
		switch {
		case err != nil:
			if !silent.Load() {
				n.markUnreachable()
				n.fail(control.Lost, "cannot be reached: the link to the host broke%s", n.explain())
			}
			link.Close()
			return
		case m.Kind == control.Bye:
			finished.Store(true)
			printing.Wait()
			return
		case m.Kind == control.Records:
			j.record(link.Control, m)
		case m.Kind == control.Need:
			go n.ship(link.Stage, m.Files)
		case m.Kind == control.Signal:
			n.signalled(link, m, stop)
		case m.Kind == control.Notice:
			printing.Go(func() { j.output.say(string(m.Data)) })
		default:
			j.coordinator.Handle(m)
		}
	}
}

func (n *node) ship(to io.Writer, files []int) {
	for _, i := range files {
		if i < 0 || i >= len(n.shipments) {
			n.fail(control.Direct, "cannot start: the host asked for a file that was not offered")
			return
		}
		if err := n.job.ship(to, n.shipments[i], n.name()); err != nil {
			n.fail(control.Echo, "cannot start: %v", err)
			return
		}
	}
}
