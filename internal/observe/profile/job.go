// Package profile gathers what package trace records in a job's processes, and
// writes it as a Chrome trace, a page or a CPU profile. It also draws the page of -status. Only mpjrun links it.
package profile

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/observe/trace"
)

const (
	// FormatVersion is in both files. It rises when a field changes its meaning or goes.
	FormatVersion = 1
	// maxNames bounds the names of communicators, and those of regions, that are told apart.
	maxNames   = 1000
	otherNames = "(other names)"
)

// Info describes a job to the reader.
type Info struct {
	Command []string
	Device  string
	Failure string // empty if it succeeded
	// Admitted lists the newcomers, by process, whose ranks have run. Nothing is expected from the others.
	Admitted []int
}

// A Job collects batches from any goroutine, until Finish.
type Job struct {
	founders  int // processes
	binWidth  int // of the Traffic in batches
	ownClock  string
	wallAhead int64 // the time of day less trace.Now

	mu        sync.Mutex // guards the rest until Finish, after which it is only read
	finished  bool
	info      Info
	starts    []int
	processes []*process
	ranks     []rank
	clocks    map[string]*clock
	labels    []trace.Label
	labelled  map[trace.Label]int32
	comms     map[string]*sum
	places    map[trace.Label]*sum // by Call and Place
	regions   map[string]bool
	width     int // the ranks in a row of traffic: a multiple of binWidth
	bins      int
	traffic   []trace.Traffic // bins × bins, by source
	sizes     [trace.SizeClasses]trace.SizeCount
	arrows    []arrow
}

type process struct {
	ran     bool // it is a founder, or Finish has found it admitted
	host    string
	clock   *clock // nil until it is heard from
	now     int64  // of its last batch
	profile []byte // of its CPU time, or nil
}

type rank struct {
	trace.State
	process  *process
	totals   map[string]*sum // by call
	regions  map[string]*sum
	calls    [][]trace.Call
	messages [][]trace.Message
}

type sum struct{ Count, Time, Bytes, Busy int64 }

func (s *sum) add(t sum) {
	*s = sum{s.Count + t.Count, s.Time + t.Time, s.Bytes + t.Bytes, s.Busy + t.Busy}
}

func addTo[K comparable](sums map[K]*sum, key K, t sum) {
	if sums[key] == nil {
		sums[key] = new(sum)
	}
	sums[key].add(t)
}

// NewJob returns the collector of a job placed as starts says. host is this machine's name in it.
func NewJob(starts []int, host string) *Job {
	width := trace.BinWidth(starts[len(starts)-1])
	j := &Job{
		founders: len(starts) - 1, binWidth: width, width: width, ownClock: trace.Clock(host), wallAhead: time.Now().UnixNano() - trace.Now(),
		clocks: map[string]*clock{}, labelled: map[trace.Label]int32{}, comms: map[string]*sum{},
		places: map[trace.Label]*sum{}, regions: map[string]bool{},
	}
	j.Grow(starts)
	return j
}

// BinWidth returns what the job's processes must have as that of their trace.Settings.
func (j *Job) BinWidth() int { return j.binWidth }

// Grow makes room for the processes of starts that are new. It comes before any batch that names their ranks.
func (j *Job) Grow(starts []int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.finished || len(starts) <= len(j.starts) {
		return
	}
	j.starts, j.ranks = starts, append(j.ranks, make([]rank, starts[len(starts)-1]-len(j.ranks))...)
	for len(j.processes) < len(starts)-1 {
		j.processes = append(j.processes, &process{ran: len(j.processes) < j.founders})
	}
	old, oldBins, oldWidth := j.traffic, j.bins, j.width
	for j.width*trace.MaxBins < len(j.ranks) {
		j.width *= 2 // so that each old cell lies within a new one
	}
	j.bins = (len(j.ranks) + j.width - 1) / j.width
	if j.bins == oldBins && j.width == oldWidth {
		return
	}
	j.traffic = make([]trace.Traffic, j.bins*j.bins)
	for i, t := range old {
		j.addTraffic(i/oldBins*oldWidth, i%oldBins*oldWidth, t)
	}
}

// addTraffic adds t to the cell of two ranks.
func (j *Job) addTraffic(from, to int, t trace.Traffic) {
	cell := &j.traffic[from/j.width*j.bins+to/j.width]
	cell.Messages, cell.Bytes = cell.Messages+t.Messages, cell.Bytes+t.Bytes
}

// Add takes a batch from a process. One that it refuses changes nothing.
func (j *Job) Add(process int, data []byte) error {
	b, err := trace.Decode(data)
	if err == nil {
		err = j.add(process, b)
	}
	if err != nil {
		return fmt.Errorf("the records of process %d cannot be read: %w", process, err)
	}
	return nil
}

func (j *Job) add(process int, b *trace.Batch) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.fits(process, b) {
		return errors.New("they do not fit the job; build mpjrun and the program from one version")
	}
	if j.finished {
		return nil
	}
	p := j.processes[process]
	if j.clocks[b.Clock] == nil {
		j.clocks[b.Clock] = &clock{own: b.Clock == j.ownClock, period: firstPeriod, guess: b.Wall - b.Now - j.wallAhead}
	}
	p.host, p.clock, p.now = b.Host, j.clocks[b.Clock], b.Now
	if b.Profile != nil {
		p.profile = b.Profile
	}
	for _, s := range b.Samples {
		p.clock.add(s)
	}
	for i := range b.Ranks {
		j.addActivity(p, &b.Ranks[i])
	}
	return nil
}

