package datatype

import "slices"

// Index lists and arrays of structs compile to lists of short runs, where moving
// the cursors for every run would cost several times the copy. This file takes
// such a list in one loop, and many copies of it a field at a time.

// tableRows is how many copies of a list are taken together: few enough to stay
// in the cache from one field to the next.
const tableRows = 128

// A table is what lies ahead of a cursor: rows copies of runs, stride apart.
// Without runs it is contiguous.
type table struct {
	runs                 []span
	origin, rows, stride int
	room                 int   // packed bytes that may be taken, if contiguous
	list                 *node // whose runs these are
}

// atRuns reports whether c is at the start of a part in a list of runs.
func (c *cursor) atRuns() bool {
	return c.depth > 0 && c.skip == 0 && c.frame(1).node.isList() && c.frame(1).node.parts == nil
}

func (c *cursor) table(t *table, n int) {
	t.rows, t.room = tableRows, n
	if !c.atRuns() {
		t.origin, t.room = c.at+c.skip, min(n, c.block-c.skip)
		return
	}
	f := c.frame(1)
	t.runs, t.origin, t.list, t.rows = f.node.spans[f.index:], f.origin, f.node, 1
	if loop := c.frame(2); f.index == 0 && c.depth > 1 && loop.node.child != nil {
		t.rows, t.stride = min(loop.node.count-loop.index, tableRows), loop.node.stride
	}
}

// passTable moves over n bytes, which are that many runs in each of that many rows.
func (c *cursor) passTable(t *table, runs, rows, n int) {
	if t.runs == nil {
		c.passBytes(n)
		return
	}
	c.frame(1).index += runs - 1
	c.frame(2).index += rows - 1
	c.end, c.count = c.end-c.block+n, 0
}

// copyTable copies up to n bytes, when a cursor is at runs, and returns how
// many. It stops at the first run that the other side cannot take whole.
func copyTable(dst []byte, d *cursor, src []byte, s *cursor, n int) int {
	var dt, st table
	d.table(&dt, n)
	s.table(&st, n)
	room, rows := min(dt.room, st.room), min(dt.rows, st.rows)
	list, runs := st.list, min(len(dt.runs), len(st.runs))
	switch {
	case dt.runs == nil:
		runs, dt.stride = len(st.runs), list.block
	case st.runs == nil:
		list = dt.list
		runs, st.stride = len(dt.runs), list.block
	case rows > 1 && (dt.list.block != list.block || !slices.Equal(dt.list.starts, list.starts)):
		rows = 1
	}
	if rows > 1 {
		rows = max(min(rows, room/list.block), 1)
	}

	done, i := 0, 0
	for ; i < runs; i++ {
		to, from, size := dt.origin+done, st.origin+done, 0
		if dt.runs != nil {
			to, size = dt.origin+dt.runs[i].lo, dt.runs[i].len()
		}
		if st.runs != nil {
			if dt.runs != nil && size != st.runs[i].len() {
				break
			}
			from, size = st.origin+st.runs[i].lo, st.runs[i].len()
		}
		if size > room-done {
			break
		}
		switch {
		case rows == 1 && size == 8:
			*(*[8]byte)(dst[to:]) = [8]byte(src[from:])
		case rows == 1 && size == 4:
			*(*[4]byte)(dst[to:]) = [4]byte(src[from:])
		default:
			copyBlocks(dst, to, dt.stride, src, from, st.stride, size, rows)
		}
		done += size
	}
	if i > 0 {
		d.passTable(&dt, i, rows, rows*done)
		s.passTable(&st, i, rows, rows*done)
	}
	return rows * done
}
