package rma

import (
	"errors"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

// A testComm is the collectives of ranks that all run in the test's process, and that each lead their own xdev.Process.
type testComm struct {
	Comm // for the signals, which these tests do not use
	size int

	mu    sync.Mutex // guards round
	round *round
}

type round struct {
	values  []int64
	arrived int
	done    chan struct{}
}

func (c *testComm) Barrier() error { return c.Greatest(nil) }

func (c *testComm) AllOrNone(_ Part, own error) error { return errors.Join(own, c.Barrier()) }

func (c *testComm) Among(work func(Comm) error) error { return work(c) }

func (c *testComm) Greatest(values []int64) error {
	c.mu.Lock()
	if c.round == nil {
		c.round = &round{values: append([]int64(nil), values...), done: make(chan struct{})}
	}
	r := c.round
	for i, v := range values {
		r.values[i] = max(r.values[i], v)
	}
	if r.arrived++; r.arrived == c.size {
		c.round = nil
		close(r.done)
	}
	c.mu.Unlock()
	<-r.done
	copy(values, r.values)
	return nil
}

// run runs body on ranks that have an xdev.Process each. A body that fails must not leave another in a collective.
func run(t *testing.T, open xdev.Opener, ranks int, body func(Member) error) {
	t.Helper()
	comm := &testComm{size: ranks}
	err := devtest.InProcess(open, devtest.OnePerProcess)(devtest.Settings{Ranks: ranks}, func(e *xdev.Endpoint) error {
		return body(Member{Comm: comm, Endpoint: e, Group: topo.Range(ranks), Rank: e.Rank()})
	})
	if err != nil {
		t.Fatal(err)
	}
}