// fits reports whether every index in b is in range.
func (j *Job) fits(process int, b *trace.Batch) bool {
	bins := (len(j.ranks) + j.binWidth - 1) / j.binWidth
	return !slices.ContainsFunc(b.Ranks, func(a trace.Activity) bool {
		return sort.SearchInts(j.starts, a.Rank+1)-1 != process ||
			slices.ContainsFunc(a.Calls, func(c trace.Call) bool { return uint(c.Label) >= uint(len(a.Totals)) }) ||
			slices.ContainsFunc(slices.Concat(a.Traffic, a.Fetched), func(t trace.Traffic) bool { return uint(t.Bin) >= uint(bins) }) ||
			slices.ContainsFunc(a.Sizes, func(c trace.SizeCount) bool { return c.Class >= trace.SizeClasses })
	}) && uint(process) < uint(len(j.processes))
}

func (j *Job) addActivity(p *process, a *trace.Activity) {
	r := &j.ranks[a.Rank]
	if r.process == nil {
		r.process, r.totals, r.regions = p, map[string]*sum{}, map[string]*sum{}
	}
	r.State = a.State
	labels := make([]int32, len(a.Totals))
	for i, t := range a.Totals {
		labels[i] = j.count(r, t.Label, sum{t.Count, t.Time, t.Bytes, t.Busy})
	}
	for i := range a.Calls {
		a.Calls[i].Label = labels[a.Calls[i].Label]
	}
	if len(a.Calls)+len(a.Messages) > 0 {
		r.calls, r.messages = append(r.calls, a.Calls), append(r.messages, a.Messages)
	}
	for _, t := range a.Traffic {
		j.addTraffic(a.Rank, int(t.Bin)*j.binWidth, t)
	}
	for _, t := range a.Fetched {
		j.addTraffic(int(t.Bin)*j.binWidth, a.Rank, t)
	}
	for _, c := range a.Sizes {
		j.sizes[c.Class].Messages += c.Messages
		j.sizes[c.Class].Collectives += c.Collectives
	}
}

// count adds s to the totals, and returns the index of its label.
func (j *Job) count(r *rank, label trace.Label, s sum) int32 {
	if label.Region {
		label = j.countRegion(r, label, s)
	} else {
		if j.comms[label.Comm] == nil && len(j.comms) >= maxNames {
			label.Comm = otherNames
		}
		addTo(r.totals, label.Call, s)
		addTo(j.comms, label.Comm, s)
		addTo(j.places, trace.Label{Call: label.Call, Place: label.Place}, s)
	}
	i, ok := j.labelled[label]
	if !ok {
		i = int32(len(j.labels))
		j.labelled[label], j.labels = i, append(j.labels, label)
	}
	return i
}

// Finish ends the collection, and returns how many ranks were heard from. A call
// or body that had not returned ends with its process's last batch.
func (j *Job) Finish(info Info) (heard int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.finished, j.info = true, info
	for _, process := range info.Admitted {
		j.processes[process].ran = true
	}
	for r := range j.heard {
		heard++
		end := r.process.now
		for i := range r.Open {
			c := &r.Open[i].Call
			c.End = max(end, c.Start+2)
			c.Label = j.count(r, r.Open[i].Name, sum{1, c.End - c.Start, c.Bytes, r.Open[i].Busy})
		}
		if slices.ContainsFunc(r.Open, func(c trace.OpenCall) bool { return !c.Name.Region }) {
			r.Busy += max(end-r.BusySince, 0)
		}
	}
	for _, c := range j.clocks {
		c.settle()
	}
	j.match()
	j.order()
	return heard
}

// Ran counts the processes and the ranks of a finished job, less the newcomers that were never admitted.
func (j *Job) Ran() (processes, ranks int) {
	for i, p := range j.processes {
		if p.ran {
			processes, ranks = processes+1, ranks+j.starts[i+1]-j.starts[i]
		}
	}
	return processes, ranks
}

// heard yields the ranks that sent anything.
func (j *Job) heard(yield func(*rank) bool) {
	for i := range j.ranks {
		if j.ranks[i].process != nil && !yield(&j.ranks[i]) {
			return
		}
	}
}

// eachCall yields the rank's calls and regions, and whether each was still open at the end.
func (r *rank) eachCall(yield func(call *trace.Call, open bool) bool) {
	for _, batch := range r.calls {
		for i := range batch {
			if !yield(&batch[i], false) {
				return
			}
		}
	}
	for i := 0; i < len(r.Open) && yield(&r.Open[i].Call, true); i++ {
	}
}

// end returns when the rank's body returned, or else when it was last heard of.
func (r *rank) end() int64 {
	if r.Ended != 0 {
		return r.Ended
	}
	return max(r.process.now, r.Began)
}

// aligned turns one of the rank's times into mpjrun's.
func (r *rank) aligned(t int64) int64 { return r.process.clock.aligned(t) }

// extent returns the first start and the last end of a body, in mpjrun's time.
func (j *Job) extent() (from, to int64) {
	from, to = 1<<63-1, -1<<63
	for r := range j.heard {
		from, to = min(from, r.aligned(r.Began)), max(to, r.aligned(r.end()))
	}
	return from, to
}

// Cut reports whether the limit on calls ended some rank's timeline early, and how far into the job.
func (j *Job) Cut() (after time.Duration, cut bool) {
	from, _ := j.extent()
	for r := range j.heard {
		if at := time.Duration(r.aligned(r.Cut) - from); r.Cut != 0 && (!cut || at < after) {
			after, cut = at, true
		}
	}
	return after, cut
}
