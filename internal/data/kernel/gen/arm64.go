package main

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"
)

// avo knows only x86, and Go's assembler lacks most NEON arithmetic, so these
// loops are text with the arithmetic encoded by hand. The words are the A64
// "three registers of the same type" forms on 128 bits, with the lane size and
// the registers left zero.
var opcodes = map[string]uint32{
	"add": 0x4E208400, "mul": 0x4E209C00,
	"smin": 0x4E206C00, "smax": 0x4E206400, "umin": 0x6E206C00, "umax": 0x6E206400,
	"cmgt": 0x4E203400, "cmhi": 0x6E203400,
	"and": 0x4E201C00, "orr": 0x4EA01C00, "eor": 0x6E201C00, "bit": 0x6EA01C00, "bif": 0x6EE01C00,
	"fadd": 0x4E20D400, "fmul": 0x6E20DC00, "fmin": 0x4EA0F400, "fmax": 0x4E20F400, "fcmeq": 0x4E20E400, "fdiv": 0x6E20FC00,
}

var floatMnemonics = map[string]string{"Sum": "fadd", "Prod": "fmul", "Min": "fmin", "Max": "fmax", "divide": "fdiv", "midpoint": "fadd"}

// These change the lanes' width between 16 and 32 bits, on the lower half of the narrow register.
var conversions = map[string]uint32{"fcvtl": 0x0E217800, "fcvtn": 0x0E216800, "shll": 0x2E613800, "addhn": 0x0E604000}

// The registers that hold constants.
const nan, belowHalf, oneHalf = 16, 17, 18

type neon struct{ bytes.Buffer }

func writeARM64() error {
	set := isa{"neon", slices.DeleteFunc(loops(), func(l loop) bool { return l == loop{"Prod", 'I', 64} })}
	var c neon
	c.WriteString(header + "#include \"textflag.h\"\n")
	for _, l := range set.loops {
		c.function(l.name(set.name), l)
	}
	return write("arm64", c.Bytes(), set)
}

func (c *neon) line(format string, args ...any) { fmt.Fprintf(c, "\t"+format+"\n", args...) }

// emit encodes Vd = Vn mnemonic Vm on lanes of the given width, 0 for a bitwise instruction.
func (c *neon) emit(mnemonic string, width, d, n, m int) {
	size := bits.Len(uint(width / 16)) // 0 to 3 for 8 to 64 bits
	shape := [...]string{"16b", "8h", "4s", "2d"}[size]
	if mnemonic[0] == 'f' {
		size -= 2
	}
	word := opcodes[mnemonic] | uint32(size<<22|m<<16|n<<5|d)
	c.line("WORD $0x%08X // %s v%d.%[6]s, v%[4]d.%[6]s, v%[5]d.%[6]s", word, mnemonic, d, n, m, shape)
}

func (c *neon) function(name string, l loop) {
	fmt.Fprintf(c, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-32\n", name, signature)
	for i, arg := range []string{"dst", "a", "b", "n"} {
		c.line("MOVD %s+%d(FP), R%d", arg, 8*i, i)
	}
	if l.op == "midpoint" {
		c.line("MOVD $0x3F000000, R4")
		c.line("VDUP R4, V%d.S4", oneHalf)
	}
	if l.class == 'B' {
		c.line("MOVD $0x7FFF, R4")
		c.line("VDUP R4, V%d.S4", belowHalf)
	}
	if l.class == 'F' || l.isNarrow() {
		c.line("MOVD $0x%X, R4", l.quietNaN())
		c.line("VDUP R4, V%d.D2", nan)
	}
	c.WriteString("\nloop:\n")
	if l.isNarrow() {
		c.narrowFloats(l)
	} else {
		c.wholeBlock(l)
	}
	c.line("BHI loop")
	c.line("RET")
}

// narrowFloats does 8 elements at a time, as two registers of float32.
func (c *neon) narrowFloats(l loop) {
	convert := func(mnemonic string, upper, d, n, m int) {
		c.line("WORD $0x%08X // %s%s v%d, v%d", conversions[mnemonic]|uint32(upper<<30|m<<16|n<<5|d), mnemonic, []string{"", "2"}[upper], d, n)
	}
	load := func(pointer, first int) {
		c.line("VLD1.P 16(R%d), [V4.B16]", pointer)
		for upper := range 2 {
			convert(map[byte]string{'H': "fcvtl", 'B': "shll"}[l.class], upper, first+upper, 4, 0)
			if l.op == "midpoint" {
				c.emit("fmul", 32, first+upper, first+upper, oneHalf)
			}
		}
	}
	if l.op == "narrow" {
		c.line("VLD1.P 32(R1), [V0.B16, V1.B16]")
	} else {
		load(1, 0)
	}
	mnemonic, computes := floatMnemonics[l.op]
	if computes {
		load(2, 2)
	}
	for x := range 2 {
		const mask, bias, result = 20, 21, 5
		if computes {
			c.emit(mnemonic, 32, x, x, x+2)
		}
		c.emit("fcmeq", 32, mask, x, x)
		c.emit("bif", 0, x, nan, mask)
		switch {
		case l.op == "widen":
		case l.class == 'H':
			convert("fcvtn", x, result, x, 0)
		default: // the last bit that is kept decides a tie
			c.line("VSHL $15, V%d.S4, V%d.S4", x, bias)
			c.line("VUSHR $31, V%d.S4, V%[1]d.S4", bias)
			c.emit("add", 32, bias, bias, belowHalf)
			convert("addhn", x, result, x, bias)
		}
	}
	if l.op == "widen" {
		c.line("VST1.P [V0.B16, V1.B16], 32(R0)")
	} else {
		c.line("VST1.P [V5.B16], 16(R0)")
	}
	c.line("SUBS $16, R3")
}

func (c *neon) wholeBlock(l loop) {
	c.line("VLD1.P %d(R1), [V0.B16, V1.B16, V2.B16, V3.B16]", block)
	c.line("VLD1.P %d(R2), [V4.B16, V5.B16, V6.B16, V7.B16]", block)
	for x := range 4 {
		y, mask := x+4, x+20
		switch {
		case l.class == 'F':
			c.emit(floatMnemonics[l.op], l.bits, x, x, y)
			c.emit("fcmeq", l.bits, mask, x, x)
			c.emit("bif", 0, x, nan, mask)
		case l.class == 'I':
			c.emit(map[string]string{"Sum": "add", "Prod": "mul", "BAnd": "and", "BOr": "orr", "BXor": "eor"}[l.op], l.bits, x, x, y)
		case l.bits == 64: // NEON has no 64-bit minimum or maximum
			c.emit(map[byte]string{'S': "cmgt", 'U': "cmhi"}[l.class], l.bits, mask, x, y)
			c.emit(map[string]string{"Min": "bit", "Max": "bif"}[l.op], 0, x, y, mask)
		default:
			c.emit(string(bytes.ToLower(append([]byte{l.class}, l.op...))), l.bits, x, x, y)
		}
	}
	c.line("VST1.P [V0.B16, V1.B16, V2.B16, V3.B16], %d(R0)", block)
	c.line("SUBS $%d, R3", block)
}
