package mpjbuf

import "github.com/mpjgo/mpj/internal/base/filemap"

func init() {
	filemap.FromLayout = func(layout any) *filemap.Map {
		return layout.(*Layout).root.fileMap(map[*node]*filemap.Map{})
	}
}

// fileMap converts n. Nodes are shared, so done remembers those already converted.
func (n *node) fileMap(done map[*node]*filemap.Map) *filemap.Map {
	m := done[n]
	switch {
	case m != nil:
		return m
	case n.isList():
		parts := make([]filemap.Part, len(n.spans))
		for i, s := range n.spans {
			if part := n.part(i); part == nil {
				parts[i] = filemap.RunPart(int64(s.lo), n.starts[i], s.len())
			} else {
				parts[i] = part.fileMap(done).Part(int64(s.lo), n.starts[i])
			}
		}
		m = filemap.List(parts)
	case n.isLeaf():
		m = filemap.Run(n.block)
	default:
		m = n.child.fileMap(done)
	}
	done[n] = m.Repeat(n.count, int64(n.stride), n.block).Shift(int64(n.offset), 0)
	return done[n]
}
