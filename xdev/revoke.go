package xdev

import (
	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/base/topo"
)

// Check returns why the communicator of context can no longer be used by all its
// members together, or nil: the process has failed, it is revoked, or a member is dead.
func (e *Endpoint) Check(context uint64) error {
	if e.suspect.Load() == 0 { // no more than this, so that it is inlined
		return nil
	}
	return e.check(context, recovery.AllMembers)
}

// IsSound reports whether Check would return nil for any context. It is only a quick test: after false, Check may still return nil.
func (e *Endpoint) IsSound() bool { return e.suspect.Load() == 0 }

// CheckLocked is Check.
func (e *Endpoint) CheckLocked(context uint64) error {
	return e.checkLocked(context, recovery.AllMembers)
}

// suspectBit hashes a context's communicator to one of 64 bits.
func suspectBit(context uint64) uint64 {
	return 1 << (context / ContextsPerGroup * 0x9e3779b97f4a7c15 >> 58)
}

func (e *Endpoint) check(context uint64, peer int) error {
	if e.suspect.Load()&suspectBit(context) == 0 {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.checkLocked(context, peer)
}

// noPeer is the peer for a check of a message that has already arrived.
const noPeer = recovery.NoPeer

// checkLocked returns why a transfer with peer cannot start on context, or nil.
func (e *Endpoint) checkLocked(context uint64, peer int) error {
	if e.suspect.Load() == 0 {
		return nil
	}
	return e.faultLocked(context, peer)
}

func (e *Endpoint) faultLocked(context uint64, peer int) error {
	if e.suspect.Load()&suspectBit(context) == 0 {
		return nil
	}
	if e.failure != nil {
		return e.failure
	}
	if _, ok := e.revoked[context/ContextsPerGroup]; ok {
		return ErrRevoked
	}
	first := context - context%ContextsPerGroup
	if context != first { // only the first context is for messages between two ranks
		peer = recovery.AllMembers
	}
	if view := e.process.view; view.Survives() && view.Fails(e.rank, first, peer) {
		return ErrProcFailed
	}
	return nil
}

// Revoke ends a communicator's contexts here and, soon, at the given ranks.
// Requests on them that have not matched, and later ones, end with ErrRevoked.
// It does nothing if Check fails already, for then it will at every rank.
func (e *Endpoint) Revoke(context uint64, ranks []int) {
	if e.Check(context) != nil || !e.revoke(context) {
		return
	}
	// This rank might die halfway through the sends, or not reach a newcomer yet.
	if p := e.process; (p.view.Survives() || p.table.Processes() > p.job.Founders) && len(ranks) > 0 {
		p.view.Revoke(context-context%ContextsPerGroup, topo.NewGroup(ranks))
		return
	}
	for _, rank := range ranks {
		if rank != e.rank {
			_ = e.post(&Frame{Kind: Revoke, To: rank, Envelope: Envelope{Context: context}}) // a link ends only with a process
		}
	}
}

// revoke reports false if context was revoked already, or the rank has failed.
func (e *Endpoint) revoke(context uint64) bool {
	e.mu.Lock()
	if _, again := e.revoked[context/ContextsPerGroup]; again || e.failure != nil {
		e.mu.Unlock()
		return false
	}
	if e.revoked == nil {
		e.revoked = make(map[uint64]struct{})
	}
	e.revoked[context/ContextsPerGroup] = struct{}{}
	e.suspect.Or(suspectBit(context))
	e.sweepAndUnlock()
	return true
}

func (e *Endpoint) fail(err error) {
	e.mu.Lock()
	e.failure = err
	e.suspect.Store(^uint64(0))
	e.sweepAndUnlock()
}

// sweepAndUnlock ends the posted receives, and refuses the unexpected messages, that fail their check.
func (e *Endpoint) sweepAndUnlock() {
	e.drainAllLocked()
	var causes []error
	doomed := func(en *entry) bool {
		var err error
		if en.message != nil {
			err = e.checkLocked(en.message.Context, noPeer)
		} else {
			err = e.checkLocked(en.Context, en.request.Peer)
		}
		if err != nil {
			causes = append(causes, err)
		}
		return err != nil
	}
	receives, messages := e.posted.extract(doomed), append(e.unexpected.extract(doomed), e.taken.extract(doomed)...)
	e.mu.Unlock()
	for i, en := range receives {
		en.request.Finish(causes[i])
	}
	for i, en := range messages {
		en.message.refuse(causes[len(receives)+i])
	}
	e.trouble.Notify()
}

// localRanks is a Process as its recovery.View drives it.
type localRanks Process

func (p *localRanks) Suspect(context uint64) {
	for _, e := range p.endpoints {
		e.suspect.Or(suspectBit(context))
	}
}

func (p *localRanks) Sweep() {
	for _, e := range p.endpoints {
		e.catchUp()
		e.mu.Lock()
		e.sweepAndUnlock()
	}
}

func (p *localRanks) Revoke(rank int, context uint64) { p.endpoints[rank-p.first].revoke(context) }

func (p *localRanks) Kill(rank int) { p.endpoints[rank-p.first].fail(ErrProcFailed) }
