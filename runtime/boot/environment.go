package boot

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/mpjgo/mpj/internal/observe/trace"
	"github.com/mpjgo/mpj/runtime/settings"
)

// An environment reads a launcher's variables. It keeps the first error.
type environment struct{ err error }

// number returns the value of a variable that has to be set.
func (e *environment) number(name string, low, high int) int {
	text := os.Getenv(name)
	n, err := strconv.Atoi(text)
	if e.err == nil && (err != nil || n < low || n > high) {
		e.err = fmt.Errorf("%s must be a whole number from %d to %d, not %q", name, low, high, text)
	}
	return n
}

// A part is this process's place in a job that it joins, and its settings. NP is its number of ranks.
type part struct {
	settings.Job
	index, count int
	Recording    *trace.Settings // of mpjrun, under an MPI library's launcher
}

// readPart takes the settings from the environment.
func readPart(index, count int) (part, error) {
	s := settings.Defaults()
	s.Source, s.NP = settings.FromVariables, 1
	err := cmp.Or(s.ReadVariables(), s.Complete())
	if err == nil && s.Processes(s.NP*count, count) != count {
		err = fmt.Errorf("%s cannot run %d processes of %d ranks: set MPJ_DEV=hybdev", s.Device, count, s.NP)
	}
	return part{Job: s.Job, index: index, count: count}, err
}

func (p part) joinTimeout() time.Duration { return cmp.Or(p.JoinTimeout, settings.DefaultJoinTimeout) }

// reportsFailure says whether this process prints the job's failure, where all share one output.
func (p part) reportsFailure(m *member) bool {
	return p.index == 0 || p.index == 1 && m.lostCoordinator.Load()
}
