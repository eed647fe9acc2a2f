package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// patience is how long a run may take, beyond the time of its cases.
	patience = 90 * time.Second
	// crowdedMPICH replaces it where MPICH has more ranks than cores. It spins
	// and has no setting to yield, so each message can cost a time slice.
	crowdedMPICH = 12 * time.Second
	// roundsPerSession is how many rounds share a start of each job. Where its memory
	// happens to lie can favour a job for as long as it runs.
	roundsPerSession = 7
	// After trialRounds, a peer that takes outrunBy times the best one's time is left out of a row.
	trialRounds = 3
	outrunBy    = 1.25
)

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

// measure runs every round of a table, row by row, so that the runs of a row are next to each other.
func (l *lab) measure(t *table) {
	defer l.progress.clear()
	defer l.closeSessions(t)
	for round := range l.rounds {
		if round%roundsPerSession == 0 {
			l.closeSessions(t)
		}
		if round == trialRounds {
			t.leaveOutSlowPeers()
		}
		for _, row := range t.rows {
			probes := slices.Concat([]probe{row.ours}, row.peers, row.beside)
			for _, i := range order(len(probes), round) {
				r, w := t.runOf(probes[i]), probes[i].what
				if r.dropped == "" && r.lost[w] == "" && len(r.samples[w]) <= round && l.ctx.Err() == nil {
					l.progress.round(t.name, round+1, l.rounds, r.job)
					l.sample(t, r, w)
				}
			}
		}
	}
}

// sample takes the next sample of a case. A job that has measured something loses only the case that fails.
func (l *lab) sample(t *table, r *run, w what) {
	var err error
	if r.inSession() {
		err = l.runCase(r, w)
	} else {
		err = l.run(r)
	}
	why := failed
	if errors.Is(err, errTooSlow) && !r.job.isOurs() {
		why = "too slow"
	}
	switch {
	case err == nil:
	case r.inSession() && len(r.samples) > 0:
		r.lost[w] = why
		t.note(r, why, fmt.Errorf("%v: %w", w, err))
	default:
		t.drop(r, why, err)
	}
}

func (l *lab) seconds() string { return strconv.FormatFloat(l.perCase.Seconds(), 'f', -1, 64) }

// run starts a job once, and records a sample of each case that it reports.
func (l *lab) run(r *run) error {
	limit := patience
	if r.job.lib == mpich && r.job.crowded() {
		limit = crowdedMPICH
	}
	limit += 20 * l.perCase * time.Duration(len(r.cases))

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
	args := []string{"-time", l.seconds()}
	// Connections and pages are made during the first pass, which could last as long as a case. The second counts.
	for _, w := range slices.Repeat(r.cases, 2) {
		args = append(args, w.argument())
	}
	out, _, err := l.output(l.command(r.job, args...), limit)
	if missing := r.readOSU(out); err == nil && len(missing) > 0 {
		return fmt.Errorf("no result for %s: %s", missing[0], gist(out))
	}
	return err
}

// readOSU records a job's results, and returns the cases that have none.
func (r *run) readOSU(out string) (missing []what) {
	return slices.DeleteFunc(slices.Clone(r.cases), func(w what) bool { return r.readCase(out, w) })
}

// readCase records the last line "osu CASE VALUE UNIT", if there is one.
func (r *run) readCase(out string, w what) bool {
	var value float64
	var unit string
	lines := strings.Split(out, "osu "+w.argument()+" ")
	if _, err := fmt.Sscanln(lines[len(lines)-1], &value, &unit); err != nil || len(lines) == 1 {
		return false
	}
	r.record(w, value, strings.Replace(unit, "us", "µs", 1))
	return true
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
