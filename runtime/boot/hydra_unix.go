//go:build unix

package boot

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

// envHydra is set by MPICH's launcher, and by those made from it.
const envHydra = "MPI_LOCALRANKID"

// watchdogScript waits for a line on standard input. If the input ends first, the process has gone: the
// script prints $0, and sends the launcher the command $1. Hydra drops unsent output on an abort, hence the pause.
const watchdogScript = `trap '' HUP INT QUIT TERM USR1 USR2; read -r _ && exit; echo "$0" >&2; sleep 1; echo "$1"; sleep 1`

// guardExit keeps Hydra from taking an exit in mid-job for success. When a process's PMI
// connection closes, Hydra kills the others, and may then exit with that process's 0.
// os.Exit runs no handler, so another process must see the exit: the shell that mpjrun
// puts around this one, or else a child that holds the connection open.
//
// Call leaving just before an orderly exit.
func (m *member) guardExit() (leaving func()) {
	if receipt := os.Getenv(control.EnvReceipt); receipt != "" {
		return func() { writeReceipt(receipt) }
	}
	if fd, found := pmiDescriptor(); found && os.Getenv(envHydra) != "" && m.setup != nil {
		dismiss, err := startWatchdog(fd, m.setup)
		if err == nil {
			return dismiss
		}
		printError(fmt.Sprintf("the launcher may miss an early exit of %s: %v", m.setup.Describe(), err))
	}
	return func() {}
}

func writeReceipt(receipt string) {
	if err := os.Mkdir(receipt, 0o700); err != nil {
		printError(err.Error())
	}
}

// startWatchdog runs watchdogScript on the PMI connection fd.
func startWatchdog(fd int, setup *control.Setup) (dismiss func(), err error) {
	command := "cmd=abort exitcode=1"
	if setup.Survive && setup.Process != 0 {
		command = "cmd=finalize" // process 0 decides whether the job has failed
	}
	syscall.ForkLock.RLock()
	if fd, err = syscall.Dup(fd); err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	launcher := os.NewFile(uintptr(fd), "launcher")
	defer launcher.Close()
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "mpj: "+setup.Describe()+" ended before its job did", command)
	cmd.Stdout, cmd.Stderr = launcher, os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() {
		// These fail only if the watchdog has been killed.
		_, _ = fmt.Fprintln(input)
		_ = cmd.Wait()
	}, cmd.Start()
}

// pmiDescriptor finds this process's connection to a PMI launcher. Under -pmi-port an MPI
// library may have opened it, so it is known only by the port that it leads to.
func pmiDescriptor() (fd int, found bool) {
	if fd, err := strconv.Atoi(os.Getenv(envPMI)); err == nil {
		return fd, true
	}
	_, port, err := net.SplitHostPort(os.Getenv(envPMIPort))
	const searched = 1024 // it is among the first that a process opens
	for fd := 0; err == nil && fd < searched; fd++ {
		peer, _ := syscall.Getpeername(fd) // nil unless fd is a connection
		switch peer := peer.(type) {
		case *syscall.SockaddrInet4:
			found = strconv.Itoa(peer.Port) == port
		case *syscall.SockaddrInet6:
			found = strconv.Itoa(peer.Port) == port
		}
		if found {
			return fd, true
		}
	}
	return 0, false
}
