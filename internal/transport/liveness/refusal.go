package liveness

import (
	"errors"

	"github.com/mpjgo/mpj/xdev"
)

// FinishSend ends a send with its receiver's answer. The receiver may have heard of a
// death first, and then the send waits until this process has too: a rank that gets
// ErrProcFailed must find the death in Failed, and its next collective must not start.
func FinishSend(r *xdev.Request, answer error) {
	if answer == nil || !errors.Is(answer, xdev.ErrProcFailed) {
		r.Finish(answer)
		return
	}
	r.Endpoint().Process().View().AfterDeath(r.Context-r.Context%xdev.ContextsPerGroup, func() { r.Finish(answer) })
}
