package xdev

// Check returns why context can no longer be used, or nil.
func (e *Endpoint) Check(context uint64) error {
	if e.suspect.Load()&suspectBit(context) == 0 {
		return nil
	}
	return e.check(context)
}

// suspectBit hashes a context's communicator to one of 64 bits.
func suspectBit(context uint64) uint64 {
	return 1 << (context / ContextsPerGroup * 0x9e3779b97f4a7c15 >> 58)
}

func (e *Endpoint) check(context uint64) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.checkLocked(context)
}

func (e *Endpoint) checkLocked(context uint64) error {
	if e.failure != nil {
		return e.failure
	}
	if e.revoked != nil {
		if _, ok := e.revoked[context/ContextsPerGroup]; ok {
			return ErrRevoked
		}
	}
	return nil
}

// Revoke ends a communicator's contexts here and, soon, at the given ranks.
// Requests on them that have not matched, and later ones, end with ErrRevoked.
func (e *Endpoint) Revoke(context uint64, ranks []int) {
	if !e.revoke(context) {
		return
	}
	for _, rank := range ranks {
		if rank != e.rank {
			r := e.NewRequest() // nobody waits for it, so it is left to the collector
			r.Envelope, r.Peer = Envelope{Context: context, Tag: tagRevoke}, rank
			e.device.Send(r)
		}
	}
}

// revoke reports whether context was still good.
func (e *Endpoint) revoke(context uint64) bool {
	e.mu.Lock()
	if e.checkLocked(context) != nil {
		e.mu.Unlock()
		return false
	}
	if e.revoked == nil {
		e.revoked = make(map[uint64]struct{})
	}
	e.revoked[context/ContextsPerGroup] = struct{}{}
	e.suspect.Or(suspectBit(context))
	e.purgeAndUnlock(ErrRevoked, func(en *entry) bool {
		if en.message != nil {
			return en.message.Context/ContextsPerGroup == context/ContextsPerGroup
		}
		return en.key.context/ContextsPerGroup == context/ContextsPerGroup
	})
	return true
}

func (e *Endpoint) fail(err error) {
	e.mu.Lock()
	e.failure = err
	e.suspect.Store(^uint64(0))
	e.purgeAndUnlock(err, func(*entry) bool { return true })
}

func (e *Endpoint) purgeAndUnlock(err error, doomed func(*entry) bool) {
	receives, messages := e.posted.extract(doomed), e.unexpected.extract(doomed)
	e.mu.Unlock()
	for _, en := range receives {
		en.request.Finish(err)
	}
	for _, en := range messages {
		en.message.Payload.Refuse(err)
	}
	e.trouble.Notify()
}
