package core

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/rma"
	"github.com/mpjgo/mpj/xdev"
)

// This file joins the one-sided engine to communicators, requests and observers.
// Its functions return causes.

// windowComm is a communicator as the engine sees it.
type windowComm struct{ c *Comm }

func (w windowComm) Barrier() error                { return CauseOf(w.c.Barrier()) }
func (w windowComm) Greatest(values []int64) error { return w.c.Greatest(values) }
func (w windowComm) Signal(rank, tag int)          { w.c.Signal(rank, tag) }

func (w windowComm) AllOrNone(part rma.Part, own error) error {
	return w.c.AllOrNone(part.Kind.String(), own, Same("the element type", part.Type).Or(datatype.ErrType))
}

func (w windowComm) Among(work func(rma.Comm) error) error {
	color := 0
	if work == nil {
		color = Undefined
	}
	part, err := w.c.Split(color, 0)
	if part == nil {
		return err
	}
	return cmp.Or(work(windowComm{part}), CauseOf(part.Free()))
}

func (w windowComm) AwaitSignal(rank, tag int) error {
	_, err := w.c.Do(&Transfer{Call: Call{"Recv from", rank, tag}, Mode: Receiving, Type: byteType})
	return CauseOf(err)
}

func (w windowComm) Signalled(rank, tag int) (bool, error) {
	_, found, err := w.c.Probe(Call{"Iprobe from", rank, tag}, false)
	return found, CauseOf(err)
}

// OpenWindow makes a window on c, which has one group and is used for no other window. It is collective.
func (c *Comm) OpenWindow(part rma.Part) (*rma.Window, error) {
	c.NeedAll(c)
	w, err := rma.Open(rma.Member{Comm: windowComm{c}, Endpoint: c.endpoint, Context: c.context, Group: c.group, Rank: c.rank}, part)
	if errors.Is(err, rma.ErrApart) {
		return nil, fmt.Errorf("%w: %w; use one from SplitShared or, where a host's processes share memory, from SplitHost", ErrComm, err)
	}
	return w, err
}

// RanksIn returns the rank in whole of each of c's ranks. Every rank of c calls it
// once, and those of a process get the same slice, which must not be changed.
func (c *Comm) RanksIn(whole *Comm) []int {
	p := c.endpoint.Process()
	return *xdev.Meet(p, xdev.Meeting{Context: c.context + xdev.ServedContext, Key: 1}, func() (*[]int, int) {
		ranks, local := make([]int, c.Size()), 0
		for i := range ranks {
			if ranks[i] = IndexIn(whole.group, c.group.Rank(i)); p.Endpoint(c.group.Rank(i)) != nil {
				local++
			}
		}
		return &ranks, local
	})
}

// A Win is an MPI window at one rank.
type Win struct {
	rma.Epochs
	comm   *Comm // its own
	parent *Comm // what it was made from, if that is observed
}

// OpenWin makes w a window of c's ranks. It is collective.
func (c *Comm) OpenWin(w *Win, part rma.Part) (err error) {
	if err = c.Intra(); err != nil {
		return err
	}
	if w.comm, err = c.Split(0, 0); err != nil {
		return err
	}
	window, err := w.comm.OpenWindow(part)
	if err != nil {
		return err
	}
	w.Ops = window.NewContext()
	connect, err := rma.Preconnect()
	if connect {
		err = w.Ops.Connect()
	}
	if err != nil {
		window.Close()
		return err
	}
	c.observeWin(w)
	return nil
}

// Comm returns the communicator that w uses for itself.
func (w *Win) Comm() *Comm { return w.comm }

// Freed reports whether Free has been called.
func (w *Win) Freed() bool { return w.Usable() != nil }

// Request returns the request of a call that has just started an operation on a target, or
// has failed to with the given cause. It is done once that operation no longer uses its buffers.
func (w *Win) Request(call string, target int, cause error) *Request {
	k := Call{Name: call}
	if cause != nil {
		k.Name += " at " + ConstantName(target)
	}
	if cause != nil || target == ProcNull || !w.Ops.Pending() {
		return w.comm.failedRequest(&k, Collective, cause)
	}
	r, active := new(requestState).init(w.comm, &k, Collective), w.comm.endpoint.NewRequest()
	r.offloaded, active.Peer = true, w.comm.jobRank(target)
	r.track(active, nil)
	wait.Go(func() { active.Finish(w.Ops.FlushLocal(target)) })
	return r.request()
}
