package main

import (
	"bytes"
	"slices"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86 emits loops for vectors of one size: 32 bytes for AVX2, 64 for AVX-512.
type x86 struct {
	*build.Context
	size int
}

func writeAMD64() error {
	ctx := build.NewContext()
	avx2 := isa{"avx2", slices.DeleteFunc(loops(), func(l loop) bool {
		return l == loop{"Prod", 'I', 8} || l == loop{"Prod", 'I', 64}
	})}
	avx512 := isa{"avx512", slices.DeleteFunc(loops(), func(l loop) bool { return l == loop{"Prod", 'I', 8} })}
	for _, l := range avx2.loops {
		x86{ctx, 32}.function(l.name(avx2.name), l)
	}
	for _, l := range avx512.loops {
		x86{ctx, 64}.function(l.name(avx512.name), l)
	}
	file, err := ctx.Result()
	if err != nil {
		return err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return err
	}
	asm, err := printer.NewGoAsm(printer.Config{Name: "avo"}).Print(file)
	if err != nil {
		return err
	}
	return write("amd64", append(bytes.TrimSpace(asm), '\n'), avx2, avx512)
}

func (c x86) vector() reg.VecVirtual {
	if c.size == 64 {
		return c.ZMM()
	}
	return c.YMM()
}

func (c x86) function(name string, l loop) {
	c.Function(name)
	c.Attributes(attr.NOSPLIT)
	c.SignatureExpr("func" + signature)
	arg := func(name string) reg.Register { return c.Load(c.Param(name), c.GP64()) }
	dst, a, b, n := arg("dst"), arg("a"), arg("b"), arg("n")
	var nan, belowHalf, oneHalf reg.VecVirtual
	if l.op == "midpoint" {
		oneHalf = c.constant(0x3F0000003F000000)
	}
	if l.class == 'F' || l.isNarrow() {
		nan = c.constant(l.quietNaN())
	}
	if l.class == 'B' && l.op != "widen" {
		belowHalf = c.constant(0x00007FFF00007FFF)
	}
	i := c.GP64()
	c.XORQ(i, i)
	c.Label("loop")
	for offset := 0; offset < block && l.isNarrow(); offset += c.size / 2 {
		c.narrowFloats(l, dst, a, b, operand.Mem{Index: i, Scale: 1, Disp: offset}, nan, belowHalf, oneHalf)
	}
	for offset := 0; offset < block && !l.isNarrow(); offset += c.size {
		at := func(base reg.Register) operand.Mem { return operand.Mem{Base: base, Index: i, Scale: 1, Disp: offset} }
		x, y, r := c.vector(), c.vector(), c.vector()
		c.VMOVUPS(at(a), x)
		c.VMOVUPS(at(b), y)
		if l.class == 'F' {
			c.floats(l, x, y, r, nan)
		} else {
			c.integers(l, x, y, r)
		}
		c.VMOVUPS(r, at(dst))
	}
	c.ADDQ(operand.U8(block), i)
	c.CMPQ(i, n)
	c.JB(operand.LabelRef("loop"))
	c.VZEROUPPER()
	c.RET()
}

func (c x86) constant(value uint64) reg.VecVirtual {
	bits, v := c.GP64(), c.vector()
	c.MOVQ(operand.U64(value), bits)
	c.VMOVQ(bits, v.AsX())
	c.VPBROADCASTQ(v.AsX(), v)
	return v
}

// narrowFloats does one vector's worth of float32s, whose 16-bit forms are at a place in each operand.
func (c x86) narrowFloats(l loop, dst, a, b reg.Register, place operand.Mem, nan, belowHalf, oneHalf reg.VecVirtual) {
	at := func(base reg.Register, scale int) operand.Mem {
		return operand.Mem{Base: base, Index: place.Index, Scale: uint8(scale), Disp: place.Disp * scale}
	}
	load := func(base reg.Register) reg.VecVirtual {
		v := c.vector()
		switch {
		case l.op == "narrow":
			c.VMOVUPS(at(base, 2), v)
		case l.class == 'H':
			c.VCVTPH2PS(at(base, 1), v)
		default:
			c.VPMOVZXWD(at(base, 1), v)
			c.VPSLLD(operand.U8(16), v, v)
		}
		if l.op == "midpoint" {
			c.VMULPS(oneHalf, v, v)
		}
		return v
	}
	r := load(a)
	if x := r; l.op == "widen" || l.op == "narrow" {
		c.floats(l, x, x, r, nan)
	} else {
		r = c.vector()
		c.floats(l, x, load(b), r, nan)
	}
	if l.op == "widen" {
		c.VMOVUPS(r, at(dst, 2))
		return
	}
	if l.class == 'H' {
		const nearestEven = operand.U8(0)
		c.VCVTPS2PH(nearestEven, r, at(dst, 1))
		return
	}
	odd := c.vector() // the last bit that is kept, which decides a tie
	c.VPSLLD(operand.U8(15), r, odd)
	c.VPSRLD(operand.U8(31), odd, odd)
	c.VPADDD(belowHalf, r, r)
	c.VPADDD(odd, r, r)
	c.VPSRLD(operand.U8(16), r, r)
	if c.size == 64 {
		c.VPMOVDW(r, at(dst, 1))
		return
	}
	upper := c.XMM()
	c.VEXTRACTI128(operand.U8(1), r, upper)
	c.VPACKUSDW(upper, r.AsX(), upper)
	c.VMOVUPS(upper, at(dst, 1))
}

type instruction = func(...operand.Op)

func (c x86) floats(l loop, x, y, r, nan operand.Op) {
	add, mul, least, most, compare, blend := c.VADDPS, c.VMULPS, c.VMINPS, c.VMAXPS, c.VCMPPS, c.VBLENDVPS
	divide, blendMasked := c.VDIVPS, c.VBLENDMPS
	if l.bits == 64 {
		add, mul, least, most, compare, blend = c.VADDPD, c.VMULPD, c.VMINPD, c.VMAXPD, c.VCMPPD, c.VBLENDVPD
		divide, blendMasked = c.VDIVPD, c.VBLENDMPD
	}
	// Given two zeros, VMIN and VMAX return the second. Taking both orders and
	// merging the sign bits puts -0 below +0.
	bothOrders := func(pick, merge instruction) {
		other := c.vector()
		pick(x, y, r)
		pick(y, x, other)
		merge(other, r, r)
	}
	switch l.op {
	case "Sum", "midpoint":
		add(x, y, r)
		x, y = r, r
	case "Prod":
		mul(x, y, r)
		x, y = r, r
	case "divide":
		divide(y, x, r)
		x, y = r, r
	case "Min":
		bothOrders(least, c.VORPS)
	case "Max":
		bothOrders(most, c.VANDPS)
	}
	// The result is NaN where x or y now is.
	const unordered = operand.U8(3)
	if c.size == 64 {
		mask := c.K()
		compare(unordered, x, y, mask)
		blendMasked(nan, r, mask, r)
		return
	}
	mask := c.vector()
	compare(unordered, x, y, mask)
	blend(mask, nan, r, r)
}

func (c x86) integers(l loop, x, y, r operand.Op) {
	if c.size == 32 && l.bits == 64 && l.class != 'I' {
		c.compareAndBlend(l, x, y, r)
		return
	}
	map[loop]instruction{
		{"Sum", 'I', 8}: c.VPADDB, {"Sum", 'I', 16}: c.VPADDW, {"Sum", 'I', 32}: c.VPADDD, {"Sum", 'I', 64}: c.VPADDQ,
		{"Prod", 'I', 16}: c.VPMULLW, {"Prod", 'I', 32}: c.VPMULLD, {"Prod", 'I', 64}: c.VPMULLQ,
		{"Min", 'S', 8}: c.VPMINSB, {"Min", 'S', 16}: c.VPMINSW, {"Min", 'S', 32}: c.VPMINSD, {"Min", 'S', 64}: c.VPMINSQ,
		{"Min", 'U', 8}: c.VPMINUB, {"Min", 'U', 16}: c.VPMINUW, {"Min", 'U', 32}: c.VPMINUD, {"Min", 'U', 64}: c.VPMINUQ,
		{"Max", 'S', 8}: c.VPMAXSB, {"Max", 'S', 16}: c.VPMAXSW, {"Max", 'S', 32}: c.VPMAXSD, {"Max", 'S', 64}: c.VPMAXSQ,
		{"Max", 'U', 8}: c.VPMAXUB, {"Max", 'U', 16}: c.VPMAXUW, {"Max", 'U', 32}: c.VPMAXUD, {"Max", 'U', 64}: c.VPMAXUQ,
		{"BAnd", 'I', 0}: c.VANDPS, {"BOr", 'I', 0}: c.VORPS, {"BXor", 'I', 0}: c.VXORPS,
	}[l](x, y, r)
}

// compareAndBlend stands in for the 64-bit minimum and maximum that AVX2 lacks.
func (c x86) compareAndBlend(l loop, x, y, r operand.Op) {
	greater := c.vector() // x > y, in the sign bit
	c.VPCMPGTQ(y, x, greater)
	if l.class == 'U' {
		// The unsigned order is the reverse of the signed one where the signs differ.
		c.VPXOR(x, greater, greater)
		c.VPXOR(y, greater, greater)
	}
	if l.op == "Min" {
		x, y = y, x
	}
	c.VBLENDVPD(greater, x, y, r)
}
