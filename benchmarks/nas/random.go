package main

// random is the state of the specified generator, x ← 5¹³·x mod 2⁴⁶.
type random uint64

const (
	epSeed     random = 271828183
	commonSeed random = 314159265

	multiplier = 1220703125
	modulus    = 1 << 46
)

// next returns the next number, between 0 and 1.
func (r *random) next() float64 {
	*r = *r * multiplier % modulus
	return float64(int64(*r)) / modulus
}

// skip returns the state n numbers later, in log n steps. It lets each rank
// start at its own part of the one sequence.
func (r random) skip(n int) random {
	for power := random(multiplier); n > 0; n /= 2 {
		if n%2 == 1 {
			r = r * power % modulus
		}
		power = power * power % modulus
	}
	return r
}
