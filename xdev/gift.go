package xdev

import "github.com/mpjgo/mpj/internal/base/raw"

// A gift is the payload of a send that is Given, on a Direct link. It is stored as it
// is, whatever the eager limit, and a receive that has an Adopt gets it with no copy.

// offerGift makes the payload the buffer of a receive that has matched it, if it is a gift and is wanted.
func (in *Incoming) offerGift(r *Request) {
	if in.given && r.Adopt != nil {
		r.Adopt(in.Payload.Data)
		r.Buffer, r.Grow, r.Adopt = in.Payload, nil, nil
	}
}

// isGift reports whether b is the payload itself.
func (in *Incoming) isGift(b *Buffer) bool {
	return in.given && b.Layout == nil && raw.Address(b.Data) == raw.Address(in.Payload.Data)
}

// cost is the Cost of a stored message. A gift keeps all its capacity from the collector.
func (m *Message) cost() int {
	if in := m.incoming; in != nil && in.given {
		return Cost(cap(in.Payload.Data))
	}
	return Cost(m.Size)
}
