package launch

import "sync"

// notices prints what the coordinator says, in order. The coordinator must not
// wait for that, since the output may be stuck.
type notices struct {
	mu   sync.Mutex    // guards last
	last chan struct{} // closed once the latest text is printed
}

// add calls say once all that was added before has returned.
func (n *notices) add(say func()) (said <-chan struct{}) {
	done := make(chan struct{})
	n.mu.Lock()
	before := n.last
	n.last = done
	n.mu.Unlock()
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		say()
	}()
	return done
}
