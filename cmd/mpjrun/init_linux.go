package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// actAsInit returns at once, unless this is PID 1, as in a container. That process
// inherits every orphan, and waiting for any child would take the statuses that
// the launcher waits for. So it runs mpjrun again as its child, reaps, passes
// signals on, and exits with that child's status.
func actAsInit() {
	if os.Getpid() != 1 {
		return
	}
	signals, exits := make(chan os.Signal, 16), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(exits, syscall.SIGCHLD)

	// In a group of its own, the child gets a signal from us or from the terminal, and never from both.
	group, err := unix.IoctlGetUint32(0, unix.TIOCGPGRP)
	attr := &syscall.SysProcAttr{Setpgid: true, Foreground: err == nil && int(group) == syscall.Getpgrp()}
	child, err := os.StartProcess("/proc/self/exe", os.Args, &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}, Sys: attr})
	if err != nil {
		fmt.Fprintln(os.Stderr, "mpjrun: as PID 1, it must run itself again: mount /proc, or start it under an init:", err)
		os.Exit(1)
	}
	for {
		select {
		case s := <-signals:
			_ = child.Signal(s) // if it has exited, SIGCHLD follows
		case <-exits:
			reap(child.Pid)
		}
	}
}

// reap waits for every child that has ended, and exits if the launcher has.
func reap(launcher int) {
	for {
		var status syscall.WaitStatus
		switch pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case pid <= 0:
			return
		case pid == launcher && status.Signaled():
			os.Exit(128 + int(status.Signal()))
		case pid == launcher:
			os.Exit(status.ExitStatus())
		}
	}
}
