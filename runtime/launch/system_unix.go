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

// A foreground reads a terminal only while the launcher is in its foreground,
// since a read from the background would stop a job that may want no input.
type foreground struct{ file *os.File }

func (f foreground) Read(p []byte) (int, error) {
	for isTerminal(f.file) {
		fds := []unix.PollFd{{Fd: int32(f.file.Fd()), Events: unix.POLLIN}}
		if _, err := unix.Poll(fds, -1); errors.Is(err, unix.EINTR) {
			continue
		}
		group, err := unix.IoctlGetInt(int(fds[0].Fd), unix.TIOCGPGRP)
		if own, _ := unix.Getpgid(0); err != nil || group == own {
			break
		}
		time.Sleep(200 * time.Millisecond)
	}
	return f.file.Read(p)
}

// shielded returns a command that ignores the signals sent to our process group,
// which are for the program, but can still ask for a password on the terminal.
// The shell reads none of args.
func shielded(path string, args []string) *exec.Cmd {
	return exec.Command("/bin/sh", append([]string{"-c", `trap "" HUP INT QUIT TERM USR1 USR2; exec "$0" "$@"`, path}, args...)...)
}

func brokenPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
