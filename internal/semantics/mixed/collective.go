//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"cmp"
	"strings"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

// A division is how a collective cuts one of its buffers.
type division uint8

const (
	whole   division = iota
	equal            // a block for each rank, all of one length
	varying          // each with a length and a place of its own
	typed            // and a type
)

// A form is one of the library's collectives.
type form struct {
	kind       int
	send, recv division
	// inPlace says that all ranks must pass MPI_IN_PLACE, if any does. The other calls send a copy.
	inPlace bool
}

// forms holds each collective under the names of its blocking and its non-blocking call.
var forms = func() map[string]form {
	all := map[string]form{"AllreduceOne": {kind: libmpi.Allreduce}}
	for name, f := range map[string]form{
		"Barrier": {kind: libmpi.Barrier}, "Bcast": {kind: libmpi.Bcast},
		"Reduce": {kind: libmpi.Reduce}, "Allreduce": {kind: libmpi.Allreduce, inPlace: true},
		"Scan": {kind: libmpi.Scan}, "Exscan": {kind: libmpi.Exscan},
		"ReduceScatterBlock": {kind: libmpi.ReduceScatter}, "ReduceScatter": {kind: libmpi.ReduceScatterv},
		"Gather": {libmpi.Gather, whole, equal, false}, "Gatherv": {libmpi.Gatherv, whole, varying, false},
		"Scatter": {libmpi.Scatter, equal, whole, false}, "Scatterv": {libmpi.Scatterv, varying, whole, false},
		"Allgather": {libmpi.Allgather, whole, equal, true}, "Allgatherv": {libmpi.Allgatherv, whole, varying, true},
		"Alltoall":           {libmpi.Alltoall, equal, equal, true},
		"Alltoallv":          {libmpi.Alltoallv, varying, varying, true},
		"Alltoallw":          {libmpi.Alltoallw, typed, typed, true},
		"NeighborAllgather":  {libmpi.NeighborAllgather, whole, equal, false},
		"NeighborAllgatherv": {libmpi.NeighborAllgatherv, whole, varying, false},
		"NeighborAlltoall":   {libmpi.NeighborAlltoall, equal, equal, false},
		"NeighborAlltoallv":  {libmpi.NeighborAlltoallv, varying, varying, false},
		"NeighborAlltoallw":  {libmpi.NeighborAlltoallw, typed, typed, false},
	} {
		all[name], all["I"+strings.ToLower(name[:1])+name[1:]] = f, f
	}
	return all
}()

// A collective is a call in the library's terms.
type collective struct {
	libmpi.Call
	types     *datatypes
	onlyReads bool // Recv is the buffer at the root of a Bcast
	// Once it has ended, results bring what was received to its place, unless it has failed. Then cleanups follow.
	results  []func() error
	cleanups []func()
}

// Run implements core.Library.
func (c *comm) Run(name string, a coll.Args, blockArgs *coll.BlockArgs, root int) error {
	if err := c.hold(); err != nil {
		return err
	}
	defer c.release()
	k := collective{types: &c.device.types}
	err := k.describe(name, &a, blockArgs, root, c.rank)
	if err == nil {
		c.device.stuck.enter()
		err = translate(c.native.Collective(&k.Call))
		c.device.stuck.leave()
		c.device.slice.Renew()
	}
	return k.end(err)
}

// Start implements core.Library.
func (c *comm) Start(name string, a coll.Args, blockArgs *coll.BlockArgs, root int) (*xdev.Request, error) {
	k, op := &collective{types: &c.device.types}, c.device.newCollective()
	if err := op.hold(c); err != nil {
		return nil, err
	}
	if err := k.describe(name, &a, blockArgs, root, c.rank); err != nil {
		defer c.release()
		return nil, k.end(err)
	}
	op.end = func(_ libmpi.Status, err error) error { return k.end(err) }
	op.StartCollective(c.native, &k.Call)
	c.device.follow(op)
	return op.owner, nil
}

func (d *Device) newCollective() *operation { return &operation{owner: d.endpoint.NewRequest()} }

func (k *collective) end(err error) error {
	for i := 0; i < len(k.results) && err == nil; i++ {
		err = k.results[i]()
	}
	for _, cleanup := range k.cleanups {
		cleanup()
	}
	return err
}

