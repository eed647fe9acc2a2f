package check

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/mpjgo/mpj/internal/observe/site"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

func (k *checker) returned() error {
	if err := cmp.Or(k.leakedRequest(), k.openEpoch(), k.changedGift()); err != nil {
		return err
	}
	k.comparing.Wait()
	k.awaitBsends()
	return nil
}

func (k *checker) leakedRequest() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	var first *operation
	leaks := 0
	for op := range k.pending {
		if op.Blocking { // on a goroutine that outlives the rank
			continue
		}
		if _, ofWindow := k.windows[op.Comm.ID()]; ofWindow { // openEpoch says more
			continue
		}
		if leaks++; first == nil || op.number < first.number {
			first = op
		}
	}
	if first == nil {
		return nil
	}
	others := ""
	if leaks > 1 {
		others = fmt.Sprintf(", and %d more", leaks-1)
	}
	return finding(&first.trace, "the rank returned and leaked the request of %s%s; Wait for every request, also after Cancel", first.where(), others)
}

// A madeWindow is a window, and where it was made.
type madeWindow struct {
	*core.Win
	trace *site.Trace
}

func (k *checker) opened(w *core.Win) {
	made := new(site.Trace)
	made.Take()
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.windows, func(_ uint64, w madeWindow) bool { return w.Freed() })
	k.windows[w.Comm().ID()] = madeWindow{w, made}
}

func (k *checker) openEpoch() error {
	k.mu.Lock()
	windows := maps.Clone(k.windows)
	k.mu.Unlock()
	for _, w := range windows {
		if err := w.OpenEpoch(); err != nil {
			place, _ := w.trace.Find()
			return finding(w.trace, "the rank returned in an epoch of the window made at %s: %w", place, err)
		}
	}
	return nil
}

// A route is where a send goes.
type route struct {
	context   uint64
	peer, tag int
}

// maxRoutes bounds what is kept for naming the place of a buffered send that is never received.
const maxRoutes = 4096

func (k *checker) noteBsendLocked(op *operation) {
	if op.Mode != core.Buffered || op.Peer == core.ProcNull {
		return
	}
	if len(k.bsends) == maxRoutes {
		clear(k.bsends)
	}
	trace := op.trace
	k.bsends[route{op.Comm.ID(), op.Comm.Peers().Rank(op.Peer), op.Tag}] = &trace
}

// awaitBsends turns a buffered send that is never received into a deadlock that names it.
func (k *checker) awaitBsends() {
	for _, r := range k.rank.PendingBsends() {
		k.mu.Lock()
		trace := k.bsends[route{r.Context, r.Peer, r.Tag}]
		k.mu.Unlock()
		place := ""
		if trace != nil {
			place, _ = trace.Find()
			place = site.Chain(place, trace.Callers())
		}
		k.monitor.Linger(k.rank.Endpoint.Rank(), "Bsend", place)
		_ = r.Wait(nil) // it fails only with its communicator or the job
	}
}
