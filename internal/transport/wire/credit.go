package wire

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/xdev"
)

// credits bound what a process must store for one peer. The receiver sets an
// allowance aside from its budget. An eager message spends its xdev.Cost, which
// comes back once the message has been received.
type credits struct {
	granted   atomic.Uint64 // what this side may spend in all; only the parser stores it
	spent     uint64        // guarded by Link.mu
	allowance atomic.Int64  // what this side has set aside for the peer
	unspent   atomic.Int64  // what the peer may still spend, at most
	owed      atomic.Int64  // freed, but not yet announced
}

// maxAllowance keeps a credit within its 32-bit field.
const maxAllowance = 1 << 30

// firstAllowance is the allowance that every link between founders starts with, unasked: a quarter of
// the budget for all of them together.
func (d *Device) firstAllowance() int { return min(maxAllowance, d.Job().Budget/4/d.Job().Founders) }

func (d *Device) firstAllowanceOf(peer int) int {
	if job := d.Job(); max(peer, job.Process) >= job.Founders {
		return min(maxAllowance, xdev.NewcomerAllowance(job.Budget, job.Founders))
	}
	return d.firstAllowance()
}

// unusedLinks counts the processes that hybdev reaches without this device, and that
// need no allowance: those of this host, if there are several. It is known once the transport is open.
func (d *Device) unusedLinks() (n int) {
	table := d.process.Table()
	for process := range d.Job().Founders {
		if table.Host(process) == table.Host(table.Self()) {
			n++
		}
	}
	if n == 1 {
		return 0
	}
	return n
}

func (c *credits) openAllowance(allowance int) {
	c.granted.Store(uint64(allowance))
	c.allowance.Store(int64(allowance))
	c.unspent.Store(int64(allowance))
}

func (c *credits) spendLocked(cost int) bool {
	if c.spent+uint64(cost) > c.granted.Load() {
		return false
	}
	c.spent += uint64(cost)
	return true
}

// add is an atomic Add, for a counter that one goroutine at a time changes.
func add(counter *atomic.Uint64, n uint32) { spin.Release(counter, counter.Load()+uint64(n)) }

func (c *credits) takeOwed() uint32 {
	if c.owed.Load() == 0 {
		return 0
	}
	owed := c.owed.Swap(0)
	c.unspent.Add(owed)
	return uint32(owed)
}

// Repay implements xdev.Lender. Credit rides on other frames, and goes in one of
// its own only when a quarter of the allowance has gathered.
func (l *Link) Repay(cost int) {
	owed, quarter := l.owed.Add(int64(cost)), l.allowance.Load()/4
	if owed > quarter && owed-int64(cost) <= quarter {
		l.control(header{kind: kindCredit})
	}
}

// repayInBulk charges and repays messages that were never stored, many at a time.
func (l *Link) repayInBulk(cost int) {
	if l.unstored += cost; int64(l.unstored) > l.allowance.Load()/8 {
		l.unspent.Add(int64(-l.unstored))
		l.Repay(l.unstored)
		l.unstored = 0
	}
}

// raiseAllowance answers a peer that ran out of credit for a message of the given cost,
// with a grant that rides on the next frame. Allowances never shrink, so they stop
// growing while half the budget is still there for everything else.
func (l *Link) raiseAllowance(cost int) {
	budget, allowance := l.device.process.Budget(), int(l.allowance.Load())
	grant := min(max(allowance, 2*cost), maxAllowance-allowance, budget.Free()-l.device.Job().Budget/2)
	if grant > 0 && budget.Take(grant) {
		l.allowance.Add(int64(grant))
		l.owed.Add(int64(grant))
	}
}
