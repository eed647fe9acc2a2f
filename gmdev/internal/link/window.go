package link

const (
	// firstWindow is 32 Ethernet packets.
	firstWindow = 32 * 1500
	// maxWindow covers 100 Gbit/s at a round trip of 160 µs.
	maxWindow = 2 << 20
	// minCost is about what the smallest packet takes of a socket's buffer.
	minCost = 1024
)

// cost returns how much of the window a packet takes.
func (r *record) cost() int {
	if r.kind == kindPing {
		return 0
	}
	return max(r.size, minCost)
}

// A window bounds what is in flight to one peer. It doubles each round trip
// until a loss, then loses 30% for each round trip with a loss and gains a
// packet for each without.
type window struct {
	used, size int
	threshold  int // where doubling ends
	limit      int
	peak       int    // the most used since nothing was: only a window in use grows
	earned     int    // cost acknowledged towards the next packet of growth
	recovery   uint32 // packets before this number were sent before the last cut
}

func newWindow(limit int, first uint32) window {
	return window{size: firstWindow, threshold: limit, limit: limit, recovery: first}
}

// restart forgets what was learnt of a route, and forgives the losses on it.
func (w *window) restart(next uint32) {
	w.size, w.threshold, w.recovery = firstWindow, w.limit, next
}

func (w *window) open() bool { return w.used < w.size }

func (w *window) take(cost int) {
	if w.used == 0 {
		w.peak = 0
	}
	w.used += cost
	w.peak = max(w.peak, w.used)
}

func (w *window) arrived(cost int, number uint32, packetSize int) {
	w.used -= cost
	if int32(number-w.recovery) < 0 {
		return
	}
	w.recovery = number - 1<<30 // trails behind, so that wrapping never puts it ahead
	switch {
	case w.size >= w.limit || w.size > 2*w.peak:
	case w.size < w.threshold:
		w.size += cost
	default:
		if w.earned += cost; w.earned >= w.size {
			w.earned = 0
			w.size += packetSize
		}
	}
}

func (w *window) lost(cost int, number, next uint32, packetSize int) {
	w.used -= cost
	if int32(number-w.recovery) >= 0 {
		w.size = max(w.size*7/10, 2*packetSize)
		w.threshold, w.earned, w.recovery = w.size, 0, next
	}
}