func (k *collective) describe(name string, a *coll.Args, blockArgs *coll.BlockArgs, root, rank int) error {
	f, known := forms[name]
	if !known {
		return core.ErrUnderMixed("it")
	}
	if blockArgs == nil {
		blockArgs = &noBlocks
	}
	k.Kind, k.Root, k.onlyReads = f.kind, root, f.kind == libmpi.Bcast && (root == core.Root || root == rank)
	switch root {
	case core.Root:
		k.Root = libmpi.Root
	case core.ProcNull:
		k.Root = libmpi.ProcNull
	}
	k.InPlace = a.InPlace && f.inPlace && rank != noRank && (f.send < varying || sameBlocks(blockArgs.Sends, blockArgs.Recvs))
	if a.Kind.Reduces() {
		return k.describeReduction(a, blockArgs)
	}
	// What is received into may hold what is sent: in place, or at the root of a Bcast.
	if err := k.side(&k.Recv, f.recv, a, a.Recv, blockArgs.Recvs, receiving); err != nil {
		return err
	}
	if k.InPlace {
		k.Send = k.Recv
		return nil
	}
	how := sending
	if a.InPlace {
		how = copying
	}
	return k.side(&k.Send, f.send, a, a.Send, blockArgs.Sends, how)
}

var noBlocks coll.BlockArgs

func sameBlocks(a, b coll.Blocks) bool {
	for i := range a.N {
		x, y := a.At(i), b.At(i)
		if x.Len != y.Len || x.Len > 0 && (x.Layout != y.Layout || x.Offset != y.Offset || &x.Data[0] != &y.Data[0]) {
			return false
		}
	}
	return true
}

// A use is what the library does with a side.
type use uint8

const (
	sending use = iota
	copying     // sends memory that the call also receives into
	receiving
)

// contiguous returns b's bytes without gaps: b's own memory, or a copy that goes back if it is received into.
func (k *collective) contiguous(b xdev.Buffer, u use) []byte {
	if b.Layout == nil && u != copying {
		return b.Data[:b.Len]
	}
	held := core.Snapshot(b)
	if u == receiving {
		k.bringBack(b, held.Data)
	}
	return held.Data
}

func (k *collective) bringBack(b xdev.Buffer, held []byte) {
	if !k.onlyReads {
		k.results = append(k.results, func() error {
			xdev.Copy(b, xdev.Contiguous(held))
			return nil
		})
	}
}

// side describes a buffer, which is b unless the call is Varying and has it in blocks.
func (k *collective) side(s *libmpi.Side, d division, a *coll.Args, b xdev.Buffer, blocks coll.Blocks, u use) (err error) {
	if d >= varying {
		return k.listed(s, d, blocks, u)
	}
	t, each := a.Type, a.Size
	if a.Varying && blocks.Type != 0 {
		b, t, each = blocks.Span, blocks.Type, blocks.Unit
	}
	if s.Type, err = k.types.of(t); err != nil {
		return err
	}
	if d == whole {
		each = b.Len
	}
	s.Data, s.Count = k.contiguous(b, u), countOf(t, each)
	return fit("a count", s.Count)
}

// listed describes a buffer whose blocks have places of their own. If one has gaps, all are packed.
func (k *collective) listed(s *libmpi.Side, d division, blocks coll.Blocks, u use) (err error) {
	if s.Type, err = k.types.of(blocks.Type); err != nil {
		return err
	}
	for _, l := range blocks.Layouts {
		k.types.note(l)
	}
	blocks.Swapped = false // the library knows a grid's order
	list, total, packs := make([]coll.Block, blocks.N), 0, u == copying
	for i := range list {
		list[i] = blocks.At(i)
		total, packs = total+list[i].Len, packs || list[i].Layout != nil
	}
	if s.Data = blocks.Span.Data; packs {
		s.Data = make([]byte, total)
	}
	next := 0
	for _, block := range list {
		at, count := 0, countOf(block.Type, block.Len)
		if packs {
			at, next = next, next+block.Len
			if xdev.Copy(xdev.Contiguous(s.Data[at:next]), block.Buffer); u == receiving {
				k.bringBack(block.Buffer, s.Data[at:next])
			}
		} else if count > 0 {
			at = int(raw.Address(block.Data) - raw.Address(s.Data))
		}
		if d == varying {
			at = countOf(block.Type, at)
		}
		if count == 0 {
			block.Type = datatype.Type(0)
		}
		t, err := k.types.of(block.Type)
		if err = cmp.Or(err, fit("a count or displacement", count, at)); err != nil {
			return err
		}
		s.Blocks = append(s.Blocks, libmpi.NewBlock(count, at, t))
	}
	return nil
}
