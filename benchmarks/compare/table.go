package main

import (
	"fmt"
	"math"
	"slices"
)

const (
	holds  = "holds"
	missed = "MISSED"
	failed = "FAILED"
)

// A table is a suite's rows, with the runs that measure them.
type table struct {
	name, title string
	rows        []row
	runs        []*run
	notes       []string
	broken      bool // a run of ours failed
}

// A run is a job with the cases that it measures in one start.
type run struct {
	job     job
	cases   []what
	samples map[what][]float64
	units   map[what]string
	dropped string // why it is run no more
}

func newTable(s suite, rows []row) *table {
	t := &table{name: s.name, title: s.title, rows: rows}
	alone := func(p probe) bool { return p.what == startToExit || p.job.program == nas }
	for _, r := range rows {
		for _, p := range r.probes() {
			if t.runOf(p) != nil {
				continue
			}
			i := slices.IndexFunc(t.runs, func(r *run) bool { return r.job == p.job && !alone(p) && r.cases[0] != startToExit })
			if i < 0 {
				i = len(t.runs)
				t.runs = append(t.runs, &run{job: p.job, samples: map[what][]float64{}, units: map[what]string{}})
			}
			t.runs[i].cases = append(t.runs[i].cases, p.what)
		}
	}
	return t
}

func (t *table) runOf(p probe) *run {
	for _, r := range t.runs {
		if r.job == p.job && slices.Contains(r.cases, p.what) {
			return r
		}
	}
	return nil
}

func (t *table) drop(r *run, why string, err error) {
	r.dropped = why
	t.broken = t.broken || why == failed && r.job.isOurs()
	if note := fmt.Sprintf("%v: %s: %v.", r.job, why, err); !slices.Contains(t.notes, note) {
		t.notes = append(t.notes, note)
	}
}

func (r *run) record(w what, value float64, unit string) {
	r.samples[w], r.units[w] = append(r.samples[w], value), unit
}

// A figure is the median of a probe's samples. It is NaN if there are none.
type figure struct {
	median  float64
	samples int
	unit    string
	dropped string
}

func (t *table) figure(p probe) figure {
	r := t.runOf(p)
	return figure{median(r.samples[p.what]), len(r.samples[p.what]), r.units[p.what], r.dropped}
}

func median(samples []float64) float64 {
	if len(samples) == 0 {
		return math.NaN()
	}
	s := slices.Sorted(slices.Values(samples))
	return (s[(len(s)-1)/2] + s[len(s)/2]) / 2
}

// best returns the best of the probes' figures: the least, but for a percentage.
func (t *table) best(probes []probe) figure {
	best := figure{median: math.NaN()}
	for _, p := range probes {
		f := t.figure(p)
		if best.samples == 0 || f.samples > 0 && (f.median < best.median) != (f.unit == "%") {
			best = f
		}
	}
	return best
}

// columns names the table's figures: ours, the peers', and those shown beside them.
func (t *table) columns() (names []string) {
	for _, r := range t.rows {
		for _, p := range r.probes() {
			if !slices.Contains(names, p.column) {
				names = append(names, p.column)
			}
		}
	}
	return names
}

func (t *table) cell(r row, column string) figure {
	return t.best(slices.DeleteFunc(r.probes(), func(p probe) bool { return p.column != column }))
}

// ratio is ours over the best peer's, or NaN.
func (t *table) ratio(r row) float64 {
	ours, peer := t.figure(r.ours), t.best(r.peers)
	if ours.unit == "%" || peer.median == 0 {
		return math.NaN()
	}
	return ours.median / peer.median
}

// verdict says whether a row's target holds, or why that is not known.
func (t *table) verdict(r row) string {
	ours, peer := t.figure(r.ours), t.best(r.peers)
	var ok bool
	switch form, bound := r.target.form, r.target.bound; {
	case ours.dropped != "":
		return ours.dropped
	case r.target == none:
		return ""
	case form == ceiling:
		ok = ours.median <= bound
	case form == floor:
		ok = ours.median >= bound
	case peer.samples == 0:
		return "no peer"
	case form == excessForm:
		ok = ours.median-peer.median <= bound
	default:
		ok = ours.median/peer.median <= bound
	}
	if ok {
		return holds
	}
	return missed
}
