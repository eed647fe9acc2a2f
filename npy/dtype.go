package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/mpjgo/mpj/mpi"
)

// A dtype is NumPy's type of an element.
type dtype struct {
	kind    byte // b, i, u, f or c
	size    int
	swapped bool // its byte order is not this machine's
}

var (
	float16 = dtype{kind: 'f', size: 2}
	// nativeOrder is how a header writes this machine's byte order.
	nativeOrder = map[uint16]byte{1: '<', 256: '>'}[binary.NativeEndian.Uint16([]byte{1, 0})]
	kindNames   = map[byte]string{'i': "int", 'u': "uint", 'f': "float", 'c': "complex"}
	otherKinds  = map[string]string{"S": "byte strings", "U": "strings", "M": "dates", "m": "time spans", "V": "raw records"}
	descrSyntax = regexp.MustCompile(`^([<>|=]?)([A-Za-z])(\d{0,9})`)
)

func dtypeOf[T any]() (dtype, error) {
	t := reflect.TypeFor[T]()
	d := dtype{size: int(t.Size())}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		d.kind = 'b'
	case zero.CanInt():
		d.kind = 'i'
	case zero.CanUint():
		d.kind = 'u'
	case zero.CanFloat():
		d.kind = 'f'
	case zero.CanComplex():
		d.kind = 'c'
	default:
		return d, fmt.Errorf("%w: the elements are %v; use a slice of booleans or numbers", mpi.ErrType, t)
	}
	return d, nil
}

// parseDescr reads a header's descr, such as "<f8".
func parseDescr(descr string) (dtype, error) {
	m := descrSyntax.FindStringSubmatch(descr)
	switch {
	case m != nil && m[2] == "O":
		return dtype{}, fmt.Errorf("%w: the file holds pickled Python objects; save an array of numbers", mpi.ErrType)
	case m != nil && otherKinds[m[2]] != "":
		return dtype{}, fmt.Errorf("%w: the file holds %s (%.40q); save an array of numbers", mpi.ErrType, otherKinds[m[2]], descr)
	case m != nil && m[0] == descr:
		size, _ := strconv.Atoi(m[3]) // 0 if there are no digits
		d := dtype{kind: m[2][0], size: size}
		d.swapped = size > 1 && (m[1] == "<" || m[1] == ">") && m[1][0] != nativeOrder
		if size > 0 && (kindNames[d.kind] != "" || d.kind == 'b' && size == 1) {
			return d, nil
		}
	}
	return dtype{}, fmt.Errorf("%w: the file holds the unknown type %.40q", mpi.ErrType, descr)
}

// descr is the inverse of parseDescr, in this machine's byte order.
func (d dtype) descr() string {
	order := nativeOrder
	if d.size == 1 {
		order = '|'
	}
	return fmt.Sprintf("%c%c%d", order, d.kind, d.size)
}

// String returns the name that NumPy has for d, and Go too if it has the type.
func (d dtype) String() string {
	if d.kind == 'b' {
		return "bool"
	}
	return fmt.Sprint(kindNames[d.kind], 8*int64(d.size))
}

func (d dtype) is(other dtype) bool { return d.kind == other.kind && d.size == other.size }

// loadsAs returns an error unless a slice of want can take a file of d.
func (d dtype) loadsAs(want dtype) error {
	remedy := "load it into a slice of that type"
	switch {
	case d.is(want) || d.is(float16) && want.is(dtype{kind: 'f', size: 4}):
		return nil
	case d.is(float16):
		remedy = "load it into a slice of float32"
	case d.size > 16 || d.size > 8 && d.kind != 'c':
		remedy = "Go has no such type, so convert it with NumPy's astype"
	}
	return fmt.Errorf("%w: the file holds %v, and the slice has %v; %s", mpi.ErrType, d, want, remedy)
}

// swap reverses the bytes of each number in data, if d is in the other byte order.
func (d dtype) swap(data []byte) {
	size := d.size
	if d.kind == 'c' {
		size /= 2
	}
	for ; d.swapped && len(data) > 0; data = data[size:] {
		slices.Reverse(data[:size])
	}
}

// widen returns the float32 that equals an IEEE 754 half.
func widen(half uint16) float32 {
	sign, exponent, fraction := uint32(half>>15)<<31, uint32(half>>10&31), uint32(half&1023)
	switch exponent {
	case 0:
		return math.Float32frombits(sign | math.Float32bits(float32(fraction)/(1<<24)))
	case 31:
		return math.Float32frombits(sign | 255<<23 | fraction<<13)
	}
	return math.Float32frombits(sign | (exponent-15+127)<<23 | fraction<<13)
}
