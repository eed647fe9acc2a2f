package xdev

import (
	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/mpjbuf"
)

// A Message has arrived at an Endpoint, though its payload may not have.
// A device embeds one in its own record of the transfer.
type Message struct {
	Envelope
	Size    int // in bytes
	Payload Payload

	entry entry
}

// A Payload is the bytes of a Message, wherever they are. The Endpoint calls one
// of its methods, once, on any goroutine and holding no lock, unless the Message
// is withdrawn. It does not use the Message afterwards.
type Payload interface {
	// Fetch starts moving the bytes to a receive that matched them. It begins
	// with [Request.Accept], and must not wait for another rank.
	Fetch(r *Request)
	// Refuse says that the message will never be received, and why. Its send, unless
	// that has finished, ends with the same error.
	Refuse(err error)
}

// A Lender is repaid the [Cost] of a stored message once its memory is free again.
type Lender interface {
	Repay(cost int)
}

// A stored message is one whose payload is at hand: in direct memory or, if it is short, in the record itself.
type stored struct {
	Message
	block  mpjbuf.Block
	lender Lender
	short  [64]byte
}

func (s *stored) bytes() []byte {
	if block := s.block.Bytes(); block != nil {
		return block
	}
	return s.short[:s.Size]
}

var storedMessages = race.Pool{New: func() any {
	s := new(stored)
	s.Payload = s
	return s
}}

// Store returns a message whose payload is block, which it takes over.
func Store(env *Envelope, block mpjbuf.Block, lender Lender) *Message {
	s := storedMessages.Get().(*stored)
	s.Envelope, s.Size, s.block, s.lender = *env, len(block.Bytes()), block, lender
	return &s.Message
}

// storeCopy returns a message whose payload is a copy of the given one.
func storeCopy(env *Envelope, payload []byte, lender Lender) (m *Message, err error) {
	s := storedMessages.Get().(*stored)
	if len(payload) > len(s.short) {
		if s.block, err = mpjbuf.Alloc(len(payload)); err != nil {
			return nil, err
		}
	}
	s.Set(env)
	s.Size, s.lender = len(payload), lender
	copy(s.bytes(), payload)
	return &s.Message, nil
}

func (s *stored) Fetch(r *Request) {
	r.Fill(&s.Envelope, s.bytes())
	s.Refuse(nil)
}

func (s *stored) Refuse(error) {
	s.block.Free()
	s.lender.Repay(Cost(s.Size))
	s.lender = nil
	storedMessages.Put(s)
}
