package coll

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/xdev"
)

// A long operand is combined where it lies, in a ring or in its sender's slice, if the device
// can show it. That saves a copy. Otherwise it is received, and the next combine step does the work.

// These say which operand a receive step brings. They are stored in its count, and in that of
// its combine step. The receive's b is then the place of the result, and its c the other operand.
const (
	leftOperand = 1 + iota
	rightOperand
)

// mergeWith is combineWith for the last receive, during which dst was not being sent.
func (s stage) mergeWith(peer int, dst, mine, theirs ref) {
	s.combineWith(peer, dst, mine, theirs)
	if mine.len <= xdev.MaxPooled {
		return
	}
	receive, operand := len(s.steps)-1, rightOperand
	for s.steps[receive].action != doRecv {
		receive--
	}
	if peer < s.rank {
		operand = leftOperand
	}
	t := &s.steps[receive]
	t.b, t.c, t.count, s.steps[len(s.steps)-1].count = dst, mine, operand, operand
}

// A merger is the xdev.Merger of a call's receive.
type merger struct {
	kernel   kernel.Func
	dst, own []byte
	operand  int
	merged   atomic.Bool
}

func (m *merger) Merge(at int, part []byte) {
	dst, own := m.dst[at:][:len(part)], m.own[at:][:len(part)]
	if m.operand == leftOperand {
		m.kernel(dst, part, own)
	} else {
		m.kernel(dst, own, part)
	}
	if at == 0 {
		m.merged.Store(true)
	}
}

// mergerFor returns the merger for a receive step, or nil.
func (k *call) mergerFor(s *step) xdev.Merger {
	if s.count == 0 {
		return nil
	}
	if k.Op.User != nil || k.Op.Builtin == kernel.MinLoc || k.Op.Builtin == kernel.MaxLoc { // a part may end inside one of their elements
		k.merger = merger{}
		return nil
	}
	k.merger = merger{kernel: k.Op.Kernel, dst: k.bytes(&s.b), own: k.bytes(&s.c), operand: s.count}
	return &k.merger
}

// isMerged reports whether the work of a combine step is done.
func (k *call) isMerged(s *step) bool { return s.count != 0 && k.merger.merged.Load() }
