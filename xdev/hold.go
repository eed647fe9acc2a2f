package xdev

// Hold calls release once, on any goroutine: when the rank next polls or waits,
// or else within about a millisecond. release may send, but must not wait.
func (e *Endpoint) Hold(release func()) { e.progress.Hold(release) }
