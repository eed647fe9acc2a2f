package mpjbuf

import (
	"math/bits"
	"reflect"
)

// A signature summarizes primitives at their offsets. Its hash is the sum of
// primitive·baseᵒᶠᶠˢᵉᵗ modulo a prime. That sum does not depend on how the
// primitives are grouped, and an array's is a geometric series, which takes
// logarithmic time. The hash travels between hosts: it must never change.
type signature struct {
	size  int
	hash  uint64
	solid Type // the one primitive that fills all size bytes, or 0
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
	return signature{size: s.size * n, hash: mulMod(s.hash, sum), solid: s.solid}
}

// then returns the signature of s followed at once by next.
func (s signature) then(next signature) signature {
	if s.size == 0 {
		return next
	}
	if next.size == 0 {
		return s
	}
	_, shift := geometric(hashBase, s.size)
	if s.solid != next.solid {
		s.solid = 0
	}
	return signature{size: s.size + next.size, hash: (s.hash + mulMod(next.hash, shift)) % hashPrime, solid: s.solid}
}

// padded returns the signature of s followed by padding, up to size bytes.
func (s signature) padded(size int) signature { return s.then(signature{size: size - s.size}) }

func (s signature) typ() Type {
	if s.solid != 0 && s.solid.Size() == s.size {
		return s.solid
	}
	return composite | Type(mulMod(s.hash, hashBase)>>30)<<32 | Type(s.size)
}

// signatureOf takes a type without pointers.
func signatureOf(t reflect.Type) signature {
	if t.Size() == 0 {
		return signature{}
	}
	switch t.Kind() {
	case reflect.Array:
		return signatureOf(t.Elem()).times(t.Len())
	case reflect.Struct:
		var s signature
		for f := range t.Fields() {
			s = s.padded(int(f.Offset)).then(signatureOf(f.Type))
		}
		return s.padded(int(t.Size()))
	}
	p := primitiveOf(t)
	return signature{size: p.Size(), hash: uint64(p), solid: p}
}
