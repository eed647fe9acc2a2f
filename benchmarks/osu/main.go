// Osu measures latency, bandwidth and collectives in the manner of the OSU
// micro-benchmarks. Its twin in c/ takes the same arguments, does the same work
// and prints the same lines.
//
//	mpjrun -np 2 ./benchmarks/osu -time 0.1 pingpong:8 allreduce:1048576:touch
//
// A case is NAME:BYTES, with ":touch" to rewrite the buffers before each
// transfer and read them after it. Rank 0 prints "osu CASE VALUE UNIT" for each.
// Without cases it is an empty job.
package main

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/mpi"
)

const maxBytes = 1 << 30

// A kind is one thing to measure. Rank 0's value is the result.
type kind struct {
	unit    string
	ranks   int // the fewest it needs
	measure func(*trial) (float64, error)
}

var kinds = map[string]kind{
	"touch":     {"us", 1, touchOnly},
	"pingpong":  {"us", 2, pingpong},
	"stream":    {"us", 2, stream},
	"socket":    {"us", 2, bareSocket},
	"barrier":   {"us", 1, barrier},
	"bcast":     {"us", 1, bcast},
	"allreduce": {"us", 1, allreduce},
	"alltoall":  {"us", 1, alltoall},
	"column":    {"us", 2, column},
	"xface":     {"us", 2, xface},
	"yface":     {"us", 2, yface},
	"strided":   {"us", 2, strided},
	"pack":      {"us", 2, pack},
	"overlap":   {"%", 2, overlap},
	"lone":      {"us", 2, lone},
	"burst":     {"us", 2, burst},
	"neighbour": {"us", 4, neighbour},
	"put":       {"us", 2, putQuiet},
	"putstream": {"us", 2, putStream},
	"putflood":  {"us", 2, putFlood},
	"winstream": {"us", 2, winStream},
	"fetchadd":  {"us", 2, fetchAdd},
	"gups":      {"us", 1, gups},
	"memory":    {"KiB", 1, memory},
	"sockets":   {"sockets", 1, sockets},
}

func main() {
	seconds := flag.Float64("time", 0.1, "the `seconds` to measure each case for")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if !(*seconds > 0 && *seconds <= 3600) {
			return fmt.Errorf("-time is %v: give seconds, above 0 and up to 3600", *seconds)
		}
		for _, text := range flag.Args() {
			if _, _, err := parse(world, text, *seconds); err != nil {
				return err
			}
		}
		for _, text := range flag.Args() {
			if err := run(world, text, *seconds); err != nil {
				return err
			}
		}
		return nil
	})
}

func run(world *mpi.Comm, text string, seconds float64) error {
	k, t, err := parse(world, text, seconds)
	if err != nil {
		return err
	}
	value, err := k.measure(t)
	if err != nil {
		return fmt.Errorf("%s: %w", text, err)
	}
	if t.rank == 0 {
		_, err = fmt.Fprintf(world.Stdout(), "osu %s %.4f %s\n", text, value, k.unit)
	}
	return err
}

func parse(world *mpi.Comm, text string, seconds float64) (kind, *trial, error) {
	t := &trial{world: world, rank: world.Rank(), ranks: world.Size(), seconds: seconds}
	name, size, _ := strings.Cut(text, ":")
	size, t.touch = strings.CutSuffix(size, ":touch")
	k, ok := kinds[name]
	if !ok {
		return k, nil, fmt.Errorf("%s: the cases are %s", text, strings.Join(slices.Sorted(maps.Keys(kinds)), ", "))
	}
	var err error
	if t.bytes, err = strconv.Atoi(size); err != nil || t.bytes < 0 || t.bytes > maxBytes {
		return k, nil, fmt.Errorf("%s: write NAME:BYTES or NAME:BYTES:touch, with 0 to %d bytes", text, maxBytes)
	}
	if t.ranks < k.ranks {
		return k, nil, fmt.Errorf("%s: run it on at least %d ranks", text, k.ranks)
	}
	return k, t, nil
}
