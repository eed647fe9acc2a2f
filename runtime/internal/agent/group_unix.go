//go:build unix

package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// keeperScript waits for the end of its input, and then kills its process group.
const keeperScript = `trap "" HUP INT QUIT TERM USR1 USR2 TSTP PIPE; echo; read x; kill -9 0`

// firstPipe is where a process finds its pipes to the agent: above the
// descriptors that shell scripts use.
const firstPipe = 20

// A group is the process group of a host's processes and all that they start.
// Its leader is a shell that holds a pipe from us, and kills the group when the
// pipe closes, which it does however we die. While we have not waited for the
// leader, the group's id cannot pass to anybody else.
type group struct {
	keeper   *os.Process
	lifeline *os.File
	ready    *os.File // gives a byte once the keeper ignores signals
	dead     bool
}

func newGroup(null *os.File) (*group, error) {
	input, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	ready, output, err := os.Pipe()
	if err != nil {
		lifeline.Close()
		return nil, err
	}
	defer output.Close()
	keeper, err := os.StartProcess("/bin/sh", []string{"mpjrun-keeper", "-c", keeperScript}, &os.ProcAttr{
		Env:   []string{},
		Files: []*os.File{input, output, null},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		lifeline.Close()
		ready.Close()
		return nil, fmt.Errorf("mpjrun needs /bin/sh to watch over the processes: %w", err)
	}
	return &group{keeper: keeper, lifeline: lifeline, ready: ready}, nil
}

// prepare makes attr start a member of the group that inherits in and out, and
// returns the numbers by which it will know them.
func (g *group) prepare(attr *os.ProcAttr, in, out *os.File) (string, error) {
	attr.Sys = &syscall.SysProcAttr{Setpgid: true, Pgid: g.keeper.Pid}
	attr.Files = append(attr.Files, make([]*os.File, firstPipe-len(attr.Files))...)
	attr.Files = append(attr.Files, in, out)
	return fmt.Sprintf("%d,%d", firstPipe, firstPipe+1), nil
}

func (g *group) signal(name string) {
	if number := unix.SignalNum(name); number != 0 && !g.dead {
		_, _ = g.ready.Read(make([]byte, 1)) // only the first call has to wait
		g.ready.Close()
		_ = syscall.Kill(-g.keeper.Pid, number) // the keeper, at least, is there to get it
	}
}

func (g *group) kill() {
	g.dead = true
	_ = syscall.Kill(-g.keeper.Pid, syscall.SIGKILL) // if this fails, the keeper tries next
	g.lifeline.Close()
	g.ready.Close()
	_, _ = g.keeper.Wait() // its status says nothing
}

// sweeperScript waits for the end of its input, and then removes a folder. A
// compiler may still be writing there, so it tries twice.
const sweeperScript = `trap "" HUP INT TERM; read x; rm -rf "$1" || { sleep 1; rm -rf "$1"; }`

// Guard has the folder at the absolute path dir removed if this process dies
// before it calls unguard. If no shell can be started for that, the folder stays.
func Guard(dir string) (unguard func()) {
	cmd := exec.Command("/bin/sh", "-c", sweeperScript, "mpjrun-sweeper", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		_ = cmd.Process.Kill() // somebody else may have
		_ = cmd.Wait()         // its status says nothing
	}
}

// SchedulerSignals holds, by name, the signals with which a scheduler warns of a
// job's end. Slurm sends them to the tasks that it started, which are the agents.
var SchedulerSignals = map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "SIGUSR1": syscall.SIGUSR1, "SIGUSR2": syscall.SIGUSR2}

// SignalName returns a name such as SIGINT.
func SignalName(s syscall.Signal) string {
	if name := unix.SignalName(s); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", int(s))
}

func exists(pid int) bool { return pid > 0 && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
