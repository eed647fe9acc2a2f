package kernel

import (
	"reflect"

	"github.com/mpjgo/mpj/internal/base/race"
)

//go:generate go run -C gen .

const (
	// block is what one iteration of a vector loop takes, in bytes.
	block = 64
	// stride bounds one call of a vector loop to some tens of microseconds:
	// the scheduler and the collector cannot interrupt assembly.
	stride = 256 << 10
)

// A vectorLoop is an operation in assembly, and the kinds that it serves.
// Its n counts bytes, those of the narrower side in a conversion, and must be a positive multiple of block.
type vectorLoop struct {
	run   func(dst, a, b *byte, n int)
	op    Op
	kinds []reflect.Kind
}

// An instructionSet is a family of vector loops.
type instructionSet struct {
	name    string
	present bool // on this CPU
	loops   []vectorLoop
}

// fastest returns the best kernels for this CPU. The race detector cannot see
// what assembly reads and writes, so a build with it keeps the portable ones.
func fastest() *table {
	for _, set := range instructionSets {
		if set.present && !race.Enabled {
			return set.table()
		}
	}
	return portable()
}

// table returns the portable kernels, sped up by the set's loops where it has one.
func (s instructionSet) table() *table {
	t := portable()
	for _, loop := range s.loops {
		for _, kind := range loop.kinds {
			if tail := t[loop.op][kind]; loop.op < widen {
				t[loop.op][kind] = vectorize(loop.run, tail)
			} else {
				t[loop.op][kind] = vectorizeConversion(loop.run, tail)
			}
		}
	}
	return t
}

// vectorize gives the whole blocks to run, and what is left to tail.
func vectorize(run func(dst, a, b *byte, n int), tail Func) Func {
	return func(dst, a, b []byte) {
		if len(dst) >= block {
			checkLengths(dst, a, b)
			for len(dst) >= block {
				n := runStride(run, dst, a, b)
				dst, a, b = dst[n:], a[n:], b[n:]
			}
		}
		tail(dst, a, b)
	}
}

// vectorizeConversion is vectorize for widen and narrow.
func vectorizeConversion(run func(dst, a, b *byte, n int), tail Func) Func {
	return func(dst, src, _ []byte) {
		short := min(len(dst), len(src))
		if 2*short != max(len(dst), len(src)) {
			panic("kernel: the sides of a conversion differ in length")
		}
		for short >= block {
			n := runStride(run, dst[:short], src, src)
			dst, src, short = dst[len(dst)/short*n:], src[len(src)/short*n:], short-n
		}
		tail(dst, src, nil)
	}
}

// runStride combines up to a stride, and returns how many bytes that was. Its
// prologue is where a pending preemption takes effect, so it must stay a call.
//
//go:noinline
func runStride(run func(dst, a, b *byte, n int), dst, a, b []byte) int {
	n := min(len(dst)&^(block-1), stride)
	run(&dst[0], &a[0], &b[0], n)
	return n
}
