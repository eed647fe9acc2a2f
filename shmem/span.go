package shmem

import "github.com/mpjgo/mpj/internal/semantics/core"

// begin shows the observers a call, until its result is called. Callers look at pe.observed first.
// The target is a PE of c's team, or negative. out and in are the bytes that go there and come back.
func (c *Context) begin(call string, target, out, in int) (end func()) {
	return coreOf(c.team.comm).Begin(core.Span{Name: "shmem." + call, Target: target, Out: out, In: in})
}
