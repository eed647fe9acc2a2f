package coll

import (
	"fmt"
	"runtime/debug"

	"github.com/mpjgo/mpj/internal/base/kernel"
)

// An Op is a reduction operation: a built-in kernel, or the user's.
type Op struct {
	Builtin kernel.Op
	Kernel  kernel.Func
	User    *UserOp
	// Exact says that regrouping the operands cannot change the result.
	Exact bool
}

// A UserOp sets acc[i] = acc[i] ∘ next[i].
type UserOp struct {
	Combine     func(acc, next []byte)
	Commutative bool
	// Code is the address of the user's function, by which -check tells operations apart.
	Code uintptr
}

func (o *Op) commutative() bool { return o.User == nil || o.User.Commutative }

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
	defer k.releaseScratch(len(k.blocks))
	defer func() {
		if value := recover(); value != nil {
			k.fail(&opPanic{value, debug.Stack(), k})
		} else if !returned {
			k.abandon()
		}
	}()
	if &dst[0] == &b[0] {
		saved := k.scratch(len(b))
		copy(saved, b)
		b = saved
	}
	assign(dst, a)
	k.Op.User.Combine(dst, b)
	returned = true
}

// assign copies src to dst, unless they are one slice.
func assign(dst, src []byte) {
	if len(src) > 0 && &dst[0] != &src[0] {
		copy(dst, src)
	}
}
