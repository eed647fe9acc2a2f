package launch

import (
	"context"
	"sync"
)

// A poolCounter adds up the ranks of hosts that share their CPUs, as containers do.
type poolCounter struct {
	complete chan struct{} // closed once every host is counted

	mu      sync.Mutex     // guards the rest
	ranks   map[string]int // by hosts.Pool
	missing int
}

func newPoolCounter(hosts int) *poolCounter {
	return &poolCounter{complete: make(chan struct{}), ranks: map[string]int{}, missing: hosts}
}

// count enters one host's ranks, waits for the other hosts or the end of ctx,
// and returns the ranks in its pool.
func (c *poolCounter) count(ctx context.Context, pool string, ranks int) int {
	c.mu.Lock()
	c.ranks[pool] += ranks
	if c.missing--; c.missing == 0 {
		close(c.complete)
	}
	c.mu.Unlock()
	select {
	case <-c.complete:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ranks[pool]
}
