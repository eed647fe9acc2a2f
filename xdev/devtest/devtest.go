// Package devtest is the conformance suite that every device passes.
//
//	func TestConformance(t *testing.T) {
//		devtest.Run(t, devtest.InProcess(mydev.Open, devtest.OnePerProcess))
//	}
//
// The ranks of a case share nothing but messages, so a Launcher may run them in
// separate OS processes.
package devtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/mpjgo/mpj/xdev"
)

// MaxRanks is the most ranks that a case asks for.
const MaxRanks = 7

// Settings describe the job of one case.
type Settings struct {
	Ranks int
	// Budget and CPUs go into xdev.Job.
	Budget, CPUs int
}

// A Launcher runs body on every rank of a new job, closes the job when all have
// returned, and returns their errors. An error must end the other ranks' calls.
type Launcher func(s Settings, body func(*xdev.Endpoint) error) error

// Run runs every case as a subtest: once with ranks that spin, and once with ranks that yield.
func Run(t *testing.T, launch Launcher) {
	for _, c := range cases {
		for _, ranks := range c.ranks {
			for _, cpus := range []int{MaxRanks, 1} {
				t.Run(fmt.Sprintf("%s/ranks=%d/cpus=%d", c.name, ranks, cpus), func(t *testing.T) {
					err := launch(Settings{Ranks: ranks, Budget: c.budget, CPUs: cpus}, func(e *xdev.Endpoint) error {
						return runRank(e, c.body)
					})
					if err != nil {
						t.Fatal(err)
					}
				})
			}
		}
	}
}

// OnePerProcess places each rank in a process of its own. It returns xdev.Job.Starts.
func OnePerProcess(ranks int) []int {
	starts := make([]int, ranks+1)
	for i := range starts {
		starts[i] = i
	}
	return starts
}

// InProcess returns a Launcher that runs all of a job's processes inside this one.
func InProcess(open xdev.Opener, place func(ranks int) (starts []int)) Launcher {
	return func(s Settings, body func(*xdev.Endpoint) error) error {
		job := xdev.Job{
			ID: uuid.New(), Secret: []byte(rand.Text()), Starts: place(s.Ranks),
			Budget: s.Budget, CPUs: s.CPUs, HostRanks: s.Ranks,
		}
		processes, err := openAll(job, open)
		errs := make([]error, s.Ranks, s.Ranks+1+len(processes))
		if err == nil {
			runAll(processes, body, errs)
		}
		for _, p := range processes {
			if p != nil {
				errs = append(errs, p.Close())
			}
		}
		return errors.Join(append(errs, err)...)
	}
}

func openAll(job xdev.Job, open xdev.Opener) ([]*xdev.Process, error) {
	n := job.Processes()
	processes, errs, cards := make([]*xdev.Process, n), make([]error, n), make([][]byte, n)
	var published, opened sync.WaitGroup
	published.Add(n)
	for i := range n {
		opened.Go(func() {
			publish := sync.OnceFunc(published.Done)
			defer publish()
			job := job
			job.Process = i
			job.Exchange = func(card []byte) ([][]byte, error) {
				cards[i] = card
				publish()
				published.Wait()
				return cards, nil
			}
			processes[i], errs[i] = xdev.Open(&job, open)
		})
	}
	opened.Wait()
	return processes, errors.Join(errs...)
}

func runAll(processes []*xdev.Process, body func(*xdev.Endpoint) error, errs []error) {
	var ranks sync.WaitGroup
	for _, p := range processes {
		for _, e := range p.Endpoints() {
			ranks.Go(func() {
				if errs[e.Rank()] = body(e); errs[e.Rank()] != nil {
					for _, other := range processes {
						other.Fail(fmt.Errorf("%w: rank %d failed", xdev.ErrProcFailed, e.Rank()))
					}
				}
			})
		}
	}
	ranks.Wait()
}
