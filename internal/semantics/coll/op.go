package coll

import (
	"encoding/binary"
	"fmt"
	"runtime/debug"

	"github.com/mpjgo/mpj/internal/data/kernel"
)

// An Op is a reduction operation: a built-in kernel, or the user's.
type Op struct {
	Builtin kernel.Op
	// Exact says that regrouping the operands cannot change the result.
	Exact  bool
	Kernel kernel.Func
	User   *UserOp
	// Instance is the bytes in one instance of the call's datatype. A user's operation
	// gets whole instances. Ranks may differ in it, and then take a common multiple.
	Instance int
}

// A UserOp sets acc[i] = acc[i] ∘ next[i].
type UserOp struct {
	Combine     func(acc, next []byte)
	Commutative bool
	// Code is the address of the user's function, by which -check tells operations apart.
	Code uintptr
}

// An opClass is what the choice of an algorithm needs to know of an operation.
type opClass uint8

const (
	exactOp opClass = iota // or none
	roundingOp
	commutativeUserOp
	orderedUserOp
)

func (o *Op) class() opClass {
	switch {
	case o.User != nil && o.User.Commutative:
		return commutativeUserOp
	case o.User != nil:
		return orderedUserOp
	case o.Kernel != nil && !o.Exact:
		return roundingOp
	}
	return exactOp
}

func (c opClass) user() bool { return c >= commutativeUserOp }

// CommonUnit returns the least length that is a multiple of both a and b, which are positive.
func CommonUnit(a, b int) int {
	divisor, rest := a, b
	for rest != 0 {
		divisor, rest = rest, divisor%rest
	}
	return a / divisor * b
}

// agreeOnUnit gives all ranks of a stage the same unit, by dissemination.
func (s stage) agreeOnUnit() {
	mine, theirs := s.temporary(8), s.temporary(8)
	for distance := 1; distance < s.size; distance *= 2 {
		s.add(step{action: doTask, a: mine, task: func(k *call, s *step, _ int) {
			binary.NativeEndian.PutUint64(k.buffer(&s.a).Data, uint64(k.unit))
		}})
		s.shift(s.ahead(distance), mine, s.ahead(-distance), theirs)
		s.add(step{action: doTask, a: theirs, task: func(k *call, s *step, _ int) {
			k.unit = CommonUnit(k.unit, max(1, int(binary.NativeEndian.Uint64(k.buffer(&s.a).Data))))
		}})
	}
}

// An opPanic holds a panic from a user's operation until the collective has let
// go of every buffer.
type opPanic struct {
	value any
	stack []byte
	call  *call
}

func (p *opPanic) Error() string {
	return fmt.Sprintf("the reduction operation panicked: %v\n%s", p.value, p.stack)
}

// combine sets dst = a ∘ b, where a is from the lower ranks. dst may be a or b.
func (k *call) combine(dst, a, b []byte) {
	switch {
	case len(dst) == 0 || k.err != nil:
	case k.Op.User == nil:
		k.Op.Kernel(dst, a, b)
	default:
		k.combineUser(dst, a, b)
	}
}

func (k *call) combineUser(dst, a, b []byte) {
	returned := false
	defer func() {
		if value := recover(); value != nil {
			k.fail(&opPanic{value, debug.Stack(), k})
		} else if !returned {
			k.abandon()
		}
	}()
	if &dst[0] == &b[0] {
		saved := k.taskScratch(forOperand, len(b))
		copy(saved, b)
		b = saved
	}
	assign(dst, a)
	k.Op.User.Combine(dst, b)
	returned = true
}

// abandon ends a call whose goroutine is exiting from a user's operation, as it does
// on Abort. No transfer is under way, but the team still expects it at its meetings.
func (k *call) abandon() {
	k.fail(k.brokenCause())
	if k.advance(); k.blocking {
		k.unlock()
		k.freeScratch()
	} else {
		e := k.endpoint
		_ = k.async.end() // the request has the error
		e.Unlock()
	}
}

// assign copies src to dst, unless they are one slice.
func assign(dst, src []byte) {
	if len(src) > 0 && &dst[0] != &src[0] {
		copy(dst, src)
	}
}
