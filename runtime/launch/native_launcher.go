package launch

import (
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

// A libraryLauncher is a running mpirun or mpiexec. It takes the job's messages as an agent would, and turns them into signals.
type libraryLauncher struct {
	process    *os.Process
	onTerminal bool // it gets the keyboard's signals itself
	grace      time.Duration
	stopping   atomic.Int32 // the first signal by which it was asked to end the job
}

// superviseLauncher runs the launcher, and fails the job if that does.
func (j *job) superviseLauncher(cmd *exec.Cmd) {
	l := &libraryLauncher{onTerminal: sharesTerminal(), grace: j.config.signalGrace()}
	signalOnOurDeath(cmd, syscall.SIGTERM)
	if err := cmd.Start(); err != nil {
		j.coordinator.Fail(control.Failf(control.Direct, statusFailed, "%w", err))
		return
	}
	if l.process = cmd.Process; !j.attach(l, control.Message{Kind: control.Start}) {
		l.stop(syscall.SIGTERM)
	}
	j.timeLimit.Do(j.limitTime)
	_ = cmd.Wait() // the state tells
	switch state := cmd.ProcessState.Sys().(syscall.WaitStatus); {
	case l.stopping.Load() != 0:
		j.coordinator.Fail(&control.Failure{Cause: control.Direct, Status: 128 + int(l.stopping.Load())})
	case state.Signaled():
		j.coordinator.Fail(control.Failf(control.Direct, 128+int(state.Signal()), "%s was killed by %s", cmd.Path, agent.SignalName(state.Signal())))
	case state.ExitStatus() != 0:
		j.coordinator.Fail(&control.Failure{Cause: control.Direct, Status: state.ExitStatus()}) // the launcher has said why
	}
}

// Post never kills the launcher at once, which would leave its processes behind.
func (l *libraryLauncher) Post(m control.Message) {
	name := string(m.Data)
	if s, interrupts := agent.Interrupts[name]; interrupts {
		l.stop(s)
	} else if m.Kind == control.End || name == "SIGQUIT" {
		l.stop(syscall.SIGTERM)
	} else if name == "SIGUSR1" { // both launchers pass it on
		_ = l.process.Signal(agent.SchedulerSignals[name]) // it may have exited
	}
}

// stop has the launcher end the job, once. Signalling fails only if it has exited.
func (l *libraryLauncher) stop(s syscall.Signal) {
	if !l.stopping.CompareAndSwap(0, int32(s)) {
		return
	}
	if !l.onTerminal || s != syscall.SIGINT {
		_ = l.process.Signal(s)
	}
	time.AfterFunc(l.grace, func() { _ = l.process.Kill() })
}
