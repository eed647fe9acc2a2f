package rma

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/niodev"
	"github.com/mpjgo/mpj/xdev"
)

const testRegion = 1 << 12

var byteType, _ = datatype.TypeOf[byte]()

// onPair runs body on rank 0 of two processes.
// Each region is the middle of an array, whose ends must stay zero.
func onPair(t *testing.T, body func(c *Context) error) {
	t.Helper()
	run(t, niodev.Open, 2, func(m Member) error {
		guarded := make([]byte, 3*testRegion)
		w, err := Open(m, Part{Type: byteType, Length: testRegion, Memory: guarded[testRegion : 2*testRegion]})
		if err != nil {
			return err
		}
		if m.Rank == 0 {
			err = body(w.NewContext())
		}
		err = errors.Join(err, m.Comm.Barrier())
		if clear(w.own.memory); bytes.Count(guarded, []byte{0}) != len(guarded) {
			return errors.New("a write fell outside the region")
		}
		return err
	})
}

// The engine's callers check bounds, so only a test of the engine reaches the target's check.
func TestTheTargetChecksBounds(t *testing.T) {
	onPair(t, func(c *Context) (err error) {
		ones := bytes.Repeat([]byte{1}, 1<<18)
		word, add := xdev.Contiguous(ones[:8]), Atomic{Op: Add, Width: 8, Value: 1}
		for _, offset := range []int{-8, testRegion, math.MaxInt - 7} {
			for name, op := range map[string]func() error{
				"Put":       func() error { return c.Put(1, offset, word.Data, Blocking) },
				"large Put": func() error { return c.Put(1, 0, ones, Deferred) },
				"Read":      func() error { return c.Read(1, Place{Offset: offset, Len: 8}, word, Deferred) },
				"Apply":     func() error { return c.Apply(1, offset, add, false) },
				"Fetch":     func() error { _, err := c.Fetch(1, offset, add); return err },
				"Update": func() error {
					return c.Update(1, Place{Offset: offset, Len: 8}, Op{Op: Replace}, word, xdev.Buffer{}, Blocking)
				},
			} {
				if got := errors.Join(op(), c.Flush(1)); !errors.Is(got, ErrRange) {
					err = errors.Join(err, fmt.Errorf("%s at %d: got %w", name, offset, got))
				}
			}
		}
		return errors.Join(err, c.Put(1, testRegion-8, word.Data, Blocking), c.Flush(1))
	})
}

func FuzzServe(f *testing.F) {
	sum := uint32(verbUpdate) | uint32(kernel.Sum)<<8 | uint32(reflect.Int64)<<16
	f.Add(sum, 0, true, append([]byte{0: 1, 12: 8, 15: 0}, "12345678"...))
	f.Add(uint32(verbAtomic)|uint32(Add)<<8|2<<16, testRegion-2, false, bytes.Repeat([]byte{1}, 16))
	f.Add(uint32(verbRecords), 0, false, le.AppendUint64(le.AppendUint64(nil, record(testRegion-8, Xor, 8)), 1))
	f.Add(uint32(verbPut), testRegion-1, false, []byte{1, 1})
	f.Fuzz(func(t *testing.T, stamp uint32, offset int, wide bool, payload []byte) {
		guarded := make([]byte, 3*testRegion)
		r := newRegion(0)
		r.memory, r.unit = guarded[testRegion:2*testRegion], 1
		if wide {
			r.unit = 8
		}
		// With no tag for a reply, the server needs no endpoint.
		r.server = &server{Window: &Window{regions: []*region{r}, own: r}}
		r.server.Serve(xdev.Envelope{Stamp: stamp, Tag: offset}, payload)
		if clear(r.memory); bytes.Count(guarded, []byte{0}) != len(guarded) {
			t.Error("a write fell outside the region")
		}
	})
}

func TestLocksAreGrantedInOrder(t *testing.T) {
	modes := []LockMode{Shared, Shared, Exclusive, Shared, Shared, Exclusive, Exclusive}
	for _, name := range []int{WindowLock, 7} {
		r := newRegion(0)
		for origin, mode := range modes {
			if _, queued := r.acquire(claim{header: header{a: uint8(mode), offset: name, origin: origin}}, len(modes)); queued != (origin >= 2) {
				t.Fatalf("claim %d: queued is %t", origin, queued)
			}
		}
		if r.releaseDirectly(0) {
			t.Fatal("a release went past the queue")
		}
		for origin, want := range [][]int{nil, {2}, {3, 4}, nil, {5}, {6}, nil} {
			next, held := r.release(name, origin)
			var got []int
			for _, c := range next {
				got = append(got, c.origin)
			}
			if !held || !slices.Equal(got, want) {
				t.Fatalf("release by %d granted %v, want %v", origin, got, want)
			}
		}
		if len(r.locks.words)+len(r.locks.queues) != 0 || r.loadLock(name) != 0 {
			t.Error("a free lock has left something behind")
		}
	}
}

func TestPendingTransfersAreBounded(t *testing.T) {
	onPair(t, func(c *Context) error {
		dst := make([]byte, 3*maxPending)
		for i := range dst {
			if err := c.Read(1, Place{Len: 1}, xdev.Contiguous(dst[i:i+1]), Deferred); err != nil || len(c.pending) >= maxPending {
				return errors.Join(err, fmt.Errorf("%d transfers are pending", len(c.pending)))
			}
		}
		return c.Flush(Everyone)
	})
}
