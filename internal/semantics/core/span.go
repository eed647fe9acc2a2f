package core

// A Span is time that is no transfer or collective: a one-sided call, a call on a file, or a
// region that the program has named. It is the part of the observer hook that the faces call.
type Span struct {
	Name   string
	Region bool
	// Target is the rank of the communicator that a one-sided call addresses. It is negative if there is none.
	Target int
	// Out and In are the bytes that go to the target or the file, and that come from there.
	Out, In int
}

// A SpanObserver is a CallObserver that is also told of spans.
type SpanObserver interface {
	// Begin sees the start of a span on c. Its result is called at the end.
	Begin(c *Comm, s Span) (end func())
}

// Watched reports whether any observer sees the calls on c, which may be nil.
func (c *Comm) Watched() bool { return c != nil && c.comm != nil && c.watch != nil }

// Begin shows the observers a span, until its result is called. A call that must be fast asks Watched first.
func (c *Comm) Begin(s Span) (end func()) {
	end = func() {}
	if !c.Watched() {
		return end
	}
	for _, o := range c.watch {
		if o, ok := o.(SpanObserver); ok {
			earlier, own := end, o.Begin(c, s)
			end = func() {
				own()
				earlier()
			}
		}
	}
	return end
}

// Begin is [Comm.Begin] for a call on w, on the communicator that w was made from.
func (w *Win) Begin(call string, target, out, in int) (end func()) {
	return w.parent.Begin(Span{Name: call, Target: target, Out: out, In: in})
}
