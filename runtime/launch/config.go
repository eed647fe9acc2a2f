// Package launch is mpjrun without its flags: it places a job's ranks, starts
// an agent on every host, and turns what happens into an exit status.
package launch

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/observe/status"
	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
	"github.com/mpjgo/mpj/runtime/internal/machines"
	"github.com/mpjgo/mpj/runtime/settings"
	"github.com/mpjgo/mpj/xdev"
)

// The exit statuses of the launcher's own failures.
const (
	statusFailed  = 1
	statusUsage   = 2
	statusTimeout = 124
)

// maxProcesses bounds the processes of one host. Its agent has a thread for each.
const maxProcesses = 4096

// A config is what the user has asked for.
type config struct {
	settings.Settings
	judge   Judge // nil to place the ranks without reading the program
	serve   StatusServer
	watcher *status.Watcher // nil without -status
}

// Run runs a job on this process's standard streams and signals, and returns
// the status to exit with. It keeps the signals, so the caller should then exit.
// Only -status needs serve.
func Run(s settings.Settings, judge Judge, serve StatusServer) int {
	agent.ReapOrphans()
	status := make(chan int)
	go func() { status <- (&config{Settings: s, judge: judge, serve: serve}).run() }() // the reaper would take the children of this goroutine
	return <-status
}

func (c *config) run() int {
	j, err := c.job()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpjrun:", err)
		return statusUsage
	}
	j.warn()
	if c.DryRun {
		if byDefault, _ := j.sharing(); byDefault {
			fmt.Fprintln(os.Stderr, "mpjrun: -dry-run does not read the program, so it cannot know the verdict: if ranks may write a variable that they share, each gets a process")
		}
		return printPlan(j.plan)
	}
	if err := c.serveStatus(); err != nil {
		fmt.Fprintln(os.Stderr, "mpjrun:", err)
		return statusUsage
	}
	j, status := runWithRestarts(j)
	j.explainRace(status)
	return j.finishRecording(status)
}

func warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "mpjrun: warning:", fmt.Sprintf(format, args...))
}

// warn tells of what will run otherwise than the user may expect.
func (j *job) warn() {
	if j.plan.Oversubscribed != "" && !j.config.Oversubscribe {
		warnf("%s", j.plan.Oversubscribed)
	}
	if j.plan.OverLimit != "" {
		warnf("%s", j.plan.OverLimit)
	}
	command := j.config.Command
	if i := slices.Index(command, ":"); i > 0 && i < len(command)-1 && !j.config.IsNative() {
		warnf(`mpjrun runs one program, so ":" and what follows are arguments of %s: to run several, use a wrapper that looks at MPJ_PROCESS`, command[0])
	}
}

// job checks the configuration, and works out all that needs no other machine.
func (c *config) job() (*job, error) {
	if err := c.Complete(); err != nil {
		return nil, err
	}
	if !c.IsNative() && c.Library+c.Mpirun != "" {
		return nil, errors.New("-mpi and -mpirun are for nativedev: add -dev nativedev, or drop them")
	}
	list, err := c.hosts()
	if err != nil {
		return nil, err
	}
	if c.RanksPerHost > 0 {
		for i := range list {
			list[i].Slots, list[i].Counted = min(c.RanksPerHost, xdev.MaxRanks), true
		}
	}
	np := c.NP
	if np == 0 {
		np = hosts.Slots(list)
	}
	if c.Respawn > 0 && (!c.Survive || c.Device == device.Shared) {
		return nil, errors.New("-respawn replaces the dead of a job that goes on: add -survive, and use hybdev, niodev or gmdev")
	}
	if c.Restarts > 0 && c.IsNative() {
		return nil, errors.New("nativedev's processes belong to the MPI library's launcher, which mpjrun does not restart: use hybdev, or drop -restarts")
	}
	if c.Status != "" && c.IsNative() {
		return nil, errors.New("nativedev's processes have no link to mpjrun, so -status cannot ask them: use hybdev, or -report in place of -status")
	}
	s := &series{hosts: list, np: np, device: c.Choice, instances: c.Instances}
	plan, err := s.place(list)
	if err != nil {
		return nil, err
	}
	return c.jobFor(s, plan)
}

// jobFor returns the next start of s, placed as plan says.
func (c *config) jobFor(s *series, plan *hosts.Plan) (_ *job, err error) {
	j := &job{config: c, series: s}
	for _, node := range plan.Nodes {
		if node.Count > maxProcesses && !c.DryRun {
			return nil, fmt.Errorf("%d processes on %s, where the most is %d: use hybdev with fewer instances, or more hosts",
				node.Count, node.Name, maxProcesses)
		}
	}
	if err = j.place(plan); err != nil {
		return nil, err
	}
	if j.ssh, err = sshCommand(c.SSH); err != nil {
		return nil, err
	}
	if err = j.chooseLauncher(); err != nil {
		return nil, err
	}
	if len(c.Command) == 0 && !c.DryRun {
		return nil, errors.New("no program is named: run mpjrun [flags] program [arguments]")
	}
	err = c.fillLaunch(&j.launch, s.restarts)
	return j, err
}

