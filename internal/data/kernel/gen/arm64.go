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
	"fadd": 0x4E20D400, "fmul": 0x6E20DC00, "fmin": 0x4EA0F400, "fmax": 0x4E20F400, "fcmeq": 0x4E20E400,
}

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
	const nan = 16
	fmt.Fprintf(c, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-32\n", name, signature)
	for i, arg := range []string{"dst", "a", "b", "n"} {
		c.line("MOVD %s+%d(FP), R%d", arg, 8*i, i)
	}
	if l.class == 'F' {
		c.line("MOVD $0x%X, R4", l.quietNaN())
		c.line("VDUP R4, V%d.D2", nan)
	}
	c.WriteString("\nloop:\n")
	c.line("VLD1.P %d(R1), [V0.B16, V1.B16, V2.B16, V3.B16]", block)
	c.line("VLD1.P %d(R2), [V4.B16, V5.B16, V6.B16, V7.B16]", block)
	for x := range 4 {
		y, mask := x+4, x+20
		switch {
		case l.class == 'F':
			c.emit(map[string]string{"Sum": "fadd", "Prod": "fmul", "Min": "fmin", "Max": "fmax"}[l.op], l.bits, x, x, y)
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
	c.line("BHI loop")
	c.line("RET")
}
