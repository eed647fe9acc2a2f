package kernel

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/base/raw"
)

// A Mean is how Avg is computed for one kind of element: a Sum, and then one division. Where
// that sum could overflow although the mean cannot, it is taken in a wider type.
type Mean struct {
	// Kind is that of the sums, which take Growth times the bytes of the elements.
	Kind   reflect.Kind
	Growth int
	// Widen turns elements into sums. It is nil if they are the same.
	Widen func(sums, elements []byte)
	// Finish turns sums, which it may spoil, into means. Without Widen, the two are one slice.
	Finish func(means, sums []byte)
}

// mostBFloat16s is the count up to which every divisor is a BFloat16.
const mostBFloat16s = 256

// MeanOf returns the Mean of count numbers of a kind. count is at most 1<<24.
func MeanOf(kind reflect.Kind, count int) Mean {
	switch {
	case kind == reflect.Float32, kind == reflect.Complex64:
		return Mean{kind, 1, nil, func(_, sums []byte) { divideBy(reflect.Float32, sums, float32(count)) }}
	case kind == reflect.Float64, kind == reflect.Complex128:
		return Mean{kind, 1, nil, func(_, sums []byte) { divideBy(reflect.Float64, sums, float64(count)) }}
	case kind == half.KindBFloat16 && count <= mostBFloat16s: // it has the range of a float32
		return Mean{kind, 1, nil, func(_, sums []byte) { divideBy(kind, sums, half.NewBFloat16(float32(count))) }}
	case half.Is(kind):
		return Mean{reflect.Float32, 2, func(sums, elements []byte) { Widen(kind, sums, elements) }, func(means, sums []byte) {
			divideBy(reflect.Float32, sums, float32(count))
			Narrow(kind, means, sums)
		}}
	}
	return integerMeans[kind](int64(count))
}

// Midpoint returns the Func that takes the mean of two floats of 16 bits in one pass, or nil for any other kind.
func Midpoint(kind reflect.Kind) Func { return best[midpoint][kind] }

func divideBy[T float | half.BFloat16](kind reflect.Kind, data []byte, divisor T) {
	const piece = 4 << 10
	divisors := slices.Repeat([]T{divisor}, min(len(data), piece)/int(unsafe.Sizeof(divisor)))
	for all := raw.Bytes(divisors); len(data) > 0; {
		n := min(len(data), piece)
		best[divide][kind](data[:n], data[:n], all[:n])
		data = data[n:]
	}
}

var integerMeans = [...]func(count int64) Mean{
	reflect.Int8: shortMean[int8], reflect.Int16: shortMean[int16], reflect.Int32: shortMean[int32],
	reflect.Uint8: shortMean[uint8], reflect.Uint16: shortMean[uint16], reflect.Uint32: shortMean[uint32],
	reflect.Int: longMean[int], reflect.Int64: longMean[int64],
	reflect.Uint: longMean[uint], reflect.Uint64: longMean[uint64], reflect.Uintptr: longMean[uintptr],
}

// shortMean sums in int64. Like longMean it truncates, as Go's division does.
func shortMean[T integer](count int64) Mean {
	return Mean{reflect.Int64, 8 / int(unsafe.Sizeof(T(0))), func(sums, elements []byte) {
		wide := raw.Slice[int64](sums)
		for i, v := range raw.Slice[T](elements) {
			wide[i] = int64(v)
		}
	}, func(means, sums []byte) {
		narrowed := raw.Slice[T](means)
		for i, sum := range raw.Slice[int64](sums) {
			narrowed[i] = T(sum / count)
		}
	}}
}

// longMean sums the upper and the lower 32 bits apart, and divides them as two digits.
func longMean[T integer](count int64) Mean {
	return Mean{reflect.Int64, 16 / int(unsafe.Sizeof(T(0))), func(sums, elements []byte) {
		wide := raw.Slice[[2]int64](sums)
		for i, v := range raw.Slice[T](elements) {
			if wide[i] = [2]int64{int64(uint64(v) >> 32), int64(uint32(v))}; v < 0 {
				wide[i][0] = int64(v) >> 32
			}
		}
	}, func(means, sums []byte) {
		narrowed := raw.Slice[T](means)
		for i, sum := range raw.Slice[[2]int64](sums) {
			upper, lower := sum[0]+sum[1]>>32, sum[1]&(1<<32-1)
			rest := upper%count<<32 + lower
			if upper < 0 && rest > 0 { // so that both digits are rounded toward zero
				upper, rest = upper+count, rest-count<<32
			}
			narrowed[i] = T(upper/count<<32 + rest/count)
		}
	}}
}
