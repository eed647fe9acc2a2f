//go:build unix

package launch

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// notify asks for the signals that the launcher acts on or passes on.
func notify(signals chan<- os.Signal) {
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
}

// suspend stops the launcher after Ctrl-Z, once the agents have had the news.
func (j *job) suspend(s syscall.Signal) {
	if s == syscall.SIGTSTP {
		time.Sleep(100 * time.Millisecond)
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
	}
}

func isTerminal(f *os.File) bool {
	terminal := false
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a closed file is no terminal
			_, err := unix.IoctlGetWinsize(int(fd), unix.TIOCGWINSZ)
			terminal = err == nil
		})
	}
	return terminal
}

// awaitInput waits until f can be read, and returns false if it is a pipe that has
// ended. For a terminal it also waits until we are in its foreground, since a read
// from the background would stop the job.
func awaitInput(f *os.File) bool {
	for {
		if events := pollInput(f, -1); events&(unix.POLLIN|unix.POLLHUP) == unix.POLLHUP {
			return false
		}
		group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
		if own, _ := unix.Getpgid(0); err != nil || group == own {
			return true
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// hasInput reports whether a read of f would return at once.
func hasInput(f *os.File) bool { return pollInput(f, 0)&unix.POLLIN != 0 }

func pollInput(f *os.File, milliseconds int) int16 {
	fds := []unix.PollFd{{Fd: int32(f.Fd()), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, milliseconds); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents
		}
	}
}

// detach puts cmd in a process group of its own, out of reach of the signals sent to ours.
func detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
}

// shielded returns a command that ignores the signals sent to our process group,
// which are for the program, but can still ask for a password on the terminal.
// The shell reads none of args.
func shielded(path string, args []string) *exec.Cmd {
	return exec.Command("/bin/sh", append([]string{"-c", `trap "" HUP INT QUIT TERM USR1 USR2; exec "$0" "$@"`, path}, args...)...)
}

func brokenPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
