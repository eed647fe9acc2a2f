package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// grace is how long a launcher has to end its ranks.
const grace = 5 * time.Second

var errTooSlow = errors.New("stopped at its time limit")

// A process is a launcher that has started.
type process struct {
	cmd  *exec.Cmd
	done chan error
}

// start starts a launcher, inside a network namespace if there is one: some listen on every interface.
func (l *lab) start(cmd *exec.Cmd) (*process, error) {
	l.progress.command(cmd)
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, grace
	var err error
	if l.cluster != nil {
		err = l.cluster.Head.Do(cmd.Start)
	} else {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	p := &process{cmd, make(chan error, 1)}
	go func() {
		err := cmd.Wait()
		if err != nil {
			err = fmt.Errorf("%w: %s", err, gist(stderr.String()))
		}
		p.done <- err
	}()
	return p, nil
}

// wait waits for the process to exit, and stops it at the limit.
func (p *process) wait(ctx context.Context, limit time.Duration) (err error) {
	select {
	case err = <-p.done:
		return err
	case <-time.After(limit):
		err = fmt.Errorf("%w of %v", errTooSlow, limit.Round(time.Second))
	case <-ctx.Done():
		err = ctx.Err()
	}
	_ = p.stop() // the cause is known
	return err
}

func (p *process) stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have exited
	defer time.AfterFunc(grace, func() { _ = p.cmd.Process.Kill() }).Stop()
	return <-p.done
}

// output runs a launcher, and returns what it printed and how long it took.
func (l *lab) output(cmd *exec.Cmd, limit time.Duration) (string, time.Duration, error) {
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	start := time.Now()
	p, err := l.start(cmd)
	if err == nil {
		err = p.wait(l.ctx, limit)
	}
	return stdout.String(), time.Since(start), err
}

// gist returns the start of a program's complaint, on one line.
func gist(text string) string {
	words := slices.DeleteFunc(strings.Fields(text), func(w string) bool { return strings.HasPrefix(w, "-----") })
	return strings.Join(words[:min(len(words), 80)], " ")
}
