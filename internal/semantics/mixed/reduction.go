//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"reflect"
	"runtime/debug"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

func (k *collective) describeReduction(a *coll.Args, blockArgs *coll.BlockArgs) (err error) {
	how := sending
	if a.InPlace && !k.InPlace {
		how = copying
	}
	if k.Recv.Data = k.contiguous(a.Recv, receiving); !k.InPlace {
		k.Send.Data = k.contiguous(a.Send, how)
	}
	if k.Kind == libmpi.Exscan && a.Recv.Len == 0 { // rank 0 has no result, but the library may scribble on one
		k.Recv.Data = make([]byte, a.Send.Len)
	}
	unit := a.Type.Size()
	switch {
	case a.Op.User != nil:
		unit = max(unit, a.Op.Instance)
		err = k.userOp(a, unit)
	case a.Op.Builtin == kernel.Avg:
		err = fmt.Errorf("%w; use Sum, and divide", core.ErrUnderMixed("Avg"))
	case half.Is(a.Type.Kind()):
		err = fmt.Errorf("%w; use float32, or NewOp", core.ErrUnderMixed("a built-in reduction of "+a.Type.String()))
	case a.Op.Builtin == kernel.MinLoc || a.Op.Builtin == kernel.MaxLoc:
		k.Op = libmpi.Builtin(a.Op.Builtin)
		err = k.pairs(k.types.primitivesOf(a.Type))
	default:
		k.Op = libmpi.Builtin(a.Op.Builtin)
		k.Send.Type, err = k.types.of(a.Type)
	}
	k.Send.Count, k.Recv.Count = a.Send.Len/unit, a.Recv.Len/unit
	for i := 0; k.Kind == libmpi.ReduceScatterv && i < blockArgs.Sends.N; i++ {
		k.Send.Blocks = append(k.Send.Blocks, libmpi.NewBlock(blockArgs.Sends.At(i).Len/unit, 0, 0))
	}
	if err != nil {
		return err
	}
	return fit("a count", k.Send.Count, k.Recv.Count)
}

// userOp has the library call the user's operation, on whole instances of unit bytes.
func (k *collective) userOp(a *coll.Args, unit int) (err error) {
	if k.Send.Type, err = k.types.of(a.Type); err != nil {
		return err
	}
	if count := unit / a.Type.Size(); count > 1 {
		if k.Send.Type, err = libmpi.NewStruct([]libmpi.Block{libmpi.NewBlock(count, 0, k.Send.Type)}, unit); err != nil {
			return translate(err)
		}
		k.cleanups = append(k.cleanups, k.Send.Type.Free)
	}
	var panicked atomic.Pointer[error]
	combine := a.Op.User.Combine
	op, free, err := libmpi.NewOp(func(in, inout []byte, size int) {
		defer func() { // a panic cannot pass through C
			if value := recover(); value != nil {
				panicked.Store(new(fmt.Errorf("the reduction operation panicked: %v\n%s", value, debug.Stack())))
			}
		}()
		acc, next := aligned(in, size), aligned(inout, size)
		combine(acc, next)
		copy(inout, acc)
	}, a.Op.User.Commutative)
	if err != nil {
		return fmt.Errorf("%w: %w", xdev.ErrLimit, err)
	}
	k.Op, k.cleanups = op, append(k.cleanups, free)
	k.results = append(k.results, func() error {
		if err := panicked.Load(); err != nil {
			return *err
		}
		return nil
	})
	return nil
}

// aligned returns a copy of b, lengthened to size, at which any element may lie.
func aligned(b []byte, size int) []byte {
	room := raw.Bytes(make([]uint64, (size+7)/8))[:size]
	copy(room, b)
	return room
}

// pairTypes holds the library's type for an mpi.Loc of each kind of value. Its index is a C int.
var pairTypes = map[reflect.Kind]int{
	reflect.Float32: libmpi.FloatInt, reflect.Float64: libmpi.DoubleInt, reflect.Int16: libmpi.ShortInt,
	reflect.Int32: libmpi.TwoInt, reflect.Int64: libmpi.LongInt, reflect.Int: libmpi.LongInt,
}

// pairs turns both buffers from the Locs that loc describes into the library's pairs, and the result back.
func (k *collective) pairs(loc *datatype.Layout) error {
	var value *datatype.Layout
	for value = range datatype.Fields(loc) {
		break
	}
	name, known := pairTypes[value.Elem().Kind()]
	if !known || bits.UintSize != 64 {
		return fmt.Errorf("%w; use float32, float64, int16, int32, int64 or int, on a 64-bit host", core.ErrUnderMixed("MinLoc or MaxLoc of "+value.Elem().String()))
	}
	const locSize, locIndex = 16, 8
	pairIndex := max(value.Extent(), 4)
	pairSize := 2 * pairIndex
	convert := func(locs []byte) (pairs []byte, err error) {
		pairs = aligned(nil, len(locs)/locSize*pairSize)
		for to := pairs; len(to) > 0 && err == nil; to, locs = to[pairSize:], locs[locSize:] {
			index := int(binary.NativeEndian.Uint64(locs[locIndex:]))
			copy(to, locs[:value.Extent()])
			binary.NativeEndian.PutUint32(to[pairIndex:], uint32(index))
			err = fit("the index of a Loc", index)
		}
		return pairs, err
	}
	locs := k.Recv.Data
	pairs, err := aligned(nil, len(locs)/locSize*pairSize), error(nil)
	if k.InPlace {
		pairs, err = convert(locs)
	} else {
		k.Send.Data, err = convert(k.Send.Data)
	}
	k.Send.Type, k.Recv.Data = libmpi.NamedType(name), pairs
	k.results = append([]func() error{func() error { // before a layout takes the Locs
		for to, from := locs, pairs; len(to) > 0; to, from = to[locSize:], from[pairSize:] {
			copy(to, from[:value.Extent()])
			binary.NativeEndian.PutUint64(to[locIndex:], uint64(int32(binary.NativeEndian.Uint32(from[pairIndex:]))))
		}
		return nil
	}}, k.results...)
	return err
}
