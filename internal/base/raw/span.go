package raw

import "unsafe"

// A Span is the bytes of a slice in two words, which a chain of calls passes down in fewer instructions.
type Span struct {
	Start Place
	Len   int
}

// A Place is the start of some bytes. It keeps them from the collector.
type Place struct{ p unsafe.Pointer }

// SpanOf returns the memory of s.
func SpanOf[T any](s []T) Span {
	var elem T
	return Span{Place{unsafe.Pointer(unsafe.SliceData(s))}, len(s) * int(unsafe.Sizeof(elem))}
}

// Meets reports whether s and t share a byte.
func (s Span) Meets(t Span) bool {
	a, b := uintptr(s.Start.p), uintptr(t.Start.p)
	return a < b+uintptr(t.Len) && b < a+uintptr(s.Len) && s.Len > 0 && t.Len > 0
}

// Offset returns where in s the bytes b are, and whether they all are. An empty b is at 0.
func (s Span) Offset(b []byte) (int, bool) {
	if len(b) == 0 {
		return 0, true
	}
	at := Address(b) - uintptr(s.Start.p)
	return int(at), at < uintptr(s.Len) && len(b) <= s.Len-int(at)
}

// Bytes returns the first n bytes at p, which the caller knows to be there.
func (p Place) Bytes(n int) []byte { return unsafe.Slice((*byte)(p.p), n) }

// MaxShort is the longest result of Short.
const MaxShort = 4 << 10

// Short is Bytes from an offset on, in fewer instructions. p is not the zero Place.
func (p Place) Short(offset, n int) []byte { return (*[MaxShort]byte)(unsafe.Add(p.p, offset))[:n:n] }
