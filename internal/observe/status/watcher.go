package status

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/internal/observe/trace"
)

const (
	// leastRest is the shortest time between two inquiries, and between two Jobs.
	leastRest = time.Second
	// restRatio is the ratio of the rest after an inquiry to what that cost the job.
	restRatio = 100
	// rankCost is about what it takes to encode, decode and show one rank, which no process can report.
	rankCost = 30 * time.Microsecond

	maxEvents = 100
)

// A Source is the coordinator of one start of a job. Package control describes its methods.
type Source interface {
	Inquire(binWidth int, limit time.Duration) (answers map[int]*stall.Snapshot, silent int)
	Roster() (starts, dead []int, over bool)
}

// A Watcher follows a job through its restarts. Follow, Place and Note never wait for a Look, and do nothing on nil.
type Watcher struct {
	looking sync.Mutex // held by Look, and guards the next four
	job     *Job
	made    time.Time // job was
	shown   int       // the changes that job has
	heard   hearing

	mu   sync.Mutex // guards told
	told told
}

// told is what the launcher has said.
type told struct {
	Job      // without what the processes and the coordinator know
	source   Source
	founders int // processes
	hosts    map[int]string
	changes  int
}

// A hearing is what the processes of one start have said.
type hearing struct {
	source        Source
	latest, known map[int]*stall.Snapshot // by process: the answers to the last inquiry, and to any
	asked         time.Time
	rest          time.Duration
}

// NewWatcher returns the watcher of a job that has yet to start.
func NewWatcher(command []string, device string) *Watcher {
	return &Watcher{told: told{Job: Job{Version: FormatVersion, Command: command, Device: device, Began: time.Now(), BinWidth: 1}}}
}

func (w *Watcher) tell(change func(*told)) {
	if w != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		change(&w.told)
		w.told.changes++
	}
}

// Follow turns to a start of the job, before that has any newcomer.
func (w *Watcher) Follow(s Source, restarts int) {
	if w != nil {
		starts, _, _ := s.Roster()
		w.tell(func(t *told) {
			t.source, t.founders, t.Restarts, t.hosts = s, len(starts)-1, restarts, map[int]string{}
		})
	}
}

// Place says that count processes, from first on, start on a host.
func (w *Watcher) Place(first, count int, host string) {
	w.tell(func(t *told) {
		for i := range count {
			t.hosts[first+i] = host
		}
	})
}

// Note adds an Event.
func (w *Watcher) Note(text string) {
	w.tell(func(t *told) {
		t.Events = append(t.Events[max(0, len(t.Events)+1-maxEvents):], Event{time.Now(), text})
	})
}

// Look returns the same Job as before unless the processes have had their rest, or the launcher has news.
func (w *Watcher) Look() *Job {
	w.looking.Lock()
	defer w.looking.Unlock()
	if time.Since(w.made) < leastRest {
		return w.job
	}
	w.mu.Lock()
	t := w.told
	t.Events, t.hosts = append([]Event{}, t.Events...), maps.Clone(t.hosts)
	w.mu.Unlock()
	if t.source == nil {
		return &t.Job
	}
	if w.heard.source != t.source {
		w.heard = hearing{source: t.source, known: map[int]*stall.Snapshot{}}
	}
	if time.Since(w.heard.asked) >= w.heard.rest {
		w.heard.inquire(t.hosts)
	} else if t.changes == w.shown {
		return w.job
	}
	w.job, w.made, w.shown = w.heard.job(&t), time.Now(), t.changes
	return w.job
}

func (h *hearing) inquire(hosts map[int]string) {
	starts, _, _ := h.source.Roster()
	ranks := starts[len(starts)-1]
	h.latest, _ = h.source.Inquire(trace.BinWidth(ranks), stall.AnswerTime(ranks))
	// The job stands still for as long as its slowest process, or its busiest host.
	var cost time.Duration
	load := map[string]time.Duration{}
	for process, s := range h.latest {
		if s.Usage == nil { // the program was built from a version that has none
			s.Usage = new(stall.Usage)
		}
		h.known[process] = s
		load[hosts[process]] += s.Usage.Cost / time.Duration(max(s.Usage.CPUs, 1))
		cost = max(cost, s.Usage.Cost, load[hosts[process]])
	}
	if len(h.latest) > 0 {
		cost += time.Duration(ranks) * rankCost
	}
	h.asked, h.rest = time.Now(), max(leastRest, restRatio*cost)
}

func (h *hearing) job(t *told) *Job {
	starts, dead, over := h.source.Roster()
	j := t.Job
	j.Asked, j.Rest, j.Ranks = h.asked, int64(h.rest), make([]Rank, starts[len(starts)-1])
	for process := range len(starts) - 1 {
		p := Process{Process: process, Host: t.hosts[process]}
		if s := h.latest[process]; s != nil {
			p.Memory = s.Usage.Memory
		}
		j.Processes = append(j.Processes, p)
		for number := starts[process]; number < starts[process+1]; number++ {
			r := &j.Ranks[number]
			*r = Rank{Rank: number, Process: process, Newcomer: process >= t.founders, Activity: Activity{State: Starting}}
			if s := h.known[process]; s != nil {
				r.fill(s, number-starts[process])
			}
			if _, isDead := slices.BinarySearch(dead, number); isDead {
				r.become(Dead)
			} else if over {
				r.become(Ended)
			} else if h.latest[process] == nil && h.known[process] != nil {
				r.become(Silent)
			}
		}
	}
	j.BinWidth = trace.BinWidth(len(j.Ranks))
	j.Traffic = h.traffic(len(j.Ranks), j.BinWidth)
	return &j
}

// become gives r a state in which its last call and place no longer hold.
func (r *Rank) become(s State) { r.Activity, r.Doing, r.Callers = Activity{State: s}, "", nil }

// fill takes the rank that has index i in its process.
func (r *Rank) fill(s *stall.Snapshot, i int) {
	if i < len(s.Ranks) {
		doing, w := s.Ranks[i].Doing()
		r.Activity, r.Doing, r.Callers = Activity{Outside, w.Call, w.Place}, doing, w.Callers
		if s.Ranks[i].Returned {
			r.State = Returned
		} else if w.Call != "" {
			r.State = InMPI
		}
	}
	if i < len(s.Usage.Counts) {
		c := s.Usage.Counts[i]
		r.Ran, r.Waited, r.Sent, r.Received = int64(s.Usage.Ran), int64(min(c.Waited, s.Usage.Ran)), Tally(c.Sent), Tally(c.Received)
	}
}

// traffic sums the flows of all processes, and orders them.
func (h *hearing) traffic(ranks, width int) []Flow {
	sums := map[[2]int]Tally{}
	for _, s := range h.known {
		for _, f := range s.Usage.Flows {
			if uint(f.From) < uint(ranks) && uint(f.To) < uint(ranks) {
				ends := [2]int{f.From - f.From%width, f.To - f.To%width}
				sums[ends] = Tally{sums[ends].Messages + f.Messages, sums[ends].Bytes + f.Bytes}
			}
		}
	}
	flows := make([]Flow, 0, len(sums))
	for ends, t := range sums {
		flows = append(flows, Flow{ends[0], ends[1], t})
	}
	slices.SortFunc(flows, func(a, b Flow) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return flows
}
