package main

import (
	"cmp"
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
	dropped string          // why it is run no more
	lost    map[what]string // the same for single cases
	session *session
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
				t.runs = append(t.runs, &run{job: p.job, samples: map[what][]float64{}, units: map[what]string{}, lost: map[what]string{}})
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
	t.note(r, why, err)
}

func (t *table) note(r *run, why string, err error) {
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
	probe   probe
}

func (t *table) figure(p probe) figure {
	r := t.runOf(p)
	return figure{median(r.samples[p.what]), len(r.samples[p.what]), r.units[p.what], cmp.Or(r.dropped, r.lost[p.what]), p}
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

// paired returns the median over the rounds of f on two probes' samples, or NaN.
func (t *table) paired(a, b probe, f func(a, b float64) float64) float64 {
	as, bs := t.runOf(a).samples[a.what], t.runOf(b).samples[b.what]
	values := make([]float64, min(len(as), len(bs)))
	for i := range values {
		values[i] = f(as[i], bs[i])
	}
	return median(values)
}

func quotient(a, b float64) float64 {
	if a == b { // zeros too
		return 1
	}
	return a / b
}

// ratio is the paired ratio of ours to the peer with the best median, or NaN.
func (t *table) ratio(r row) float64 {
	peer := t.best(r.peers)
	if peer.samples == 0 || peer.unit == "%" {
		return math.NaN()
	}
	if q := t.paired(r.ours, peer.probe, quotient); !math.IsInf(q, 0) {
		return q
	}
	return math.NaN()
}

// leaveOutSlowPeers saves the time of peers that cannot become a row's best.
func (t *table) leaveOutSlowPeers() {
	for i := range t.rows {
		r := &t.rows[i]
		best := t.best(r.peers)
		r.peers = slices.DeleteFunc(r.peers, func(p probe) bool {
			slow := best.samples > 0 && best.unit != "%" && t.paired(p, best.probe, quotient) > outrunBy
			if slow {
				r.outrun = append(r.outrun, p)
			}
			return slow
		})
	}
}

// worstFirst returns the rows that failed, then those that miss their target, and
// then the rest, each in order of their ratio over its target.
func (t *table) worstFirst() []row {
	type ranked struct {
		row
		class int
		share float64
	}
	var all []ranked
	for _, r := range t.rows {
		share := t.ratio(r)
		if r.target.form == ratioForm {
			share /= r.target.bound
		}
		all = append(all, ranked{r, map[string]int{failed: 2, missed: 1}[t.verdict(r)], share})
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Or(b.class-a.class, cmp.Compare(b.share, a.share)) })
	rows := make([]row, len(all))
	for i, r := range all {
		rows[i] = r.row
	}
	return rows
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
		ok = t.paired(r.ours, peer.probe, func(a, b float64) float64 { return a - b }) <= bound
	default:
		ok = t.ratio(r) <= bound
	}
	if ok {
		return holds
	}
	return missed
}
