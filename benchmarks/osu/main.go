// Osu measures latency, bandwidth and collectives in the manner of the OSU
// micro-benchmarks. Its twin in c/ takes the same arguments, does the same work
// and prints the same lines.
//
//	mpjrun -np 2 ./benchmarks/osu -time 0.1 pingpong:8 allreduce:1048576:touch
//
// A case is NAME:BYTES, with ":touch" to rewrite the buffers before each
// transfer and read them after it. Rank 0 prints "osu CASE VALUE UNIT" for each.
// Without cases it is an empty job. With -cases DIR, rank r takes further cases, one
// on each line, from the file DIR/r. If that is a named pipe, the job sleeps between them.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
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

// kinds holds the cases. collectives.go, persistent.go and programs.go add theirs.
var kinds = map[string]kind{
	"touch":      {"us", 1, touchOnly},
	"pingpong":   {"us", 2, pingpong},
	"stream":     {"us", 2, stream},
	"socket":     {"us", 2, bareSocket},
	"ssend":      {"us", 2, synchronous},
	"bsend":      {"us", 2, buffered},
	"rsend":      {"us", 2, ready},
	"isend":      {"us", 2, nonblocking},
	"send_init":  {"us", 2, persistent},
	"probe":      {"us", 2, probe},
	"mprobe":     {"us", 2, matchedProbe},
	"sendrecv":   {"us", 2, sendrecv},
	"halo":       {"us", 2, halo},
	"halo_init":  {"us", 2, persistentHalo},
	"solver":     {"us", 2, solver},
	"solvercomm": {"us", 2, solverCommunication},
	"column":     {"us", 2, column},
	"xface":      {"us", 2, xface},
	"yface":      {"us", 2, yface},
	"strided":    {"us", 2, strided},
	"pack":       {"us", 2, pack},
	"overlap":    {"%", 2, overlap},
	"lone":       {"us", 2, lone},
	"burst":      {"us", 2, burst},
	"neighbour":  {"us", 4, neighbour},
	"put":        {"us", 2, putQuiet},
	"putstream":  {"us", 2, putStream},
	"putflood":   {"us", 2, putFlood},
	"winstream":  {"us", 2, winStream},
	"fetchadd":   {"us", 2, fetchAdd},
	"gups":       {"us", 1, gups},
	"memory":     {"KiB", 1, memory},
	"sockets":    {"sockets", 1, sockets},
}

func main() {
	seconds := flag.Float64("time", 0.1, "the `seconds` to measure each case for")
	dir := flag.String("cases", "", "the `folder` with a file of further cases for each rank")
	mixed := flag.Bool("mixed", false, "run under MainMixed")
	flag.Parse()
	start := mpi.Main
	if *mixed {
		start = mpi.MainMixed
	}
	start(func(world *mpi.Comm) error {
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
		if *dir == "" {
			return nil
		}
		return runFile(world, filepath.Join(*dir, strconv.Itoa(world.Rank())), *seconds)
	})
}

func runFile(world *mpi.Comm, path string, seconds float64) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	words := bufio.NewScanner(f)
	for words.Split(bufio.ScanWords); words.Scan(); {
		if err := run(world, words.Text(), seconds); err != nil {
			return err
		}
	}
	return words.Err()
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
