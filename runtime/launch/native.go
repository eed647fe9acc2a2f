package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// native reports whether an MPI library's launcher starts the job, in place of our agents.
func (j *job) native() bool {
	return device.Choice{Device: j.setup.Device, Net: j.setup.Net}.IsNative()
}

func (j *job) runNative() int {
	j.began = time.Now()
	j.output = newOutput(j.plan.Starts, false, func(error) {})
	j.program = &program{job: j}
	defer j.program.clean()
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	j.starting, j.stopStart = signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer j.stopStart()

	cmd, status, err := j.prepareNative()
	if j.starting.Err() != nil {
		return 128 + int((<-signals).(syscall.Signal))
	}
	if err == nil {
		j.log("running %q", cmd.Args)
		status, err = j.superviseNative(cmd, signals)
	}
	if err != nil {
		j.output.say(err.Error())
	}
	return status
}

// prepareNative builds the program if need be, and returns the launcher's command or the status to exit with.
func (j *job) prepareNative() (*exec.Cmd, int, error) {
	p := j.program
	var lib *library
	var launcher []string
	err := j.refuseNative()
	if err == nil {
		err = p.find()
	}
	if err == nil {
		lib, err = chooseLibrary(j.config.Library, p.path)
	}
	if err == nil {
		launcher, err = lib.launcher(j.config.Mpirun)
	}
	if err != nil {
		return nil, statusUsage, err
	}
	path := p.path
	if path == "" {
		if path, err = j.buildNative(lib); err != nil {
			return nil, statusFailed, fmt.Errorf("cannot build %s for %s: %w", j.config.Command[0], lib.name, err)
		}
	}
	if j.needsVerdict() {
		if err := j.settle(p.verdictOn(path, ours)); err != nil {
			return nil, statusUsage, err
		}
	}
	if err := j.spoolRecords(); err != nil {
		return nil, statusFailed, err
	}
	order, err := j.nativeOrder()
	if err != nil {
		return nil, statusFailed, err
	}
	args := slices.Concat(launcher[1:], lib.arguments(order), []string{path}, j.config.Command[1:])
	cmd := exec.Command(launcher[0], args...)
	cmd.Env = append(os.Environ(), order.env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd, 0, nil
}

// refuseNative rejects what only our own agents can do.
func (j *job) refuseNative() error {
	switch {
	case j.config.MustEncrypt:
		return errors.New("the MPI library's messages cannot be encrypted: use niodev, or drop -tls")
	case len(j.config.Files) > 0:
		return errors.New("nativedev ships no files: put them on a file system that the hosts share, and drop -files")
	case slices.Contains(j.config.Command[1:], ":"):
		return errors.New(`the MPI library's launcher would take the argument ":" for the start of another program: pass it some other way`)
	}
	for _, n := range j.plan.Nodes {
		if n.Port != 0 {
			return fmt.Errorf("nativedev cannot log in to %s on port %d: give the port in ssh's configuration", n.Name, n.Port)
		}
		if n.User != "" {
			return fmt.Errorf("nativedev cannot log in as %s: give the user in ssh's configuration", n.Target())
		}
	}
	return nil
}

func (j *job) hasRemoteHost() bool {
	return slices.ContainsFunc(j.plan.Nodes, func(n hosts.Node) bool { return !n.Local() })
}

func (j *job) buildNative(lib *library) (string, error) {
	p := j.program
	if j.hasRemoteHost() { // other hosts can see the working directory, but not our temporary one
		temp, err := agent.ExecutableTempDir(".mpjrun-build-", cmp.Or(string(j.launch.Dir), "."))
		if err != nil {
			return "", fmt.Errorf("%w: choose a -wdir that the hosts share and may run programs from", err)
		}
		p.temp = temp
	}
	dir, err := p.folder("pkgconfig")
	if err != nil {
		return "", err
	}
	p.library = new(*lib)
	if p.library.env, err = lib.buildEnv(dir); err != nil {
		return "", err
	}
	return p.compile(ours)
}

// An order is what a library's launcher is asked to do.
type order struct {
	processes int
	nodes     []hosts.Node // none to run here
	env       []string     // NAME=VALUE
	dir, bind string
	ssh       string // a program, or empty for the launcher's default
	tagOutput bool
}

func (j *job) nativeOrder() (*order, error) {
	job := control.NativeJob{Settings: j.setup.Settings, Processes: len(j.plan.Starts) - 1}
	if job.TagOutput = false; job.Processes != j.plan.Starts[job.Processes] {
		job.Starts = j.plan.Starts
	}
	o := &order{
		processes: job.Processes, dir: string(j.launch.Dir), bind: j.launch.Bind, tagOutput: j.config.TagOutput,
		env: []string{control.EnvNative + "=" + job.Encode()},
	}
	for _, entry := range j.launch.Env {
		o.env = append(o.env, string(entry))
	}
	if !j.hasRemoteHost() {
		return o, nil
	}
	if o.nodes = j.plan.Nodes; j.config.SSH == "" {
		return o, nil
	}
	// The launchers take the name of one program, and add options if that is "ssh".
	dir, err := j.program.folder("login")
	if err != nil {
		return nil, err
	}
	script := "#!/bin/sh\nexec"
	for _, word := range j.ssh {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	o.ssh = filepath.Join(dir, "login")
	return o, os.WriteFile(o.ssh, []byte(script+" \"$@\"\n"), 0o700)
}

// superviseNative runs the launcher, which ends the job when it gets a signal.
func (j *job) superviseNative(cmd *exec.Cmd, signals <-chan os.Signal) (int, error) {
	terminal := tieLauncher(cmd)
	if err := cmd.Start(); err != nil {
		return statusFailed, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the state tells
		close(exited)
	}()
	var timeout, graceOver <-chan time.Time
	if j.config.Timeout > 0 {
		timeout = time.After(j.config.Timeout)
	}
	warnings := make(chan os.Signal, 1)
	if s, ok := agent.SchedulerSignals["SIGUSR1"]; ok { // both launchers pass it on
		signal.Notify(warnings, s)
	}
	var status int
	var cause error
	for {
		// Signalling fails only if the launcher has exited.
		select {
		case <-exited:
			if state := cmd.ProcessState.Sys().(syscall.WaitStatus); status == 0 && state.Signaled() {
				return 128 + int(state.Signal()), fmt.Errorf("%s was killed by %s", cmd.Path, agent.SignalName(state.Signal()))
			} else if status == 0 {
				status = state.ExitStatus()
			}
			return status, cause
		case <-timeout:
			status, cause = statusTimeout, fmt.Errorf(timeoutFormat, j.config.Timeout)
			_ = cmd.Process.Signal(syscall.SIGTERM)
			graceOver = time.After(j.config.signalGrace())
		case s := <-warnings:
			_ = cmd.Process.Signal(s)
		case <-graceOver:
			_ = cmd.Process.Kill()
		case s := <-signals:
			if !terminal || s != syscall.SIGINT { // else Ctrl-C has reached it already
				_ = cmd.Process.Signal(s)
			}
			if status == 0 {
				status, graceOver = 128+int(s.(syscall.Signal)), time.After(j.config.signalGrace())
			}
		}
	}
}
