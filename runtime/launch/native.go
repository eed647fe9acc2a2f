package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// runOnLibrary has an MPI library's launcher start the job, in place of our agents.
func (j *job) runOnLibrary() {
	cmd, status, err := j.prepareNative()
	if err != nil {
		j.coordinator.Fail(control.Failf(control.Direct, status, "%w", err))
		return
	}
	j.log("running %q", cmd.Args)
	j.superviseLauncher(cmd)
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
	job := control.NativeJob{Job: j.setup.Job, Recording: j.setup.Recording, Processes: len(j.plan.Starts) - 1}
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
