package fileio

import "github.com/mpjgo/mpj/internal/semantics/core"

// Begin shows the rank's observers a span on f, until its result is called.
func (f *File) Begin(s core.Span) (end func()) {
	var c *core.Comm
	if f != nil {
		c = f.comm
	}
	s.Target = core.ProcNull
	return c.Begin(s)
}
