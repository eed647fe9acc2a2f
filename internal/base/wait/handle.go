package wait

// A Handle leads this module to the Waiter of a type that embeds it. It has no
// exported method, so the Waiter stays out of that type's API.
type Handle struct{ w *Waiter }

// Handle returns the handle of w.
func (w *Waiter) Handle() Handle { return Handle{w} }

func (h Handle) target() *Waiter { return h.w }

// Of returns the Waiter of a value that embeds a Handle.
func Of(holder interface{ target() *Waiter }) *Waiter { return holder.target() }
