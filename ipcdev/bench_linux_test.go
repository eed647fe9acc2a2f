package ipcdev

import (
	"fmt"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// BenchmarkRoundTrip times the device and the matching engine, without package mpi.
func BenchmarkRoundTrip(b *testing.B) {
	for _, size := range []int{8, 2 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var ranks sync.WaitGroup
			for me, e := range pair(b) {
				ranks.Go(func() {
					data, env := make([]byte, size), xdev.Envelope{Source: int32(me), Type: datatype.PackedType}
					for turn := range 2 * b.N {
						var r *xdev.Request
						if turn%2 != me {
							r = irecv(e, 1-me, xdev.Contiguous(data))
						} else if e.TrySend(1-me, &env, data, false) {
							continue
						} else {
							r = isend(e, 1-me, xdev.Contiguous(data))
						}
						if err := r.Wait(nil); err != nil {
							b.Error(err)
							return
						}
						r.Release()
					}
				})
			}
			ranks.Wait()
		})
	}
}
