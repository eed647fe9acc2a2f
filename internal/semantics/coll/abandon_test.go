package coll

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// Whichever member runs the operation, in whichever phase, the others get through.
func TestOperationEndsItsGoroutine(t *testing.T) {
	for _, spins := range []bool{false, true} {
		for _, ranks := range [][]int{{3}, {9}, {1, 3}, {9, 2}} {
			for _, size := range []int{8, 1000, 40000} {
				for _, kind := range []Kind{Reduce, Allreduce} {
					j := placed(spins, false, ranks...)
					calls, err := exitInOperation(j, kind, size, 0)
					_, first := exitInOperation(j, kind, size, 1)
					_, last := exitInOperation(j, kind, size, calls)
					if err := errors.Join(err, first, last); err != nil {
						t.Fatalf("%+v: %v of %d bytes: %v", j, kind, size, err)
					}
				}
			}
		}
	}
}

// exitInOperation runs a reduction whose operation exits in its fatal-th call, and counts the calls.
func exitInOperation(j job, kind Kind, size int, fatal int64) (int64, error) {
	var calls atomic.Int64
	op := Op{User: &UserOp{Combine: func(_, _ []byte) {
		if calls.Add(1) == fatal {
			runtime.Goexit()
		}
	}}}
	err := j.run(func(c *Comm) error {
		data, ended := xdev.Contiguous(make([]byte, size)), make(chan error, 1)
		args := Args{Kind: kind, Type: datatype.PackedType, Size: size, Send: data, Op: op}
		if kind == Allreduce || c.Rank == 0 {
			args.Recv, args.InPlace = data, true
		}
		go func() {
			defer close(ended)
			ended <- c.Run(nil, &args, nil)
		}()
		err := <-ended
		clear(data.Data) // a race if a peer still uses it
		if err != nil && (fatal == 0 || !errors.Is(err, xdev.ErrRevoked)) {
			return fmt.Errorf("rank %d: %w", c.Rank, err)
		}
		return nil
	})
	return calls.Load(), err
}
