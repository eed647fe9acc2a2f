package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// A suite is one table of the report.
type suite struct {
	name, title string
	rows        func(options) []row
}

// A row compares our figure for some work with the best of its peers'.
type row struct {
	work   string
	ours   probe
	peers  []probe
	beside []probe // shown, but not part of the ratio
	outrun []probe // peers that the first rounds showed to be far from the best
	target target
	curve  string // rows that share one are plotted against their size
}

// A probe is one figure that a job yields in each round.
type probe struct {
	column string // probes in one column are settings of one peer, and the best counts
	job    job
	what   what
}

// A what is a case of a job's program.
type what struct {
	name  string
	bytes int
	touch bool
}

// startToExit is the case that times the launcher running an empty job.
var startToExit = what{name: "start to exit"}

func plain(name string, bytes int) what   { return what{name, bytes, false} }
func touched(name string, bytes int) what { return what{name, bytes, true} }

// argument returns the case as the osu programs take it.
func (w what) argument() string {
	s := w.name + ":" + strconv.Itoa(w.bytes)
	if w.touch {
		s += ":touch"
	}
	return s
}

func (w what) String() string {
	s := w.name
	if w != startToExit && !strings.Contains(s, "barrier") && s != "memory" && s != "sockets" && !strings.HasPrefix(s, "NAS") {
		s += " " + size(w.bytes)
	}
	if w.touch {
		s += " touched"
	}
	return s
}

func size(bytes int) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if n := gib >> (10 * i); bytes >= n && bytes%n == 0 {
			return fmt.Sprintf("%d %s", bytes/n, unit)
		}
	}
	return fmt.Sprintf("%d B", bytes)
}

// versus returns the row that runs one case in our job and in the peers'.
func versus(w what, t target, ours job, peers ...job) row {
	r := row{work: w.String(), ours: probe{ours.column(), ours, w}, target: t}
	for _, j := range peers {
		r.peers = append(r.peers, probe{j.column(), j, w})
	}
	return r
}

func (r row) named(format string, args ...any) row {
	r.work = fmt.Sprintf(format, args...)
	return r
}

// curved puts the row on the curve of its case.
func (r row) curved() row {
	if r.curve = r.ours.what.name; r.ours.what.touch {
		r.curve += " touched"
	}
	return r
}

func (r row) probes() []probe { return slices.Concat([]probe{r.ours}, r.peers, r.beside, r.outrun) }

// A target is what a row should reach. The zero target is none.
type target struct {
	form  form
	bound float64
}

type form int

const (
	_          form = iota
	ratioForm       // ours over the peer's is at most the bound
	excessForm      // ours less the peer's is at most the bound
	ceiling         // ours is at most the bound
	floor           // ours is at least the bound
)

func ratio(most float64) target    { return target{ratioForm, most} }
func plus(most float64) target     { return target{excessForm, most} }
func atMost(most float64) target   { return target{ceiling, most} }
func atLeast(least float64) target { return target{floor, least} }
