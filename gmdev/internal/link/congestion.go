package link

const (
	// firstFlight is 32 Ethernet packets.
	firstFlight = 32 * 1500
	// maxFlight covers 100 Gbit/s at a round trip of 160 µs.
	maxFlight = 2 << 20
	// minCost is about what the smallest packet takes of a socket's buffer.
	minCost = 1024
)

// cost returns what a packet counts for against the congestion limit.
func (r *record) cost() int {
	if r.kind == kindPing {
		return 0
	}
	return max(r.size, minCost)
}

// congestion bounds the bytes in flight to one peer, as TCP's cwnd does. The size doubles each round trip
// until a loss, then loses 30% for each round trip with a loss and gains a
// packet for each without.
type congestion struct {
	used, size int
	threshold  int // where doubling ends
	limit      int
	peak       int    // the most used since nothing was: size grows only while it is used
	earned     int    // cost acknowledged towards the next packet of growth
	recovery   uint32 // packets before this number were sent before the last cut
}

func newCongestion(limit int, first uint32) congestion {
	return congestion{size: firstFlight, threshold: limit, limit: limit, recovery: first}
}

// restart forgets what was learnt of a route, and forgives the losses on it.
func (c *congestion) restart(next uint32) {
	c.size, c.threshold, c.recovery = firstFlight, c.limit, next
}

func (c *congestion) open() bool { return c.used < c.size }

func (c *congestion) take(cost int) {
	if c.used == 0 {
		c.peak = 0
	}
	c.used += cost
	c.peak = max(c.peak, c.used)
}

func (c *congestion) arrived(cost int, number uint32, packetSize int) {
	c.used -= cost
	if int32(number-c.recovery) < 0 {
		return
	}
	c.recovery = number - 1<<30 // trails behind, so that wrapping never puts it ahead
	switch {
	case c.size >= c.limit || c.size > 2*c.peak:
	case c.size < c.threshold:
		c.size += cost
	default:
		if c.earned += cost; c.earned >= c.size {
			c.earned = 0
			c.size += packetSize
		}
	}
}

func (c *congestion) lost(cost int, number, next uint32, packetSize int) {
	c.used -= cost
	if int32(number-c.recovery) >= 0 {
		c.size = max(c.size*7/10, 2*packetSize)
		c.threshold, c.earned, c.recovery = c.size, 0, next
	}
}
