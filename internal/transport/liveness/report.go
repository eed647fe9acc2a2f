package liveness

import (
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/base/topo"
)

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

var judges sync.Map // from *topo.Table to func(Suspicion)

// SetJudge sends judge the suspicions of the process that has this table, until
// remove is called. Devices hold locks when they report, so judge must not block.
func SetJudge(process *topo.Table, judge func(Suspicion)) (remove func()) {
	judges.Store(process, judge)
	return func() { judges.Delete(process) }
}

// Report hands s to the judge of the process that has this table. It returns false
// if there is none, as when a device is opened without the runtime.
func Report(process *topo.Table, s Suspicion) bool {
	judge, ok := judges.Load(process)
	if ok {
		judge.(func(Suspicion))(s)
	}
	return ok
}