// place sets all that depends on which process each rank is in.
func (j *job) place(plan *hosts.Plan) error {
	j.plan, j.setup = plan, control.NewSetup(j.config.Job, plan.Starts)
	j.setup.Growable = !j.config.IsNative() && j.config.Device != device.Shared
	if mayUseOthers := j.mayGrowOntoRemoteHost(); len(plan.Nodes) > 1 || mayUseOthers {
		j.setup.Remote = j.hasRemoteHost() || mayUseOthers
		j.setup.Hosts = map[int]string{}
		for _, node := range plan.Nodes {
			j.setup.Hosts[node.First] = node.Name
		}
	}
	return j.planRecording()
}

func (c *config) hosts() (list []hosts.Host, err error) {
	// If a flag names the hosts, only relative ones need the allocation, and they report its absence.
	allocation, allocationErr := machines.FromBatch(os.Getenv)
	switch {
	case c.MachinesFile != "" && c.Hosts != "":
		return nil, errors.New("-machinesfile and -host both name the hosts: give one of them")
	case c.MachinesFile != "":
		var file machines.File
		file, err = machines.ReadFile(c.MachinesFile, allocation)
		for _, text := range file.Warnings {
			warnf("%s", text)
		}
		list = machines.WithoutLaunchNode(file.Hosts, os.Getenv)
	case c.Hosts != "":
		if list, err = machines.ParseList(c.Hosts); err != nil {
			return nil, fmt.Errorf("-host: %w", err)
		}
	case !c.IgnoreAllocation && (allocation != nil || allocationErr != nil):
		list, err = allocation, allocationErr
	default:
		list = []hosts.Host{{Name: "localhost", Spelling: "localhost", Slots: wait.CPUs()}}
	}
	machines.MarkLocal(list, allocation, hosts.Own())
	return list, err
}

// fillLaunch fills in what is the same for every host.
func (c *config) fillLaunch(l *control.Launch, restarts int) error {
	switch bind := strings.ToLower(c.Bind); bind {
	case "", "none":
	case "core", "numa":
		l.Bind = bind
	default:
		return fmt.Errorf("unknown -bind %q: choose core, numa or none", c.Bind)
	}
	for _, arg := range c.Command {
		l.Args = append(l.Args, []byte(arg))
	}
	terminal := "MPJ_TERMINAL="
	if isTerminal(os.Stderr) && !c.TagOutput {
		terminal += "1"
	}
	l.Env = append(l.Env, []byte(terminal), fmt.Append(nil, "MPJ_RESTARTS=", restarts))
	if c.Race {
		l.Env = append(l.Env, raceOptions())
	}
	for _, entry := range os.Environ() { // every PE needs the same, on whatever host
		if strings.HasPrefix(entry, "SHMEM_") || strings.HasPrefix(entry, "MPJ_PRECONNECT=") || strings.HasPrefix(entry, "MPJ_DEADLOCK=") {
			l.Env = append(l.Env, []byte(entry))
		}
	}
	for _, entry := range c.Env {
		name, _, hasValue := strings.Cut(entry, "=")
		if name == "" {
			return fmt.Errorf("-x %q has no name: write NAME or NAME=VALUE", entry)
		}
		if !hasValue {
			value, set := os.LookupEnv(name)
			if !set {
				if restarts == 0 {
					warnf("-x %s passes nothing, as there is no such variable here: set it, or write -x %[1]s=VALUE", name)
				}
				continue
			}
			entry += "=" + value
		}
		l.Env = append(l.Env, []byte(entry))
	}
	l.Dir, l.NeedDir = []byte(c.Dir), c.Dir != ""
	if here, err := os.Getwd(); err == nil && !filepath.IsAbs(c.Dir) && !strings.HasPrefix(c.Dir, "/") {
		l.Dir = []byte(filepath.Join(here, c.Dir))
	}
	return nil
}

func printPlan(plan *hosts.Plan) int {
	out := bufio.NewWriter(os.Stdout)
	for _, node := range plan.Nodes {
		for instance := range node.Count {
			process := node.First + instance
			for rank := plan.Starts[process]; rank < plan.Starts[process+1]; rank++ {
				fmt.Fprintln(out, rank, node.Name, instance)
			}
		}
	}
	if err := out.Flush(); err != nil {
		fmt.Fprintln(os.Stderr, "mpjrun:", err)
		return statusFailed
	}
	return 0
}
