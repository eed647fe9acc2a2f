package core

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/semantics/coll"
)

// persistent is what a persistent request starts: a transfer or a collective.
type persistent struct {
	transfer   Transfer // has only the name of a collective
	collective *coll.Async
	operation  *Operation // the collective, if the rank is observed
	invalid    error      // why it cannot start
}

func (r *requestState) makePersistent(p *persistent) *Request {
	r.status, r.reported = emptyStatus, true
	r.name, r.extras().persistent, r.extra.err = p.transfer.Name, p, p.invalid
	return r.request()
}

// Persist returns a persistent request for a transfer. Until its first Start, it counts as done.
func (c *Comm) Persist(t *Transfer) *Request {
	return (&requestState{comm: c, mode: t.Mode}).makePersistent(&persistent{transfer: *t, invalid: c.FailCall(t.Call, c.check(t))})
}

// Init is Persist for a collective. It takes the arguments of Run.
func (c *Comm) Init(name string, a *coll.Args, blockArgs *coll.BlockArgs, err error) *Request {
	p := &persistent{transfer: Transfer{Call: Call{Name: name}}}
	init := func() (err error) {
		p.collective, err = c.coll.Init(a, blockArgs)
		return err
	}
	if err == nil {
		err = c.UsableUnmixed()
	}
	if err == nil && c.observed {
		op := c.collectiveOperation(name, a, blockArgs)
		restart := *op
		op.Init, restart.Restart, p.operation = true, true, &restart
		err = op.around(init)
	} else if err == nil {
		err = init()
	}
	p.invalid = c.Fail(name, collectiveError(err))
	return c.collectiveState(name).makePersistent(p)
}

// Start begins a persistent request.
func (r *Request) Start() error {
	if r == nil {
		return caller.Return(fmt.Errorf("mpi: Start: %w: the request is nil", ErrArg))
	}
	return r.pin().start()
}

func (r *requestState) start() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.comm
	if r.extra == nil || r.extra.persistent == nil {
		return c.Fail("Start", fmt.Errorf("%w: the request is not persistent; make it with SendInit or RecvInit, or a collective's Init", ErrArg))
	}
	p := r.extra.persistent
	if p.invalid != nil {
		return c.Return(p.invalid)
	}
	err := c.Usable()
	if !r.reported || r.active != nil {
		err = fmt.Errorf("%w: the request is still active; Wait for it before the next Start", ErrArg)
	}
	if err != nil {
		return c.Fail(describe(p.transfer.Call, r.mode), err)
	}
	r.reported, r.extra.err, r.extra.done, r.extra.unbind = false, nil, nil, nil
	r.status.Source, r.status.Tag = p.transfer.Peer, p.transfer.Tag
	if p.collective == nil {
		r.launch(&p.transfer)
		return nil
	}
	if p.operation != nil {
		defer r.observe(new(*p.operation))()
	}
	r.track(p.collective.Start(c.ctx))
	return nil
}
