package mpi

import "github.com/mpjgo/mpj/internal/semantics/core"

// Region names the rank's time until end is called, for mpjrun's -trace and -report:
//
//	defer world.Region("halo")()
//
// Regions may nest and overlap, and any goroutine may end one. It is not collective,
// and does nothing in a job that is not recorded.
func (c *Comm) Region(name string) (end func()) {
	return c.core().Begin(core.Span{Name: name, Region: true, Target: ProcNull})
}
