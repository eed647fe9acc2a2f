package link

import "math"

// An ack is a selective acknowledgement: the four newest runs of packet numbers
// that have arrived. Counting down from largest, runs[0] packets arrived,
// runs[1] are missing, runs[2] arrived, and so on. The zero ack holds nothing.
//
// A number is never used again, so holes stay, and old runs fall off the end.
// Forgetting one costs at most a needless retransmission.
type ack struct {
	largest uint32
	runs    [7]uint16
}

// has reports whether the packet with this number is known to have arrived.
func (a *ack) has(number uint32) bool {
	depth := int(int32(a.largest - number))
	if depth < 0 {
		return false
	}
	for i, run := range &a.runs {
		if depth -= int(run); depth < 0 {
			return i%2 == 0
		}
	}
	return false
}

// add records an arrival, and reports whether it opened a new hole.
func (a *ack) add(number uint32) (hole bool) {
	step := int32(number - a.largest)
	switch {
	case a.runs[0] == 0 || step > math.MaxUint16:
		*a = ack{largest: number, runs: [7]uint16{1}}
	case step == 1:
		a.largest = number
		if a.runs[0] == math.MaxUint16 {
			a.runs = [7]uint16{math.MaxUint16}
		} else {
			a.runs[0]++
		}
	case step > 1:
		a.largest = number
		copy(a.runs[2:], a.runs[:])
		a.runs[0], a.runs[1] = 1, uint16(step-1)
		return true
	default:
		a.fill(-int(step))
	}
	return false
}

// fill records a late arrival, depth numbers below the largest.
func (a *ack) fill(depth int) {
	i := 0
	for ; i < len(a.runs) && depth >= int(a.runs[i]); i++ {
		depth -= int(a.runs[i])
	}
	if i%2 == 0 || i == len(a.runs) {
		return
	}
	// Split the hole around the arrival, then join the runs that now touch.
	var split [len(a.runs) + 2]uint16
	copy(split[:], a.runs[:i])
	split[i], split[i+1], split[i+2] = uint16(depth), 1, a.runs[i]-uint16(depth)-1
	copy(split[i+3:], a.runs[i+1:])
	a.runs = [7]uint16{split[0]}
	last := 0
	for j := 1; j < len(split); j += 2 {
		switch missing, arrived := split[j], split[j+1]; {
		case missing == 0 && a.runs[last] <= math.MaxUint16-arrived:
			a.runs[last] += arrived
		case last+2 < len(a.runs):
			a.runs[last+1], a.runs[last+2] = missing, arrived
			last += 2
		default:
			return
		}
	}
}
