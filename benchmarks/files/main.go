// Files times parallel I/O of an n×n×n array of float64. c/files.c does the same on
// MPI-IO, and ./compare runs both in turn.
//
//	mpjrun -np 4 ./benchmarks/files -n 256 -file /scratch/array
//
// Each line of output has a name and a number. A time is the median in seconds, from
// before the file is opened until every rank has closed it. Nothing is flushed to the disk.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

type settings struct {
	n, repeats int
	file       string
	contiguous bool
}

func main() {
	var s settings
	flag.IntVar(&s.n, "n", 256, "elements along each side")
	flag.IntVar(&s.repeats, "repeats", 3, "times to write and read")
	flag.StringVar(&s.file, "file", "array.tmp", "the `path` to use, which must not exist, and is deleted")
	flag.BoolVar(&s.contiguous, "contiguous", false, "give each rank one piece of the file, and time plain pwrite too")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return run(world, s) })
}

// A step is what is timed.
type step struct {
	name string
	do   func() error
}

func run(world *mpi.Comm, s settings) error {
	if s.n < 1 || s.n > 1<<14 || s.repeats < 1 {
		return errors.New("-n must be from 1 to 16384, and -repeats 1 or more")
	}
	b, err := newBlock(world, s.n, s.contiguous)
	if err != nil {
		return err
	}
	before := peakMemory()
	steps := []step{
		{"write", func() error {
			return withFile(world, s.file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, func(f *mpi.File) error { return mpi.WriteAtAll(f, 0, b.data, b.inFile) })
		}},
		{"read", func() error {
			return withFile(world, s.file, os.O_RDONLY, func(f *mpi.File) error {
				_, err := mpi.ReadAtAll(f, 0, b.data, b.inFile)
				return err
			})
		}},
	}
	if s.contiguous {
		steps = append(steps, step{"pwrite", func() error { return b.pwrite(s.file) }})
	}
	times := make([][]float64, len(steps))
	for range s.repeats {
		for i, st := range steps {
			if st.name == "read" {
				clear(b.data)
			}
			seconds, err := timed(world, st.do)
			if times[i] = append(times[i], seconds); err == nil && st.name == "read" {
				err = b.verify()
			}
			if err == nil && st.name != "write" && world.Rank() == 0 {
				err = os.Remove(s.file)
			}
			if err != nil {
				return err
			}
		}
	}
	extra, err := mpi.AllreduceOne(world, peakMemory()-before, mpi.Max)
	if err != nil || world.Rank() != 0 {
		return err
	}
	report := ""
	for i, st := range steps {
		slices.Sort(times[i])
		report += fmt.Sprintln(st.name, times[i][s.repeats/2])
	}
	_, err = fmt.Fprintf(world.Stdout(), "%sextra-MiB %.1f\n", report, extra)
	return err
}

func withFile(world *mpi.Comm, name string, flag int, use func(*mpi.File) error) error {
	f, err := mpi.FileOpen(world, name, flag)
	if err != nil {
		return err
	}
	return errors.Join(use(f), f.Close())
}

func timed(world *mpi.Comm, do func() error) (float64, error) {
	if err := world.Barrier(); err != nil {
		return 0, err
	}
	start := mpi.Wtime()
	if err := do(); err != nil {
		return 0, err
	}
	return mpi.AllreduceOne(world, mpi.Wtime()-start, mpi.Max)
}
