package kernel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
)

// edges are the 64-bit words on which implementations could differ: zeros,
// infinities, NaNs and subnormals of both widths, and the ends of the integers.
var edges = []uint64{
	0, 1, 1 << 63, 1<<63 - 1, 1<<64 - 1, 0x8080808080808080, 0x7F7F7F7F7F7F7F7F,
	0x3FF0000000000000, 0x7FF0000000000000, 0xFFF0000000000000, 0x7FEFFFFFFFFFFFFF,
	0x7FF8000000000000, 0xFFF8000000000123, 0x7FF0000000000123,
	0x3F800000BF800000, 0x7F800000FF800000, 0xFF8000007F800000, 0x7FC00000FFC00123, 0x7F8001237F7FFFFF,
	0x8000000080000000,
}

// operands returns n bytes twice: every pair of edges, then random bits.
func operands(n int) (a, b []byte) {
	for _, x := range edges {
		for _, y := range edges {
			a, b = binary.NativeEndian.AppendUint64(a, x), binary.NativeEndian.AppendUint64(b, y)
		}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for len(a) < n {
		a, b = binary.NativeEndian.AppendUint64(a, rng.Uint64()), binary.NativeEndian.AppendUint64(b, rng.Uint64())
	}
	return a[:n], b[:n]
}

// compare runs f at the given misalignment, into a third vector and in place on
// either side, and checks the result and the bytes around it.
func compare(t *testing.T, f, reference Func, a, b []byte, shift int) {
	t.Helper()
	n := len(a)
	place := func(data []byte, offset int) (whole, part []byte) {
		whole = bytes.Repeat([]byte{0xA5}, offset+n+block)
		copy(whole[offset:], data)
		return whole, whole[offset : offset+n]
	}
	want, result := place(nil, shift)
	reference(result, a, b)
	_, x := place(a, 3*shift)
	_, y := place(b, 5*shift)
	for _, alias := range []string{"neither", "a", "b"} {
		got, dst := place(nil, shift)
		switch alias {
		case "a":
			copy(dst, a)
			f(dst, dst, y)
		case "b":
			copy(dst, b)
			f(dst, x, dst)
		default:
			f(dst, x, y)
		}
		if !bytes.Equal(got, want) || !bytes.Equal(x, a) || !bytes.Equal(y, b) {
			t.Fatalf("%d bytes at offset %d with dst as %s differ from the portable kernel's", n, shift, alias)
		}
	}
}

func TestVectorLoopsMatchPortable(t *testing.T) {
	reference := portable()
	a, b := operands(stride + 2*block + 16)
	for _, set := range instructionSets {
		t.Run(set.name, func(t *testing.T) {
			if !set.present {
				t.Skipf("this CPU lacks %s", set.name)
			}
			fast := set.table()
			for _, loop := range set.loops {
				if loop.op >= widen { // TestEveryFloat16 has these
					continue
				}
				for _, kind := range loop.kinds {
					t.Run(fmt.Sprint(loop.op, "/", kind), func(t *testing.T) {
						f, ref := fast[loop.op][kind], reference[loop.op][kind]
						for n := 0; n <= 3*block; n += 16 {
							compare(t, f, ref, a[4096:][:n], b[4096:][:n], n/16)
						}
						compare(t, f, ref, a[:8192], b[:8192], 1)
						if kind == reflect.Float64 {
							compare(t, f, ref, a, b, 7)
						}
					})
				}
			}
		})
	}
}

// TestOnARM64 runs this package's other tests in an emulator.
func TestOnARM64(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH == "arm64" {
		t.Skip("qemu-user needs Linux, and an arm64 machine needs no emulator")
	}
	testenv.Long(t)
	qemu := testenv.Program(t, "qemu-aarch64")
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "test", "-count=1", "-v", "-exec", qemu, ".")
	cmd.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS: TestVectorLoopsMatchPortable/NEON ")) {
		t.Fatalf("%v\n%s", err, out)
	}
}

func BenchmarkSumFloat64(b *testing.B) {
	for _, set := range append([]instructionSet{{name: "portable", present: true}}, instructionSets...) {
		if !set.present {
			continue
		}
		f := set.table()[Sum][reflect.Float64]
		for _, n := range []int{8, 256, 8 << 10, 1 << 20} {
			b.Run(fmt.Sprint(set.name, "/", n), func(b *testing.B) {
				dst, x, y := make([]byte, n), bytes.Repeat([]byte{0x40}, n), bytes.Repeat([]byte{0x41}, n)
				b.SetBytes(int64(n))
				for b.Loop() {
					f(dst, x, y)
				}
			})
		}
	}
}
