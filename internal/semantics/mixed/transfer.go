//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

var byteType, _ = datatype.TypeOf[byte]()

// wild turns AnySource and AnyTag, which are the only negative ranks and tags that come here, into the library's.
func wild(n int) int { return max(n, libmpi.Any) }

func (d *Device) checkTag(tag int) error {
	if tag > d.MaxTag {
		return fmt.Errorf("%w: the MPI library's greatest tag is %d", core.ErrTag, d.MaxTag)
	}
	return nil
}

// enter lets one goroutine at a time wait in the library, where it holds a thread and a CPU.
func (c *comm) enter(t datatype.Type, data []byte, tag int) (e libmpi.Elements, ok bool) {
	if tag > c.device.MaxTag || !c.device.inside.CompareAndSwap(0, 1) {
		return e, false
	}
	if c.use() != nil {
		spin.Release32(&c.device.inside, 0)
		return e, false
	}
	e, err := c.device.types.elements(t, data)
	if err != nil {
		c.leave()
	}
	return e, err == nil
}

func (c *comm) leave() {
	c.unuse()
	spin.Release32(&c.device.inside, 0)
	c.device.slice.Renew()
}

// Send implements core.Library.
func (c *comm) Send(t datatype.Type, data []byte, dest, tag int) (bool, error) {
	e, ok := c.enter(t, data, tag)
	if !ok {
		return false, nil
	}
	err := translate(c.native.Send(e, dest, tag))
	if c.leave(); err == nil {
		c.device.endpoint.Count(xdev.Tally{Messages: 1, Bytes: int64(len(data))}, xdev.Tally{})
	}
	return true, err
}

// Recv implements core.Library.
func (c *comm) Recv(t datatype.Type, into []byte, source, tag int) (core.Status, bool, error) {
	e, ok := c.enter(t, into, tag)
	if !ok {
		return core.Status{}, false, nil
	}
	s, err := c.native.Recv(e, wild(source), wild(tag))
	if c.leave(); s.Cancelled {
		return core.Status{Source: core.AnySource, Tag: core.AnyTag}, true, errReturned
	}
	if err = translate(err); err == nil && s.Count < 0 {
		s.Count, err = 0, errPartial(t)
	} else if err == nil {
		c.device.endpoint.Count(xdev.Tally{}, xdev.Tally{Messages: 1, Bytes: int64(s.Count * t.Size())})
	}
	return core.Status{Source: s.Source, Tag: s.Tag, Count: s.Count}, true, err
}

func errPartial(t datatype.Type) error {
	return fmt.Errorf("%w: the message is no whole number of %v; send and receive the same type", datatype.ErrType, t)
}

func (d *Device) commOf(env *xdev.Envelope) (*comm, error) {
	c, ok := d.comms.Load(env.Context)
	if !ok {
		return nil, xdev.ErrDiscarded
	}
	return c.(*comm), d.checkTag(env.Tag)
}

// Start implements xdev.Delegate.
func (d *Device) Start(r *xdev.Request) {
	op := &operation{owner: r}
	c, err := d.commOf(&r.Envelope)
	if err == nil {
		err = op.hold(c)
	}
	switch {
	case err != nil:
	case !r.IsReceive():
		err = d.send(op, c)
	case r.Grow != nil:
		err = d.receiveAnyLength(op, c)
	default:
		var e libmpi.Elements
		if e, err = d.prepareReceive(op); err == nil {
			op.StartTransfer(c.native, libmpi.Recv, e, wild(int(r.Source)), wild(r.Tag))
		}
	}
	d.followUnless(err, op)
}

func (d *Device) send(op *operation, c *comm) error {
	r, mode := op.owner, libmpi.Send
	if r.Sync {
		mode = libmpi.Ssend
	}
	e, err := d.types.elements(r.Type, toSend(r.Buffer))
	if err == nil {
		op.StartTransfer(c.native, mode, e, core.IndexIn(c.peers, r.Peer), r.Tag)
	}
	return err
}

// prepareReceive returns what a receive is to be started with, and sets its end.
func (d *Device) prepareReceive(op *operation) (libmpi.Elements, error) {
	r := op.owner
	data, unpack := toReceive(r.Buffer)
	op.end = func(s libmpi.Status, err error) error {
		if s.Cancelled {
			return xdev.ErrCancelled
		}
		if err == nil && s.Count < 0 {
			s.Count, err = 0, errPartial(r.Type)
		}
		size := s.Count * r.Type.Size()
		if r.SetReceived(&xdev.Envelope{Source: int32(s.Source), Tag: s.Tag, Type: r.Type}, size); unpack != nil && err == nil {
			unpack(size)
		}
		return err
	}
	return d.types.elements(r.Type, data)
}

func (d *Device) receiveAnyLength(op *operation, c *comm) error {
	r := op.owner
	t, err := d.types.of(r.Type)
	op.probe = func() (bool, error) {
		found, message, s, err := c.native.Iprobe(wild(int(r.Source)), wild(r.Tag), t, true)
		if found && err == nil {
			r.Buffer = xdev.Contiguous(r.Grow(max(s.Count, 0) * r.Type.Size()))
			if err = d.take(op, message); s.Count < 0 {
				op.end = func(libmpi.Status, error) error { return errPartial(r.Type) }
			}
		}
		return found, err
	}
	return err
}

func (d *Device) take(op *operation, message libmpi.Message) error {
	e, err := d.prepareReceive(op)
	if err == nil {
		op.StartMessage(message, e)
	}
	return err
}

// StartMatched implements xdev.Delegate.
func (d *Device) StartMatched(r *xdev.Request, handle uintptr) {
	op := &operation{owner: r}
	err := op.hold(d.self) // for the library's sake: the message holds its own communicator
	if err == nil {
		err = d.take(op, libmpi.Message(handle))
	}
	d.followUnless(err, op)
}

// Probe implements xdev.Delegate. A message does not tell its type, so it counts as bytes.
func (d *Device) Probe(p *xdev.Probe, wait bool, cancel <-chan struct{}) (found bool, err error) {
	d.pollUntil(func() bool {
		var c *comm
		if c, err = d.commOf(&p.Envelope); err == nil {
			err = c.hold()
		}
		if err != nil {
			return true
		}
		defer c.release()
		var message libmpi.Message
		var s libmpi.Status
		if found, message, s, err = c.native.Iprobe(wild(int(p.Source)), wild(p.Tag), d.types.bytes, p.Take); found {
			p.Source, p.Tag, p.Type, p.Size, p.Handle = int32(s.Source), s.Tag, byteType, s.Count, uintptr(message)
		}
		select {
		case <-cancel:
			if !found && err == nil {
				err = xdev.ErrCancelled
			}
		default:
		}
		return found || err != nil || !wait
	})
	return found, translate(err)
}
