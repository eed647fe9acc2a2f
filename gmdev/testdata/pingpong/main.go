// Pingpong bounces a message between the first rank and the last, checks it, and
// prints the median and the 99th percentile of its one-way time, in microseconds.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	size := flag.Int("size", 8, "bytes in the message")
	rounds := flag.Int("rounds", 100, "round trips to time, after a tenth as many to warm up")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		out, in := make([]byte, *size), make([]byte, *size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(out)
		first, last := world.Rank() == 0, world.Size()-1
		if !first && world.Rank() != last {
			return nil
		}
		peer := last - world.Rank()
		send := func() error { return mpi.Send(world, out, peer, 0) }
		recv := func() error { _, err := mpi.Recv(world, in, peer, 0); return err }
		steps := []func() error{recv, send}
		if first {
			slices.Reverse(steps)
		}
		times := make([]float64, *rounds+*rounds/10)
		for i := range times {
			start := time.Now()
			for _, step := range steps {
				if err := step(); err != nil {
					return err
				}
			}
			times[i] = float64(time.Since(start)) / 2000
		}
		if !bytes.Equal(in, out) {
			return errors.New("the message changed on its way")
		}
		if times = times[*rounds/10:]; first {
			slices.Sort(times)
			fmt.Println(times[len(times)/2], times[len(times)*99/100])
		}
		return nil
	})
}
