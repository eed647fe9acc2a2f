package fileio

import (
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

const (
	aggregatorsPerHost = 4
	maxAggregators     = 64
)

// A placement says where a file's ranks are. The ranks of a process share one.
// Processes count as one host if they share memory.
type placement struct {
	aggregators []int // the ranks that access the file for the others, dealt over the hosts
	local       int   // how many of the ranks this process has
	oneHost     bool
}

// LeadsHost reports whether the caller is the lowest rank of c on its host.
func LeadsHost(c *core.Comm) bool {
	table, lowest := c.Owner().Endpoint.Process().Table(), 0
	for table.Host(table.Process(c.Group().Rank(lowest))) != table.Host(table.Self()) {
		lowest++
	}
	return c.Rank() == lowest
}

func place(c *core.Comm) *placement {
	process := c.Owner().Endpoint.Process()
	return xdev.Meet(process, xdev.Meeting{Context: c.ID() + xdev.ServedContext, Key: 1}, func() (*placement, int) {
		p, table, onHost := new(placement), process.Table(), map[int]int{}
		var nth [aggregatorsPerHost][]int // the first rank of every host, the second, and so on
		for rank := range c.Size() {
			in := table.Process(c.Group().Rank(rank))
			host := table.Host(in)
			if in == table.Self() {
				p.local++
			}
			n := onHost[host]
			if onHost[host]++; n < len(nth) {
				nth[n] = append(nth[n], rank)
			}
		}
		for _, ranks := range nth {
			p.aggregators = append(p.aggregators, ranks[:min(len(ranks), maxAggregators-len(p.aggregators))]...)
		}
		p.oneHost = len(onHost) == 1
		return p, p.local
	})
}
