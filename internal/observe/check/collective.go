package check

import (
	"cmp"
	"fmt"
	"runtime"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// Under -check, ranks tell each other what collective they have called, and
// where, before they run it. A blocking one compares by dissemination, so no rank
// goes on before all have called it. A non-blocking one compares around a ring.

// The parts of a description. Those before atPlace are compared, and an empty one agrees with any other.
const (
	atName   = iota
	atCaller // a window's Fence and Free are both a Barrier
	atRoot
	atOperation
	atSignature // of the type, whose name may differ between processes
	atCount
	atPlace
	atTypeName
	descriptionParts
)

// A description is what ranks tell each other of a collective call.
type description [descriptionParts]string

// aspects names the parts that are compared.
var aspects = [atPlace]string{atName: "order", atCaller: "order", atRoot: "root", atOperation: "operation", atSignature: "type", atCount: "count"}

func describeCollective(op *operation) description {
	a, d := &op.Args, description{atName: strings.TrimSuffix(op.Name, "One"), atPlace: op.where()}
	if caller, _, _ := strings.Cut(d[atPlace], " "); caller == "Fence" || caller == "Free" {
		d[atCaller] = caller
	}
	if a.Root >= 0 { // it is 0 at every rank if there is none
		d[atRoot] = "root " + strconv.Itoa(a.Root)
	}
	if user := a.Op.User; user != nil {
		file, line := runtime.FuncForPC(user.Code).FileLine(user.Code)
		d[atOperation] = fmt.Sprintf("the operation at %s:%d", file, line)
	} else if a.Op.Kernel != nil {
		d[atOperation] = a.Op.Builtin.String()
	}
	if op.Comm.Coll().Boundary == 0 && a.Type != 0 && (!a.Varying || a.Kind == coll.ReduceScatter || a.Kind == coll.Allgatherv) { // two groups' sizes need not agree
		if d[atCount] = fmt.Sprintf("%d elements", a.Size/a.Type.Size()); a.Size > 0 {
			d[atSignature], d[atTypeName] = strconv.FormatUint(uint64(a.Type), 16), a.Type.String()
		}
	}
	return d
}

// enterCollective checks that no other goroutine is in op's way, and that all ranks make the same call.
func (k *checker) enterCollective(op *operation) {
	k.mu.Lock()
	// Package coll cannot see a blocking collective that is still comparing its arguments.
	other := k.collectives[op.Comm.ID()]
	if other == nil && op.Blocking {
		k.collectives[op.Comm.ID()] = op
	}
	k.mu.Unlock()
	if other != nil {
		k.report(&op.trace, "%w: %s starts while another goroutine is in %s on the same communicator; give each goroutine its own with Dup",
			core.ErrComm, op.where(), other.where())
	}
	k.agree(op)
}

func (k *checker) agree(op *operation) {
	size := op.Comm.Coll().Group.Size()
	if size == 1 {
		return
	}
	mine := describeCollective(op)
	if !op.Blocking {
		k.compareLater(k.swapDescriptions(op, &mine, 1), op.Comm)
		return
	}
	for distance := 1; distance < size && k.swapDescriptions(op, &mine, distance)(op.Comm.Cancel()); {
		distance *= 2
	}
}

// compareLater finishes the comparison of a non-blocking collective. Those of one
// communicator end in order, so one goroutine serves them all.
func (k *checker) compareLater(compare func(cancel <-chan struct{}) bool, c *core.Comm) {
	k.mu.Lock()
	defer k.mu.Unlock()
	queue, served := k.comparisons[c.ID()]
	if k.comparisons[c.ID()] = append(queue, func() { compare(c.Cancel()) }); served {
		return
	}
	k.comparing.Go(func() {
		for {
			k.mu.Lock()
			queue := k.comparisons[c.ID()]
			if k.comparisons[c.ID()] = nil; len(queue) == 0 {
				delete(k.comparisons, c.ID())
				k.mu.Unlock()
				return
			}
			k.mu.Unlock()
			for _, compare := range queue {
				compare()
			}
		}
	})
}

// swapDescriptions starts an exchange with the ranks at a distance. Its result finishes
// that, and reports whether all is well. If not, the collective will fail too.
func (k *checker) swapDescriptions(op *operation, mine *description, distance int) func(cancel <-chan struct{}) bool {
	cc := op.Comm.Coll()
	size, endpoint := cc.Group.Size(), cc.Endpoint
	request := func(source, peer int) *xdev.Request {
		r := endpoint.NewRequest()
		r.Envelope = xdev.Envelope{Context: cc.Context + 1, Tag: coll.TagCheck, Type: datatype.PackedType, Source: int32(source)}
		r.Peer = cc.Group.Rank(peer)
		return r
	}
	from := (cc.Rank - distance + size) % size
	receive, send := request(from, from), request(cc.Rank, (cc.Rank+distance)%size)
	receive.Grow = func(size int) []byte { return make([]byte, size) }
	send.Buffer = xdev.Contiguous([]byte(strings.Join(mine[:], "\x00")))
	endpoint.Recv(receive)
	endpoint.Send(send)
	return func(cancel <-chan struct{}) bool {
		err := receive.Wait(cancel)
		if err == nil {
			var theirs description
			copy(theirs[:], strings.Split(string(receive.Buffer.Data), "\x00"))
			k.compare(op, mine, &theirs, receive.Peer)
		}
		if err = cmp.Or(send.Wait(cancel), err); err != nil {
			cc.Revoke()
		}
		receive.Release()
		send.Release()
		return err == nil
	}
}

func (k *checker) compare(op *operation, mine, theirs *description, peer int) {
	for i, aspect := range aspects {
		if mine[i] == theirs[i] || mine[i] == "" || theirs[i] == "" {
			continue
		}
		word := func(rank int, d *description) string {
			line := fmt.Sprintf("\n  rank %d: %s", rank, d[atPlace])
			if i == atSignature {
				line += ", with " + d[atTypeName]
			} else if i >= atRoot {
				line += ", with " + d[i]
			}
			return line
		}
		k.report(&op.trace, "%w in their %s%s%s", xdev.ErrMismatch, aspect, word(k.rank.Endpoint.Rank(), mine), word(peer, theirs))
		return
	}
}
