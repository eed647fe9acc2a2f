// Package status keeps the state of a running job, for mpjrun -status. A [Watcher] makes
// a [Job] from the snapshots of package stall, and only while somebody looks.
package status

import (
	"cmp"
	"slices"
	"time"
)

// FormatVersion rises when a field of the JSON changes its meaning or goes.
const FormatVersion = 1

// A Job is one look at a job, and never changes. It is also the JSON. Counts begin anew
// at a restart. Ranks and processes that no longer answer keep their last figures.
type Job struct {
	Version  int       `json:"version"`
	Command  []string  `json:"command"`
	Device   string    `json:"device"`
	Began    time.Time `json:"began"`  // mpjrun did
	Asked    time.Time `json:"asked"`  // the processes last were
	Rest     int64     `json:"restNs"` // for which they are then left alone
	Restarts int       `json:"restarts"`
	Events   []Event   `json:"events"` // the latest, oldest first

	Processes []Process `json:"processes"`
	Ranks     []Rank    `json:"ranks"`
	BinWidth  int       `json:"binWidth"` // the ranks at each end of a Flow
	Traffic   []Flow    `json:"traffic"`
}

// An Event is something that mpjrun has told the user of: a death, a replacement, a deadlock or a restart.
type Event struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// A Process holds one or more ranks.
type Process struct {
	Process int    `json:"process"`
	Host    string `json:"host"`
	Memory  int64  `json:"memoryBytes"` // zero unless it has just answered
}

// A Rank is numbered within the job: newcomers follow all earlier ranks.
type Rank struct {
	Rank     int  `json:"rank"`
	Process  int  `json:"process"`
	Newcomer bool `json:"newcomer"`
	Activity
	Doing   string   `json:"doing,omitempty"`   // the call in words, with its peers and tags
	Callers []string `json:"callers,omitempty"` // the places that led to Place

	Ran      int64 `json:"ranNs"`
	Waited   int64 `json:"waitedNs"` // in MPI
	Sent     Tally `json:"sent"`
	Received Tally `json:"received"`
}

// An Activity is what many ranks may have in common.
type Activity struct {
	State State  `json:"state"`
	Call  string `json:"call,omitempty"`
	Place string `json:"place,omitempty"` // file:line
}

// A State is one of the words below.
type State string

// The states of a rank.
const (
	Starting State = "starting" // it has never answered, and may wait for a Grow
	InMPI    State = "in MPI"
	Outside  State = "outside MPI"
	Returned State = "returned"
	Silent   State = "silent" // its process did not answer in time
	Dead     State = "dead"   // the job goes on without it
	Ended    State = "ended"  // with the job
)

// A Tally counts messages, and the bytes of their payloads.
type Tally struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
}

// A Flow is what BinWidth ranks, from From on, have sent to as many from To on.
type Flow struct {
	From int `json:"from"`
	To   int `json:"to"`
	Tally
}

// A Group is the ranks, in order, that share an activity.
type Group struct {
	Activity
	Ranks []int
}

// Groups returns the smallest first, since a rank that differs from the rest is the one to look at.
func (j *Job) Groups() (groups []Group) {
	index := map[Activity]int{}
	for _, r := range j.Ranks {
		i, known := index[r.Activity]
		if !known {
			i, index[r.Activity], groups = len(groups), len(groups), append(groups, Group{Activity: r.Activity})
		}
		groups[i].Ranks = append(groups[i].Ranks, r.Rank)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(len(a.Ranks), len(b.Ranks)) })
	return groups
}

// Census counts the ranks that are dead, and the newcomers.
func (j *Job) Census() (dead, newcomers int) {
	for _, r := range j.Ranks {
		if r.State == Dead {
			dead++
		}
		if r.Newcomer {
			newcomers++
		}
	}
	return dead, newcomers
}
