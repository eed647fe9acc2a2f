package stall

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/mpjgo/mpj/xdev"
)

// Usage is what a process has used so far. Only mpjrun -status asks for it.
type Usage struct {
	Ran    time.Duration
	Memory int64         // in bytes
	Counts []xdev.Counts // as the Snapshot's Ranks
	Flows  []Flow
	Cost   time.Duration // the CPU time that making the Snapshot took
	CPUs   int
}

// A Flow is what the ranks of one bin have sent to those of another. A bin is named by its first rank.
type Flow struct {
	From, To int
	xdev.Tally
}

// snapshotWithUsage leaves alone what the Judge's questions rest on, so that watching a job changes no verdict.
func (m *Monitor) snapshotWithUsage(q Question, asked time.Time) *Snapshot {
	runtime.LockOSThread() // time on the clock would count the turns of ranks that run meanwhile
	defer runtime.UnlockOSThread()
	began := threadTime()
	s := m.survey(q, takeDump(asked).goroutines)
	u := &Usage{Memory: memory(), CPUs: runtime.NumCPU()}
	flows := map[[2]int]xdev.Tally{}
	for _, e := range m.process.Endpoints() {
		u.Counts = append(u.Counts, e.Counts())
		for peer, t := range e.SentTo() {
			ends := [2]int{e.Rank() - e.Rank()%q.BinWidth, peer - peer%q.BinWidth}
			flows[ends] = xdev.Tally{Messages: flows[ends].Messages + t.Messages, Bytes: flows[ends].Bytes + t.Bytes}
		}
	}
	for ends, t := range flows {
		u.Flows = append(u.Flows, Flow{ends[0], ends[1], t})
	}
	u.Ran, u.Cost, s.Usage = time.Since(m.began), threadTime()-began, u
	return s
}

// memory returns the resident size of this process or, on a system that has no /proc, what Go's runtime holds.
func memory() int64 {
	var mapped, resident int64
	statm, _ := os.ReadFile("/proc/self/statm") // if it is missing, the scan fails
	if _, err := fmt.Sscan(string(statm), &mapped, &resident); err == nil {
		return resident * int64(os.Getpagesize())
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.Sys - stats.HeapReleased)
}
