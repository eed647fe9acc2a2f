package gm

import (
	"math/bits"
	"slices"

	"github.com/mpjgo/mpj/internal/base/fifo"
)

// A buffer is a spent receive token.
type buffer struct {
	memory  []byte
	context uint64
}

// An inbox holds the buffers of one priority of a port, by size class, and the
// streams whose next message fits none of them.
type inbox struct {
	classes [32]fifo.Queue[buffer]
	waiting fifo.Queue[*stream]
}

// sizeClass returns the least c for which length is at most 2^c.
func sizeClass(length int) int { return bits.Len32(uint32(min(max(length, 1), MaxMessage) - 1)) }

func (in *inbox) take(length int) (buffer, bool) {
	for class := sizeClass(length); class < len(in.classes); class++ {
		q := &in.classes[class]
		if i := slices.IndexFunc(q.Items(), func(b buffer) bool { return len(b.memory) >= length }); i >= 0 {
			return q.Remove(i), true
		}
	}
	return buffer{}, false
}

// dropWaiting throws away the messages that wait for a buffer, which a closing node
// is never given. Their senders may be closing too, and each would wait for the other.
func (n *Node) dropWaiting() {
	for _, p := range n.ports {
		for i := 0; p != nil && i < len(p.inboxes); i++ {
			for q := &p.inboxes[i].waiting; q.Len() > 0; {
				q.Pop().resume(buffer{})
			}
		}
	}
}

// Provide spends a receive token to offer a buffer for one message of the given
// priority. The caller leaves it alone until it comes back in an event of kind
// Received, with context, or the node is closed.
//
// A buffer's size class is the least c for which its length is at most 2^c. A
// message takes the oldest buffer that holds it, of the lowest class that has
// one. It is never cut short: if no buffer holds it, it waits for one.
func (p *Port) Provide(memory []byte, priority Priority, context uint64) error {
	if err := priority.check(); err != nil {
		return err
	}
	n := p.node
	n.nic.Lock()
	err := n.usable()
	if err == nil && p.recvTokens == 0 {
		err = ErrNoToken
	}
	if err != nil {
		n.nic.Unlock()
		return err
	}
	p.recvTokens--
	in, b := &p.inboxes[priority], buffer{memory, context}
	i := slices.IndexFunc(in.waiting.Items(), func(s *stream) bool { return int(s.frame.length) <= len(memory) })
	if i < 0 {
		in.classes[sizeClass(len(memory))].Push(b)
		n.nic.Unlock()
		return nil
	}
	in.waiting.Remove(i).resume(b)
	n.nic.FlushUnlock()
	return nil
}
