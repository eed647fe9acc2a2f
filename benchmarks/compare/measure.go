package main

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// patience is how long a run may take, beyond the time of its cases.
	patience = 90 * time.Second
	// crowdedMPICH replaces it where MPICH has more ranks than cores. It spins
	// and has no setting to yield, so each message can cost a time slice.
	crowdedMPICH = 12 * time.Second
	// grace is how long a launcher has to end its ranks.
	grace = 5 * time.Second
)

var errTooSlow = errors.New("stopped at its time limit")

// order returns the order of n runs in a round: a row of a Williams square, in which each
// follows every other equally often. A run inherits the machine's state from the one before.
func order(n, round int) []int {
	runs := make([]int, n)
	for i := range runs {
		away := (i + 1) / 2 // 0, 1, −1, 2, −2 and so on
		if i%2 == 0 {
			away = n - away
		}
		runs[i] = (round + away) % n
	}
	if n%2 == 1 && round%2 == 1 {
		slices.Reverse(runs)
	}
	return runs
}

// measure runs every round of a table.
func (l *lab) measure(t *table) {
	defer l.progress.clear()
	for round := range l.rounds {
		for _, i := range order(len(t.runs), round) {
			r := t.runs[i]
			if r.dropped != "" || l.ctx.Err() != nil {
				continue
			}
			l.progress.round(t.name, round+1, l.rounds, r.job)
			if err := l.run(r); errors.Is(err, errTooSlow) && !r.job.isOurs() {
				t.drop(r, "too slow", err)
			} else if err != nil {
				t.drop(r, failed, err)
			}
		}
	}
}

// run starts a job once, and records a sample of each case that it reports.
func (l *lab) run(r *run) error {
	limit := patience
	if r.job.lib == mpich && r.job.crowded() {
		limit = crowdedMPICH
	}
	limit += 10 * l.perCase * time.Duration(len(r.cases))

	first := r.cases[0]
	switch {
	case first == startToExit:
		_, took, err := l.output(l.command(r.job), limit)
		if err == nil {
			r.record(first, took.Seconds()*1000, "ms")
		}
		return err
	case r.job.program == nas:
		words := strings.Fields(first.name)
		out, _, err := l.output(l.command(r.job, "-kernel", strings.ToLower(words[1]), "-class", words[2]), limit)
		if err != nil {
			return err
		}
		return r.readNAS(out)
	}
	args := []string{"-time", strconv.FormatFloat(l.perCase.Seconds(), 'f', -1, 64)}
	for _, w := range r.cases {
		args = append(args, w.argument())
	}
	out, _, err := l.output(l.command(r.job, args...), limit)
	if missing := r.readOSU(out); err == nil && missing != nil {
		return fmt.Errorf("no result for %s: %s", missing[0], gist(out))
	} else if missing == nil && r.job.lib == oshmem {
		return nil // Open MPI 4.1 may crash in shmem_finalize, after every case has verified itself
	}
	return err
}

// readOSU records the lines "osu CASE VALUE UNIT", and returns the cases that have none.
func (r *run) readOSU(out string) (missing []what) {
	for _, w := range r.cases {
		var value float64
		var unit string
		_, line, _ := strings.Cut(out, "osu "+w.argument()+" ")
		if _, err := fmt.Sscanln(line, &value, &unit); err != nil {
			missing = append(missing, w)
			continue
		}
		r.record(w, value, strings.Replace(unit, "us", "µs", 1))
	}
	return missing
}

// readNAS records the line "nas KERNEL CLASS NP SECONDS verified".
func (r *run) readNAS(out string) error {
	for line := range strings.Lines(out) {
		var kernel, class string
		var np int
		var seconds float64
		if _, err := fmt.Sscanf(line, "nas %s %s %d %g verified", &kernel, &class, &np, &seconds); err == nil && np == r.job.np {
			r.record(r.cases[0], seconds*1000, "ms")
			return nil
		}
	}
	return fmt.Errorf("no verified result on %d ranks: %s", r.job.np, gist(out))
}

// output runs a launcher, and returns what it printed and how long it took.
func (l *lab) output(cmd *exec.Cmd, limit time.Duration) (string, time.Duration, error) {
	l.progress.command(cmd)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, grace
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return "", 0, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	var err error
	select {
	case err = <-done:
		if err != nil {
			err = fmt.Errorf("%w: %s", err, gist(stderr.String()))
		}
		return stdout.String(), time.Since(start), err
	case <-time.After(limit):
		err = fmt.Errorf("%w of %v", errTooSlow, limit.Round(time.Second))
	case <-l.ctx.Done():
		err = l.ctx.Err()
	}
	_ = cmd.Process.Signal(syscall.SIGTERM) // it may have exited
	defer time.AfterFunc(grace, func() { _ = cmd.Process.Kill() }).Stop()
	<-done
	return stdout.String(), 0, err
}

// gist returns the start of a program's complaint, on one line.
func gist(text string) string {
	words := slices.DeleteFunc(strings.Fields(text), func(w string) bool { return strings.HasPrefix(w, "-----") })
	return strings.Join(words[:min(len(words), 80)], " ")
}
