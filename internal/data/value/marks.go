package value

import "unsafe"

// marks are a set of addresses, with a bit for each place where an object could lie.
// The places are as far apart as the object's size allows, so that neighbours never share a bit.
type marks struct {
	regions map[region]*regionBits
	// Neighbours of one size in a value are mostly neighbours in memory.
	recent [8]recentRegion // by grain
}

type recentRegion struct {
	region region
	bits   *regionBits
}

// A region is regionPlaces places of one spacing. Its low bits are the plan's grain.
type region uint64

const regionPlaces = 1024

type regionBits [regionPlaces / 64]uint64

// of returns the mark of a pointer or a map of the plan p.
func (m *marks) of(p *plan, address unsafe.Pointer) (word *uint64, bit uint64) {
	place := uint64(uintptr(address)) >> p.grain
	recent := &m.recent[int(p.grain)%len(m.recent)]
	if r := region(place&^(regionPlaces-1) | uint64(p.grain)); r != recent.region || recent.bits == nil {
		*recent = recentRegion{r, m.bitsOf(r)}
	}
	return &recent.bits[place%regionPlaces/64], 1 << (place % 64)
}

func (m *marks) bitsOf(r region) *regionBits {
	if m.regions == nil {
		m.regions = map[region]*regionBits{}
	}
	bits := m.regions[r]
	if bits == nil {
		bits = new(regionBits)
		m.regions[r] = bits
	}
	return bits
}

func (m *marks) set(p *plan, address unsafe.Pointer) {
	word, bit := m.of(p, address)
	*word |= bit
}
