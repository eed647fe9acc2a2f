package xdev

import "time"

// A Suspicion is a device's report that it cannot reach a process.
type Suspicion struct {
	// Process is the index of the peer.
	Process int
	// Err says what the device saw.
	Err error
	// Silence is zero if the connection is broken for good. Otherwise it is how long
	// the peer has not answered; the device keeps trying, and repeats its report while that lasts.
	Silence time.Duration
}

// SetJudge sends judge the suspicions of p's devices, until remove is called.
// They hold locks when they report, so judge must not block.
func (p *Process) SetJudge(judge func(Suspicion)) (remove func()) {
	p.judge.Store(&judge)
	return func() { p.judge.Store(nil) }
}

// Suspect hands s to p's judge. It returns false if there is none, as when a device is opened without the runtime.
func (p *Process) Suspect(s Suspicion) bool {
	judge := p.judge.Load()
	if judge != nil {
		(*judge)(s)
	}
	return judge != nil
}
