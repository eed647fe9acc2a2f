package datatype

import "math/bits"

// A signature summarizes primitives at their offsets. Its hash is the sum of
// primitive·baseᵒᶠᶠˢᵉᵗ modulo a prime. That sum does not depend on how the
// primitives are grouped, and an array's is a geometric series, which takes
// logarithmic time. The hash travels between hosts: it must never change.
type signature struct {
	size     int
	external int // the size in external32
	hash     uint64
	solid    Type // the one primitive that fills all size bytes, or 0
}

const (
	hashPrime = 1<<61 - 1
	hashBase  = 0x1e3779b97f4a7c15
)

func mulMod(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return bits.Rem64(hi, lo, hashPrime)
}

// geometric returns 1 + x + … + xⁿ⁻¹ and xⁿ.
func geometric(x uint64, n int) (sum, power uint64) {
	power = 1
	for bit := bits.Len(uint(n)) - 1; bit >= 0; bit-- {
		sum, power = mulMod(sum, power+1), mulMod(power, power)
		if n>>bit&1 != 0 {
			sum, power = (sum+power)%hashPrime, mulMod(power, x)
		}
	}
	return sum, power
}

// times returns the signature of n copies of s, back to back.
func (s signature) times(n int) signature {
	_, step := geometric(hashBase, s.size)
	sum, _ := geometric(step, n)
	return signature{size: s.size * n, external: s.external * n, hash: mulMod(s.hash, sum), solid: s.solid}
}

// then returns the signature of s followed at once by next.
func (s signature) then(next signature) signature {
	if s.size == 0 {
		return next
	}
	_, shift := geometric(hashBase, s.size)
	if s.solid != next.solid {
		s.solid = 0
	}
	return signature{size: s.size + next.size, external: s.external + next.external, hash: (s.hash + mulMod(next.hash, shift)) % hashPrime, solid: s.solid}
}

func (s signature) typ() Type {
	if s.solid != 0 && s.solid.Size() == s.size {
		return s.solid
	}
	return composite | Type(mulMod(s.hash, hashBase)>>30)<<32 | Type(s.size)
}

// signature returns that of the pieces, packed one after the other.
func (ps *pieces) signature() (s signature) {
	for element, count := range ps.elements {
		s = s.then(element.sig.times(count))
	}
	return s
}

// becomeElement makes l its own element.
func (l *Layout) becomeElement(s signature) { l.element, l.sig, l.elem = l, s, s.typ() }
