package npy

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/mpi"
)

// A dtype is NumPy's type of an element.
type dtype struct {
	kind    byte // b, i, u, f, c, record, or a key of otherKinds
	size    int
	swapped bool    // its byte order is not this machine's
	unit    string  // of a date or time span, as in "[ns]"
	fields  []field // of a record, in ascending order
}

// record is the kind of a structured array's elements. NumPy has no letter for it.
const record = '{'

// A field is a named part of a record: one element, or an array of them if it has a shape.
type field struct {
	name   string
	offset int
	dtype  dtype
	shape  []int
}

// count returns the number of elements in f, whose size was checked when it was made.
func (f field) count() int {
	n, _ := byteSize(f.shape, 1)
	return n
}

var (
	// nativeOrder is how a header writes this machine's byte order, and otherOrder the reverse.
	nativeOrder = map[uint16]byte{1: '<', 256: '>'}[binary.NativeEndian.Uint16([]byte{1, 0})]
	otherOrder  = '<' + '>' - nativeOrder

	kindNames  = map[byte]string{'i': "int", 'u': "uint", 'f': "float", 'c': "complex"}
	otherKinds = map[byte]string{'S': "byte strings", 'U': "strings", 'M': "dates", 'm': "time spans", 'V': "raw bytes"}
	codeSyntax = regexp.MustCompile(`^(b1|[iu][1248]|f(2|4|8|12|16)|c(8|16|24|32)|[SUV]\d{1,10}|[Mm]8)$`)
	unitSyntax = regexp.MustCompile(`^([Mm]8)(\[\w+\])$`)
	aliases    = aliasTable()
)

// aliasTable maps NumPy's other spellings of a type to its kind and size. C's types are as wide as on this machine.
func aliasTable() map[string]string {
	word := strconv.Itoa(strconv.IntSize / 8)
	long := word
	if runtime.GOOS == "windows" {
		long = "4"
	}
	table := map[string]string{}
	for _, row := range []string{
		"b1 ? bool bool_ bool8",
		"i1 b int8 byte", "i2 h int16 short", "i4 i int32 intc", "i8 q int64 longlong",
		"u1 B uint8 ubyte", "u2 H uint16 ushort", "u4 I uint32 uintc", "u8 Q uint64 ulonglong",
		"i" + long + " l long", "i" + word + " p n int int_ int0 intp",
		"u" + long + " L ulong", "u" + word + " P N uint uint0 uintp",
		"f2 e float16 half", "f4 f float32 single", "f8 d float64 double float float_", "f16 g float128 longdouble longfloat",
		"c8 F complex64 csingle singlecomplex", "c16 D complex128 cdouble cfloat complex complex_", "c32 G complex256 clongdouble clongfloat longcomplex",
	} {
		names := strings.Fields(row)
		for _, name := range names[1:] {
			table[name] = names[0]
		}
	}
	return table
}

// parseCode reads the descr of a type that has no fields, such as "<f8", "<d" or "float64".
func parseCode(descr string) (d dtype, _ error) {
	code := descr
	if code != "" && strings.IndexByte("<>|=", code[0]) >= 0 {
		code = code[1:]
	}
	if usual, ok := aliases[code]; ok {
		code = usual
	} else if m := unitSyntax.FindStringSubmatch(code); m != nil {
		code, d.unit = m[1], m[2]
	}
	switch {
	case strings.HasPrefix(code, "O") || code == "object":
		return d, fmt.Errorf("%w: the file holds pickled Python objects; save an array of numbers", mpi.ErrType)
	case !codeSyntax.MatchString(code):
		return d, fmt.Errorf("%w: the file holds the unknown type %.40q", mpi.ErrType, descr)
	}
	d.kind = code[0]
	size, _ := strconv.ParseInt(code[1:], 10, 64) // 10 digits fit
	if d.kind == 'U' {
		size *= 4
	}
	if size > maxRecord {
		return d, fmt.Errorf("%w: the file's type %q is above %d bytes", mpi.ErrLimit, descr, maxRecord)
	}
	d.size = int(size)
	d.swapped = d.hasOrder() && descr[0] == otherOrder
	return d, nil
}

func (d dtype) hasOrder() bool { return d.size > 1 && d.kind != 'S' && d.kind != 'V' }

// code is the inverse of parseCode, in NumPy's usual spelling.
func (d dtype) code() string {
	order, size := nativeOrder, d.size
	if !d.hasOrder() {
		order = '|'
	} else if d.swapped {
		order = otherOrder
	}
	if d.kind == 'U' {
		size /= 4
	}
	return fmt.Sprintf("%c%c%d%s", order, d.kind, size, d.unit)
}

// descr returns d as a header has it: a Python string, or a list of fields and of the padding between them.
func (d dtype) descr() string {
	if d.kind != record {
		return quote(d.code())
	}
	var entries []string
	end := 0
	padTo := func(offset int) {
		if offset > end {
			entries = append(entries, fmt.Sprintf("('', '|V%d')", offset-end))
		}
	}
	for _, f := range d.fields {
		padTo(f.offset)
		entry := quote(f.name) + ", " + f.dtype.descr()
		if len(f.shape) > 0 {
			entry += ", " + tuple(f.shape)
		}
		entries, end = append(entries, "("+entry+")"), f.offset+f.count()*f.dtype.size
	}
	padTo(d.size)
	return "[" + strings.Join(entries, ", ") + "]"
}

// String names d for a message. A number has the name that NumPy has for it, and Go too if it has the type.
func (d dtype) String() string {
	switch {
	case d.kind == 'b':
		return "bool"
	case d.kind == record:
		return "the records " + d.descr()
	case otherKinds[d.kind] != "":
		return fmt.Sprintf("%s (%q)", otherKinds[d.kind], d.code())
	}
	return fmt.Sprint(kindNames[d.kind], 8*d.size)
}

// is reports whether two types that have no fields differ at most in byte order.
func (d dtype) is(other dtype) bool { return d.kind == other.kind && d.size == other.size }

// part returns the type of each half of a complex number, and any other type itself.
func (d dtype) part() dtype {
	if d.kind == 'c' {
		d.kind, d.size = 'f', d.size/2
	}
	return d
}
