package datatype

import "github.com/mpjgo/mpj/internal/base/raw"

// Copy copies n bytes from src to dst, each with its layout, in one pass. The
// offsets count bytes of packed data, and may fall inside an element. A nil
// layout is contiguous; otherwise its instances repeat at its extent. A byte
// that dstLayout names twice gets either value.
//
// Copy allocates nothing, and calls on disjoint ranges may run concurrently. It
// never reaches outside the slices: like a slice expression, it panics instead,
// which [Check] rules out beforehand.
func Copy(dst []byte, dstLayout *Layout, dstOffset int, src []byte, srcLayout *Layout, srcOffset, n int) {
	switch {
	case n == 0:
	case (dstLayout == nil || dstLayout.dense) && (srcLayout == nil || srcLayout.dense):
		raw.Copy(dst[dstOffset:][:n:len(dst)-dstOffset], src[srcOffset:][:n:len(src)-srcOffset])
	default:
		copyLayouts(dst, dstLayout, dstOffset, src, srcLayout, srcOffset, n)
	}
}

func copyLayouts(dst []byte, dstLayout *Layout, dstOffset int, src []byte, srcLayout *Layout, srcOffset, n int) {
	var d, s cursor
	d.start(dstLayout, dstOffset)
	s.start(srcLayout, srcOffset)
	for n > 0 {
		if d.count == 0 {
			d.next()
		}
		if s.count == 0 {
			s.next()
		}
		if d.atRuns() || s.atRuns() {
			if done := copyTable(dst, &d, src, &s, n); done > 0 {
				n -= done
				continue
			}
		}
		size := min(d.block-d.skip, s.block-s.skip, n)
		blocks := 1
		switch to, from := d.at+d.skip, s.at+s.skip; {
		case size == d.block && size == s.block:
			blocks = min(d.blocksIn(n), s.count)
			copyBlocks(dst, to, d.stride, src, from, s.stride, size, blocks)
			d.passBlocks(blocks)
			s.passBlocks(blocks)
		case size == s.block:
			blocks = s.blocksIn(min(d.block-d.skip, n))
			copyBlocks(dst, to, size, src, from, s.stride, size, blocks)
			d.passBytes(blocks * size)
			s.passBlocks(blocks)
		case size == d.block:
			blocks = d.blocksIn(min(s.block-s.skip, n))
			copyBlocks(dst, to, d.stride, src, from, size, size, blocks)
			d.passBlocks(blocks)
			s.passBytes(blocks * size)
		default:
			copyBlocks(dst, to, 0, src, from, 0, size, 1)
			d.passBytes(size)
			s.passBytes(size)
		}
		n -= blocks * size
	}
}
